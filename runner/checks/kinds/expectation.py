"""Check one entry of `expect` against its expected values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrun.checks.comparison.compare import Comparison, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.formatting import show_values
from specrun.checks.expected.atols import atol_limit, given_atols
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
    expected: Sequence[ChunkedArray],
    snapshot: Snapshot,
    unwritten: Mapping[str, IndexSet],
    must_change: bool = True,
) -> list[Comparison]:
    """Compare each field of the target. The `unwritten` values are skipped: they have their own finding.

    With `must_change`, it is an error if the expected change is too small to notice.
    """
    initial: Sequence[ChunkedArray | None] = [None] * len(expected)
    if snapshot.items_by_name[check.target.name].initial and not isinstance(check.expected, Unchanged):
        initial = snapshot.initial_arrays(check.target.name, check.target, snapshot.scope_now(check.names))
        if must_change:
            check_that_it_can_fail(check, target, expected, initial, snapshot)
    recipe = check.expected.recipe if isinstance(check.expected, ExpectedData) else None
    sheet = recipe if isinstance(recipe, SheetRecipe) and not check.any_order else None
    expected, rules = _aligned(check, target, [part.values for part in target.parts], expected, snapshot)
    comparisons = []
    for part, array, rule, start in zip(target.parts, expected, rules, initial, strict=True):
        wrong = wrong_values(part.values, array, rule, unwritten.get(part.name))
        comparisons.append(Comparison(part, array, rule, wrong, start, sheet, check.any_order))
    return comparisons


def mismatches(
    check: Expectation, comparisons: Sequence[Comparison], launches: Sequence[Launch], predicate: str
) -> list[Finding]:
    """A finding for each field with wrong values, or none if `allow_mismatch` tolerates them all."""
    total = sum(comparison.part.values.size for comparison in comparisons)
    allowed = check.allowance.of(total)
    if 0 < total <= allowed:
        title = f"`allow_mismatch` lets all {counted(total, 'value')} be wrong, so this check cannot fail"
        raise mistake(title, check.position, "Allow fewer.")
    if sum(comparison.wrong.count for comparison in comparisons) <= allowed:
        return []
    from specrun.checks.diagnostics.mismatch import mismatch

    findings = [mismatch(each, check.position, launches, predicate) for each in comparisons if each.wrong]
    limit = f"\n`allow_mismatch` tolerates {allowed:,}." if check.allowance.amount else ""
    return [replace(finding, detail=finding.detail + limit) for finding in findings]


def rules_for(
    check: Expectation, target: BufferView, expected: Sequence[ChunkedArray], snapshot: Snapshot
) -> list[ComparisonRule]:
    """The rule by which each field of the target is compared."""
    rules = []
    for part, array in zip(target.parts, expected, strict=True):
        # If the target is one vector, `order: any` moves its components, so they must share a tolerance.
        components = 1 if check.any_order and part.components == part.values.size else part.components
        rules.append(rule_for(check, array, part.values.shape, components, snapshot))
    return rules


def rule_for(
    check: Expectation, expected: ChunkedArray, shape: tuple[int, ...], components: int, snapshot: Snapshot
) -> ComparisonRule:
    if not expected.scalar.is_float:
        return ComparisonRule(check.tolerance, expected, components)
    limit, atols = atol_limit(check, expected, shape, snapshot), given_atols(check, shape, snapshot)
    return ComparisonRule(check.tolerance, expected, components, limit, atols)


def _aligned(
    check: Expectation,
    target: BufferView,
    got: Sequence[ChunkedArray],
    expected: Sequence[ChunkedArray],
    snapshot: Snapshot,
) -> tuple[Sequence[ChunkedArray], list[ComparisonRule]]:
    """The expected arrays, reordered to match `got` under `order: any`, and the rule for each."""
    rules = rules_for(check, target, expected, snapshot)
    if not check.any_order or not target.shape:
        return expected, rules
    from specrun.checks.comparison.any_order import in_order_of

    return in_order_of(got, expected, rules)


def check_that_it_can_fail(
    check: Expectation,
    target: BufferView,
    expected: Sequence[ChunkedArray],
    initial: Sequence[ChunkedArray],
    snapshot: Snapshot,
) -> None:
    """Raise `Problem` if a change is expected but the default tolerance would pass a kernel that does
    nothing.
    """
    if check.tolerance.is_given or not any(array.scalar.is_float for array in expected):
        return
    expected, rules = _aligned(check, target, initial, expected, snapshot)
    sides = list(zip(initial, expected, rules, strict=True))
    if any(_clearly_differs(*side) for side in sides) or any(_fails(*side) for side in sides):
        return
    example = next(filter(None, (_first_difference(start, array) for start, array, _ in sides)), None)
    if example := example or _lost_in_rounding(check, target, initial[0], snapshot):
        raise mistake(
            f"this check cannot fail: `{target.name}` passes it before any kernel has run",
            check.position,
            "Use data that changes more, or say how near is enough: `exact: true`, `atol` or `ulp`.",
            detail=f"{example} That is within the default tolerance.",
        )


def _clearly_differs(initial: ChunkedArray, expected: ChunkedArray, rule: ComparisonRule) -> bool:
    """A quick test that avoids computing the default `atol`. It is certain only if it sees every value."""
    return 0 < expected.size <= CHUNK and bool(rule.clearly_fails(initial.chunk(0), expected.chunk(0)))


def _fails(initial: ChunkedArray, expected: ChunkedArray, rule: ComparisonRule) -> bool:
    return any(
        rule.wrong(initial.chunk(start), expected.chunk(start), start).any() for start in expected.starts
    )


def _first_difference(initial: ChunkedArray, expected: ChunkedArray) -> str | None:
    for start in expected.starts if expected.scalar.is_float else ():
        stored = initial.chunk(start), expected.chunk(start)
        before, after = (decode(expected.scalar, side) for side in stored)
        if (differing := np.flatnonzero((before != after) & ~np.isnan(before))).size:
            (old,), (new,) = (show_values(expected.scalar, side[differing[:1]]) for side in stored)
            return f"One value starts as {old} and should end as {new}."
    return None


def _lost_in_rounding(
    check: Expectation, target: BufferView, initial: ChunkedArray, snapshot: Snapshot
) -> str | None:
    """Describe a change that the formula makes but that is too small for the target's type, if any."""
    if not isinstance(check.expected, ExpectedFormula) or check.any_order or len(target.parts) > 1:
        return None
    formula, recipe = check.expected.formula, snapshot.items_by_name[check.target.name].initial
    is_how_it_started = isinstance(recipe, FormulaRecipe) and recipe.formula.text == formula.text
    if is_how_it_started or formula.names.isdisjoint(
        [*snapshot.items_by_name, *snapshot.contents.dataset.lets]
    ):
        return None
    scope = snapshot.scope_at_start(check.names).with_shape(target.shape)
    before = decode(initial.scalar, initial.whole())
    after = np.asarray(evaluate_numbers(formula, scope))
    after = after.reshape(before.shape) if after.size == before.size else np.broadcast_to(after, before.shape)
    differing = np.flatnonzero((before != after) & np.isfinite(before))
    if not differing.size:
        return None
    old, new = before.item(differing[0]), after.item(differing[0])
    return f"One value starts as {old} and should end as {new}, which is the same in {initial.scalar.name}."
