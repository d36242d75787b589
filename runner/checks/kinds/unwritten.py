"""Which results a check reads, and whether a kernel ever wrote them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from specrun.checks.diagnostics.formatting import share
from specrun.checks.diagnostics.launch_mistakes import cause_of
from specrun.checks.outputs.chunked_arrays import IndexSet
from specrun.checks.outputs.snapshot import FieldView, Snapshot
from specrun.formula.evaluation.views import View, views_read
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan.expected import Assertion, Check, ExpectedFormula, SameAs
from specrun.plan.model import Launch
from specrun.results import Finding, Position, Problem
from specrun.values import bytes_of


def parts_read(check: Check, moment: Snapshot, only_outputs: bool) -> Iterator[FieldView]:
    """The final contents that a check depends on. A faulty view is left for the check itself to report."""
    items, seen = moment.items_by_name, set()
    for view, is_at_start in _views(check):
        item, key = items.get(view.name), view.name if view.is_whole else view.text
        if item is None or (only_outputs and item.initial) or key in seen:
            continue
        seen.add(key)
        scope = moment.scope_at_start(check.names) if is_at_start else moment.scope_now(check.names)
        yield from _parts(view, check, moment, scope)


def _views(check: Check) -> Iterator[tuple[View, bool]]:
    """Each view of final contents, and whether bare names in its indices mean the initial ones."""
    if isinstance(check, Assertion):
        yield from ((view, False) for view in _final_views(check.formula, "final"))
        return
    formulas = [
        check.target.formula,
        *([check.wanted.other.formula] if isinstance(check.wanted, SameAs) else []),
    ]
    yield from ((view, False) for formula in formulas for view in _final_views(formula, "final"))
    if isinstance(check.wanted, ExpectedFormula):
        yield from ((view, True) for view in _final_views(check.wanted.formula, "before"))


@lru_cache(maxsize=1024)
def _final_views(formula: Formula, bare: str) -> tuple[View, ...]:
    return tuple(view for view in views_read(formula) if (view.moment or bare) == "final")


def _parts(view: View, check: Check, moment: Snapshot, scope: Scope) -> list[FieldView]:
    if view.is_whole:
        return moment.select(view.name).parts
    # An index such as `final(x)[n - 1 - i]` needs the target's shape.
    with suppress(Problem):
        if not isinstance(check, Assertion) and view.formula.uses_index:
            target = moment.select(check.target.name, check.target, moment.scope_now(check.names))
            scope = scope.with_shape(target.shape)
        return moment.select(view.name, view, scope).parts
    return []


def digest(parts: Iterable[FieldView]) -> bytes:
    """Changes if any of the values does, unless its buffer may depend on uninitialized memory."""
    hashed = hashlib.blake2b(digest_size=16)
    for part in parts:
        for chunk in () if "uninitialized" in part.item.allow else part.column.chunks():
            hashed.update(bytes_of(chunk).data)
    return hashed.digest()


def may_hold_poison(part: FieldView) -> bool:
    """Small whole numbers equal the poison by chance so often that inputs of them are not searched."""
    scalar = part.column.scalar
    is_telling = scalar.size >= (2 if scalar.is_float else 4) and "uninitialized" not in part.item.allow
    return part.item.initial is None or is_telling


def unwritten(part: FieldView, marks: IndexSet, position: Position, launches: Sequence[Launch]) -> Finding:
    from specrun.checks.diagnostics.bug_patterns import places_pattern

    name, verb = part.item.name, "was" if marks.count == 1 else "were"
    lines = list(places_pattern(part, marks, launches))
    if marks.count == 1 < part.column.size:
        lines.insert(0, f"It is at {part.place(marks.first)[1]}.")
    if part.item.initial:
        complaint = "copied from an output that was never written"
        mend = "Write that output before it is read, or give it a start such as `fill: 0`."
    elif cause := cause_of(part, marks, launches):
        complaint, mend = "never written", cause.mend
        lines.append(cause.detail)
    else:
        complaint = "never written"
        mend = f"If that is meant, check only the written part, or give `{name}` a start such as `fill: 0`."
    title = f"{share(marks.count, part.column.size, part.name)} {verb} {complaint}"
    first = part.place(marks.first)[0]
    return Finding(
        "unwritten",
        title,
        position,
        "\n".join(lines),
        mend,
        buffer=name,
        count=marks.count,
        first_index=first,
    )
