"""Judge one entry of `expect` against its expected columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrun.checks.comparison.compare import Comparison, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.formatting import show_values
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, IndexSet
from specrun.checks.outputs.snapshot import BufferView, Snapshot
from specrun.data.recipes import FormulaRecipe, SheetRecipe
from specrun.formula.evaluation.evaluate import evaluate_numbers
from specrun.plan.expected import Expectation, ExpectedData, ExpectedFormula, Unchanged
from specrun.plan.model import Launch
from specrun.results import Finding, counted, mistake
from specrun.values import decode


def compare(
    check: Expectation,
    target: BufferView,
    want: Sequence[ChunkedArray],
    moment: Snapshot,
    unwritten: Mapping[str, IndexSet],
) -> list[Comparison]:
    """Values that are known to be `unwritten` have their own finding, and are left out."""
    initial: Sequence[ChunkedArray | None] = [None] * len(want)
    if moment.items_by_name[check.target.name].initial and not isinstance(check.wanted, Unchanged):
        initial = moment.initial_columns(check.target.name, check.target, moment.scope_now(check.names))
        check_that_it_can_fail(check, target, want, initial, moment)
    recipe = check.wanted.recipe if isinstance(check.wanted, ExpectedData) else None
    sheet = recipe if isinstance(recipe, SheetRecipe) and not check.any_order else None
    want, rules = _aligned(check, target, [part.column for part in target.parts], want)
    comparisons = []
    for part, column, rule, start in zip(target.parts, want, rules, initial, strict=True):
        wrong = wrong_values(part.column, column, rule, unwritten.get(part.name))
        comparisons.append(Comparison(part, column, rule, wrong, start, sheet, check.any_order))
    return comparisons


def mismatches(
    check: Expectation, comparisons: Sequence[Comparison], launches: Sequence[Launch], complaint: str
) -> list[Finding]:
    total = sum(comparison.part.column.size for comparison in comparisons)
    allowed = check.allowance.of(total)
    if 0 < total <= allowed:
        title = f"`allow_mismatch` lets all {counted(total, 'value')} be wrong, so this check cannot fail"
        raise mistake(title, check.position, "Allow fewer.")
    if sum(comparison.wrong.count for comparison in comparisons) <= allowed:
        return []
    from specrun.checks.diagnostics.mismatch import mismatch

    findings = [mismatch(each, check.position, launches, complaint) for each in comparisons if each.wrong]
    limit = f"\n`allow_mismatch` tolerates {allowed:,}." if check.allowance.amount else ""
    return [replace(finding, detail=finding.detail + limit) for finding in findings]


def _aligned(
    check: Expectation, target: BufferView, got: Sequence[ChunkedArray], want: Sequence[ChunkedArray]
) -> tuple[Sequence[ChunkedArray], list[ComparisonRule]]:
    """The expected columns in the order that suits `got` best, and the rule for each."""
    # A single vector's lanes are what `order: any` moves, so they cannot have a tolerance each.
    lanes = [1 if check.any_order and part.lanes == part.column.size else part.lanes for part in target.parts]
    rules = [ComparisonRule(check.leeway, column, count) for column, count in zip(want, lanes, strict=True)]
    if not check.any_order or not target.shape:
        return want, rules
    from specrun.checks.comparison.any_order import in_order_of

    return in_order_of(got, want, rules), rules


def check_that_it_can_fail(
    check: Expectation,
    target: BufferView,
    want: Sequence[ChunkedArray],
    initial: Sequence[ChunkedArray],
    moment: Snapshot,
) -> None:
    """A kernel that does nothing must not pass a check that expects a change."""
    if check.leeway.is_given or not any(column.scalar.is_float for column in want):
        return
    want, rules = _aligned(check, target, initial, want)
    sides = list(zip(initial, want, rules, strict=True))
    if any(_differs_at_a_glance(*side) for side in sides) or any(_fails(*side) for side in sides):
        return
    example = next(filter(None, (_first_difference(start, column) for start, column, _ in sides)), None)
    if example := example or _lost_in_rounding(check, target, initial[0], moment):
        raise mistake(
            f"this check cannot fail: `{target.name}` passes it before any kernel has run",
            check.position,
            "Use data that changes more, or say how near is enough: `exact: true`, `atol` or `ulp`.",
            detail=f"{example} That is within the default tolerance.",
        )


def _differs_at_a_glance(initial: ChunkedArray, want: ChunkedArray, rule: ComparisonRule) -> bool:
    """Spares most cases the default `atol`, which is at most `rtol` times the largest value."""
    if rule.is_settled or not 0 < want.size <= CHUNK:
        return False
    start, end, floor = (
        decode(rule.scalar, initial.chunk(0)),
        decode(rule.scalar, want.chunk(0)),
        rule.so_far[0],
    )
    with np.errstate(all="ignore"):
        return bool(np.abs(start - end).max() > 3 * floor.rtol * np.abs(end).max() + floor.atol)


def _fails(initial: ChunkedArray, want: ChunkedArray, rule: ComparisonRule) -> bool:
    return any(rule.wrong(initial.chunk(start), want.chunk(start), start).any() for start in want.starts)


def _first_difference(initial: ChunkedArray, want: ChunkedArray) -> str | None:
    for start in want.starts if want.scalar.is_float else ():
        stored = initial.chunk(start), want.chunk(start)
        before, after = (decode(want.scalar, side) for side in stored)
        if (differing := np.flatnonzero((before != after) & ~np.isnan(before))).size:
            (old,), (new,) = (show_values(want.scalar, side[differing[:1]]) for side in stored)
            return f"One value starts as {old} and should end as {new}."
    return None


def _lost_in_rounding(
    check: Expectation, target: BufferView, initial: ChunkedArray, moment: Snapshot
) -> str | None:
    """A formula's change that is too small for the target's type to hold."""
    if not isinstance(check.wanted, ExpectedFormula) or check.any_order or len(target.parts) > 1:
        return None
    formula, recipe = check.wanted.formula, moment.items_by_name[check.target.name].initial
    is_how_it_started = isinstance(recipe, FormulaRecipe) and recipe.formula.text == formula.text
    if is_how_it_started or formula.names.isdisjoint([*moment.items_by_name, *moment.contents.dataset.lets]):
        return None
    scope = moment.scope_at_start(check.names).with_shape(target.shape)
    before = decode(initial.scalar, initial.whole())
    after = np.asarray(evaluate_numbers(formula, scope))
    after = after.reshape(before.shape) if after.size == before.size else np.broadcast_to(after, before.shape)
    differing = np.flatnonzero((before != after) & np.isfinite(before))
    if not differing.size:
        return None
    old, new = before.item(differing[0]), after.item(differing[0])
    return f"One value starts as {old} and should end as {new}, which is the same in {initial.scalar.name}."
