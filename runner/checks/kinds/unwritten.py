"""Find which results a check reads, and report those that no kernel wrote."""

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


def parts_read(check: Check, snapshot: Snapshot, only_outputs: bool) -> Iterator[FieldView]:
    """The fields whose final values a check reads.

    An invalid view is skipped: the check itself reports it.
    """
    items, seen = snapshot.items_by_name, set()
    for view, is_at_start in _views(check):
        item, key = items.get(view.name), view.name if view.is_whole else view.text
        if item is None or (only_outputs and item.initial) or key in seen:
            continue
        seen.add(key)
        scope = snapshot.scope_at_start(check.names) if is_at_start else snapshot.scope_now(check.names)
        yield from _parts(view, check, snapshot, scope)


def buffers_read(check: Check) -> list[str]:
    """The names whose final values a check reads. Some may be params or lets."""
    return list(dict.fromkeys(view.name for view, _ in _views(check)))


def _views(check: Check) -> Iterator[tuple[View, bool]]:
    """Each view of final values in a check, and whether buffer names in its indices mean initial values."""
    if isinstance(check, Assertion):
        yield from ((view, False) for view in _final_views(check.formula, "final"))
        return
    formulas = [
        check.target.formula,
        *([check.expected.other.formula] if isinstance(check.expected, SameAs) else []),
    ]
    yield from ((view, False) for formula in formulas for view in _final_views(formula, "final"))
    if isinstance(check.expected, ExpectedFormula):
        yield from ((view, True) for view in _final_views(check.expected.formula, "before"))


@lru_cache(maxsize=1024)
def _final_views(formula: Formula, bare: str) -> tuple[View, ...]:
    return tuple(view for view in views_read(formula) if (view.snapshot or bare) == "final")


def _parts(view: View, check: Check, snapshot: Snapshot, scope: Scope) -> list[FieldView]:
    if view.is_whole:
        return snapshot.select(view.name).parts
    # An index such as `final(x)[n - 1 - i]` needs the target's shape.
    with suppress(Problem):
        if not isinstance(check, Assertion) and view.formula.uses_index:
            target = snapshot.select(check.target.name, check.target, snapshot.scope_now(check.names))
            scope = scope.with_shape(target.shape)
        return snapshot.select(view.name, view, scope).parts
    return []


def digest(parts: Iterable[FieldView]) -> bytes:
    """A hash of the fields' values. Buffers with `allow: [uninitialized]` are left out."""
    hashed = hashlib.blake2b(digest_size=16)
    for part in parts:
        for chunk in () if "uninitialized" in part.item.allow else part.values.chunks():
            hashed.update(bytes_of(chunk).data)
    return hashed.digest()


def may_contain_poison(part: FieldView) -> bool:
    """Whether to search a field for poison.

    Inputs of narrow types are skipped: they often equal it by chance.
    """
    scalar = part.values.scalar
    is_distinctive = scalar.size >= (2 if scalar.is_float else 4) and "uninitialized" not in part.item.allow
    return part.item.initial is None or is_distinctive


def unwritten(part: FieldView, marked: IndexSet, position: Position, launches: Sequence[Launch]) -> Finding:
    """The finding for the `marked` values, which no kernel wrote."""
    from specrun.checks.diagnostics.bug_patterns import position_pattern

    name, verb = part.item.name, "was" if marked.count == 1 else "were"
    lines = list(position_pattern(part, marked, launches))
    if marked.count == 1 < part.values.size:
        lines.insert(0, f"It is at {part.locate(marked.first)[1]}.")
    if part.item.initial:
        predicate = "copied from an output that was never written"
        fix = "Write that output before it is read, or give it initial values, as in `fill: 0`."
    elif cause := cause_of(part, marked, launches):
        predicate, fix = "never written", cause.fix
        lines.append(cause.detail)
    else:
        predicate = "never written"
        fix = f"If that is intended, check only the written part, or initialize `{name}` with `fill: 0`."
    title = f"{share(marked.count, part.values.size, part.name)} {verb} {predicate}"
    first = part.locate(marked.first)[0]
    return Finding(
        "unwritten",
        title,
        position,
        "\n".join(lines),
        fix,
        buffer=name,
        count=marked.count,
        first_index=first,
    )
