"""Try the trivial kernels on a check that computes with results: an `assert`, `same_as` or `final(...)`.

One buffer is replaced at a time, so that comparing the outputs of two kernels counts as proof.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import wrong_values
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.expectation import rules_for
from specrun.checks.kinds.unwritten import buffers_read
from specrun.checks.outputs.snapshot import Snapshot
from specrun.checks.weakness import trivial_kernels as trivial
from specrun.checks.weakness.trivial_kernels import ProbeResult
from specrun.data.buffers import Item
from specrun.data.poison import poison
from specrun.dtypes import Scalar, base_type
from specrun.formula.evaluation.evaluate import evaluate_condition
from specrun.formula.library.elementwise import cast
from specrun.formula.library.operators import binary
from specrun.plan.expected import Assertion, Check
from specrun.results import Problem
from specrun.values import bytes_of, decode

Bytes = NDArray[np.uint8]


def probe_result_formula(check: Check, snapshot: Snapshot) -> ProbeResult:
    items = [snapshot.items_by_name[name] for name in buffers_read(check) if name in snapshot.items_by_name]
    if any(item.nbytes > trivial.MAX_BYTES for item in items):
        return ProbeResult()
    passing: frozenset[str] | None = None
    for item in (item for item in items if _was_written(item, snapshot)):
        probe = _BufferProbe(check, item, snapshot)
        if not isinstance(check, Assertion) and item.name == check.target.name and probe.passes_anything():
            return ProbeResult(weakness=f"would pass if the kernel {trivial.ANYTHING}")
        found = frozenset(probe.passing_kernels())
        if not (passing := found if passing is None else passing & found):
            break
    return ProbeResult(passing)


def arbitrary_bytes(item: Item) -> Bytes:
    """Random contents that depend only on the buffer's name."""
    return np.random.default_rng(list(item.name.encode())).integers(0, 256, item.nbytes, np.uint8)


def _initial(item: Item, snapshot: Snapshot) -> Bytes:
    return bytes_of(snapshot.contents.initial(item.name).array)


def _was_written(item: Item, snapshot: Snapshot) -> bool:
    if not item.nbytes or item.name in snapshot.inputs:
        return False
    return item.initial is None or not np.array_equal(
        bytes_of(snapshot[item.name].array), _initial(item, snapshot)
    )


class _BufferProbe:
    """Evaluates one check with other final contents for one buffer."""

    def __init__(self, check: Check, item: Item, snapshot: Snapshot) -> None:
        self._check, self._item, self._snapshot = check, item, snapshot
        self._zeros = np.zeros(item.nbytes, np.uint8)

    def passes_anything(self) -> bool:
        return self._passes(self._zeros) and self._passes(arbitrary_bytes(self._item))

    def passing_kernels(self) -> Iterator[str]:
        item, scalar = self._item, base_type(self._item.type)
        if item.initial and self._passes(_initial(item, self._snapshot)):
            yield trivial.NOTHING
        if self._passes_without_asking_for(self._zeros):
            yield trivial.ZEROS
        if isinstance(scalar, Scalar) and scalar.is_float:
            nans = np.tile(np.frombuffer(poison(scalar), np.uint8), item.nbytes // scalar.size)
            if self._passes(nans):
                yield trivial.NANS
        for source in trivial.sources_for(item, self._snapshot):
            if self._passes_without_asking_for(_initial(source, self._snapshot)):
                yield trivial.copied(source.name)

    def _passes_without_asking_for(self, content: Bytes) -> bool:
        """`all(y == 0)` asks for zeros, which is sound. `all(y >= 0)` passes them, and other values too."""
        others = (other for other in self._variations(content) if not np.array_equal(other, content))
        return self._passes(content) and any(map(self._passes, others))

    def _variations(self, content: Bytes) -> Iterator[Bytes]:
        scalar = base_type(self._item.type)
        if not isinstance(scalar, Scalar):
            return
        stored = content.view(scalar.storage)
        yield bytes_of(stored[::-1])
        numbers = decode(scalar, stored)
        signs: Any
        for signs in (1, -1, np.resize([1, -1], stored.size)):
            with np.errstate(all="ignore"):
                step = signs * (1 + np.abs(numbers)) if scalar.is_float else signs
                yield bytes_of(cast(scalar, binary("+", numbers, step)).array)

    def _passes(self, content: Bytes) -> bool:
        check, real, name = self._check, self._snapshot, self._item.name
        snapshot = Snapshot(lambda asked: content if asked == name else real.bytes(asked), real.contents)
        scope = snapshot.scope_now(check.names)
        try:
            if isinstance(check, Assertion):
                return evaluate_condition(check.formula, scope, strict=True)
            target = snapshot.select(check.target.name, check.target, scope)
            expected = expected_arrays(check, target, snapshot)
            sides = zip(target.parts, expected, rules_for(check, target, expected, snapshot), strict=True)
            wrong = sum(wrong_values(part.values, array, rule).count for part, array, rule in sides)
        except Problem:
            return False
        return wrong <= check.allowance.of(target.size)
