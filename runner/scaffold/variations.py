"""Draft `vary`: a range for each size that the kernel is told, and for the values of each input."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.dtypes import Scalar, base_type
from specrun.ptx.analysis.parameter_usage import MEMORY, KernelUsage
from specrun.results import Problem
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sample_values import FLOAT_RANGE
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.values import decode

# Wide enough for `exp` to overflow, and narrow enough for the square of an f16.
_FLOATS = {"min": -100, "max": 100}


def add_variations(draft: Draft) -> None:
    """Call this when all the other sections are complete."""
    inputs = [*draft.sections["buffers"], *draft.sections["arrays"]]
    made_up = dict(each for entry in inputs for each in _random_ranges(entry.key, entry.value))
    from_files = [entry.key for entry in inputs if isinstance(entry.value, dict) and "file" in entry.value]
    ranges = {name: _FLOATS if each == FLOAT_RANGE else each for name, each in made_up.items()}
    for name, (least, most) in draft.variable_sizes.items():
        draft.add("vary", DraftEntry(name, {"min": least, "max": most}))
    for name, each in (ranges | dict(_ranges_in_files(draft, from_files))).items():
        draft.add("vary", DraftEntry(name, each))


def narrow_sizes(draft: Draft, usage: KernelUsage, full_size: Sequence[ParameterRole]) -> None:
    """Keep each size to the values that suit the guessed buffers and arrays too.

    `full_size` are the buffers that were drafted as large as the data. A table or a set of bins among them
    needs a size of its own, which the drafted one is known to satisfy.
    """
    sizes, written = draft.variable_sizes, {entry.key: entry.value for entry in draft.sections["params"]}
    has_table = any(
        arg.use.atomic
        or MEMORY in arg.use.indexed_by
        or (usage.uses_blocks and not any(str(each).startswith("%ctaid") for each in arg.use.indexed_by))
        for arg in full_size
    )
    for name, (least, most) in sizes.items():
        own = cast(int, written[name])
        sizes[name] = own if has_table else least, own if draft.sections["arrays"] else most


def _random_ranges(name: str, source: object) -> Iterator[tuple[str, object]]:
    if isinstance(source, Mapping):
        if "random" in source:
            yield name, source["random"]
        for field, inner in source.get("fields", {}).items():
            yield from _random_ranges(f"{name}.{field}", inner)


def _ranges_in_files(draft: Draft, names: list[str]) -> Iterator[tuple[str, object]]:
    """The whole numbers around the values that each input has in its sheet or picture."""
    loaded = load(str(draft.folder / "draft.yaml"), {}, draft.text()) if names else []
    with suppress(Problem):
        contents = [Contents(declare(case)) for case in loaded if isinstance(case, Case)]
        for name in names if contents else ():
            data = [each.initial(name) for each in contents]
            if isinstance(scalar := base_type(data[0].type), Scalar) and scalar.kind != "complex":
                values = np.concatenate([decode(scalar, each.array).ravel() for each in data])
                if (values := values[np.isfinite(values)]).size:
                    yield name, {"min": math.floor(values.min()), "max": math.ceil(values.max())}
