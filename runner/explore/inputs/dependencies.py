"""Which names a part of a spec depends on, and which params a case's own data holds in place."""

from __future__ import annotations

from collections.abc import Iterator

from specrun.formula.parsing.formula import Formula
from specrun.spec.case import Case
from specrun.spec.models.spec import CaseBody

# The sources that have as many values as they have, whatever the params.
STORED = ("values", "file")


def formulas_in(value: object) -> Iterator[Formula]:
    """The formulas at any depth of a part of a spec."""
    if isinstance(value, Formula):
        yield value
    elif isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from formulas_in(inner)
    elif hasattr(value, "__dict__"):
        yield from formulas_in(vars(value))


def names_behind(value: object, case: Case) -> set[str]:
    """The names that a part of a spec reads, and all that their own formulas read."""
    body, found = case.body, set[str]()
    waiting = [name for formula in formulas_in(value) for name in formula.reads]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            source = body.buffers.get(name) or body.arrays.get(name)
            definition = source.formula if source else body.let.get(name, case.terms.get(name))
            waiting += (other for formula in formulas_in(definition) for other in formula.reads)
    return found


def held_params(case: Case, spec: CaseBody, entry: CaseBody) -> dict[str, str]:
    """The varied params that an entry of `cases` cannot follow, each with the buffer that is the reason.

    If the entry gives three values to a buffer that has `shape: n` in the spec, no other `n` is valid.
    """
    held: dict[str, str] = {}
    for name in (name for name in (*entry.buffers, *entry.arrays) if name in {**spec.buffers, **spec.arrays}):
        lost = names_behind(_shape_of(name, spec), case)
        if (entry.buffers.get(name) or entry.arrays[name]).kind not in STORED or name in case.body.vary:
            lost -= names_behind(_shape_of(name, case.body), case)
        held |= {
            key: name for key in spec.vary if key in lost and key in case.params and key not in entry.vary
        }
    return held


def _shape_of(name: str, body: CaseBody) -> object:
    for _ in range(len(body.buffers) + 1):
        model = body.buffers.get(name) or body.arrays.get(name)
        if not model or model.shape:
            return model and model.shape
        name = getattr(model, "like", None) or ""
    return None
