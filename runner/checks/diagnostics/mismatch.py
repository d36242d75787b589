"""Turn a comparison into a finding: how many values are wrong, the worst ones, and what would have passed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.comparison.rule import ComparisonRule, decimal_slack
from specrun.checks.diagnostics.bug_patterns import places_pattern, values_pattern
from specrun.checks.diagnostics.formatting import rounded_up, share, show_bits, show_values
from specrun.checks.diagnostics.launch_mistakes import cause_of
from specrun.checks.diagnostics.thumbnail import Thumbnail
from specrun.checks.outputs.chunked_arrays import Indices, bits_of, in_turn
from specrun.plan.expected import ToleranceSpec
from specrun.plan.model import Launch
from specrun.results import Finding, Position, WrongValue, counted, table
from specrun.tolerance import smallest_step, steps_between
from specrun.values import decode

_SHOWN = 5


@dataclass
class MismatchSummary:
    """What one more look at the wrong values tells. `worst` holds negated distances, with their indices."""

    canvas: Thumbnail
    worst: list[tuple[float, int]] = field(default_factory=list)
    not_finite: int = 0
    still_initial: int = 0

    @property
    def largest(self) -> float:
        return -min(self.worst)[0]


def survey(comparison: Comparison) -> MismatchSummary:
    found = MismatchSummary(Thumbnail(comparison))
    for indices, off, not_finite, still_initial in in_turn(partial(_look, comparison), comparison.wrong):
        kept = _largest(off)
        found.worst = sorted([*found.worst, *zip((-off[kept]).tolist(), indices[kept].tolist(), strict=True)])
        del found.worst[_SHOWN:]
        found.canvas.mark(indices, off)
        found.not_finite += not_finite
        found.still_initial += still_initial
    if comparison.wrong.count <= _SHOWN:
        found.worst.sort(key=lambda each: each[1])
    return found


def _look(comparison: Comparison, indices: Indices) -> tuple[Indices, NDArray[np.float64], int, int]:
    """How far off these values are, how many are not finite, and how many are as they started."""
    scalar, stored = comparison.rule.scalar, comparison.part.column.at(indices)
    got, want = decode(scalar, stored), decode(scalar, comparison.want.at(indices))
    not_finite = (~np.isfinite(got) | ~np.isfinite(want)).sum() if scalar.is_float else 0
    initial = (bits_of(stored) == bits_of(comparison.initial.at(indices))).sum() if comparison.initial else 0
    return indices, _distance(got, want), int(not_finite), int(initial)


def _largest(off: NDArray[np.float64]) -> Indices:
    """The places of the few largest, and among equals the first."""
    bound = np.sort(off)[-_SHOWN:][0]
    return np.concatenate([np.flatnonzero(off > bound), np.flatnonzero(off == bound)[:_SHOWN]])


def _distance(got: NDArray[Any], want: NDArray[Any]) -> NDArray[np.float64]:
    """Infinite where either side is not finite."""
    if got.dtype.kind in "iu":
        return np.asarray(np.maximum(got, want) - np.minimum(got, want)).astype(np.uint64).astype(np.float64)
    if got.dtype.kind == "b":
        return np.ones(got.size)
    with np.errstate(all="ignore"):
        off = np.abs(got - want).astype(np.float64)
    return np.where(np.isnan(off), np.inf, off)


def mismatch(
    comparison: Comparison, position: Position, launches: Sequence[Launch], complaint: str
) -> Finding:
    """`complaint` ends the title, as in "3 of 8 values of `y` are wrong"."""
    found = survey(comparison)
    finding = _finding(comparison, found, position, complaint)
    places = [comparison.part.place(index)[1] for _, index in found.worst]
    lines = [
        *_table(finding.values, places, comparison.wrong.count),
        *_explanations(comparison, found, launches),
    ]
    is_untouched = found.still_initial == comparison.wrong.count and not comparison.is_reordered
    if is_untouched and (cause := cause_of(comparison.part, comparison.wrong, launches)):
        return replace(finding, detail="\n".join([*lines, cause.detail]), mend=cause.mend)
    return replace(finding, detail="\n".join(lines), mend=_sheet_mend(comparison, found))


def _finding(comparison: Comparison, found: MismatchSummary, position: Position, complaint: str) -> Finding:
    part, wrong = comparison.part, comparison.wrong
    verb = "is" if wrong.count == 1 else "are"
    return Finding(
        "mismatch",
        f"{share(wrong.count, part.column.size, part.name)} {verb} {complaint}",
        position,
        buffer=part.item.name,
        count=wrong.count,
        first_index=part.place(wrong.first)[0],
        values=tuple(_wrong_value(comparison, index) for _, index in found.worst),
        picture=found.canvas.picture(),
    )


def modification(comparison: Comparison, position: Position, launches: Sequence[Launch]) -> Finding:
    """As a mismatch, for a read-only buffer against what it started with."""
    part, wrong = comparison.part, comparison.wrong
    found = survey(comparison)
    finding = _finding(comparison, found, position, "changed")
    rows = [
        (part.place(index)[1], v.got, v.want)
        for (_, index), v in zip(found.worst, finding.values, strict=True)
    ]
    lines = [*table([("index", "now", "before"), *rows]), *places_pattern(part, wrong, launches)]
    title = f"{share(wrong.count, part.column.size, part.name)} changed, though it is only to be read"
    return replace(finding, kind="modified", title=title, detail="\n".join(lines))


def _wrong_value(comparison: Comparison, index: int) -> WrongValue:
    rule, at = comparison.rule, np.array([index])
    stored = comparison.part.column.at(at), comparison.want.at(at)
    (got,), (want,) = (show_values(rule.scalar, side) for side in stored)
    if got == want:
        got, want = f"{got} ({show_bits(stored[0])})", f"{want} ({show_bits(stored[1])})"
    label = comparison.sheet.place(index) if comparison.sheet else ""
    off_by = _off_by(rule, index, *(decode(rule.scalar, side) for side in stored))
    return WrongValue(comparison.part.place(index)[0], got, want, off_by, label)


def _off_by(rule: ComparisonRule, index: int, got: NDArray[Any], want: NDArray[Any]) -> str:
    if not rule.scalar.is_float:
        return "" if rule.scalar.kind == "bool" else f"{abs(int(got[0]) - int(want[0])):,}"
    if not (np.isfinite(got[0]) and np.isfinite(want[0])):
        return ""
    off = f"{_distance(got, want)[0]:.3g}"
    tolerance = rule.settled()[index % rule.lanes]
    if rule.is_exact or (tolerance.ulp is not None and not tolerance.rtol):
        return f"{off} ({counted(int(steps_between(rule.scalar, got, want)[0]), 'step')})"
    allowed = max(tolerance.atol + tolerance.rtol * float(abs(want[0])), decimal_slack(tolerance))
    return f"{off} (allowed: {allowed:.2g})"


def _table(values: Sequence[WrongValue], places: list[str], count: int) -> list[str]:
    heading = ("index", "got", "want", "off by", "in the sheet" if values[0].label else "")
    rows = [(at, v.got, v.want, v.off_by, v.label) for at, v in zip(places, values, strict=True)]
    rest = [f"... and {count - len(values):,} more; these are the worst."] if count > len(values) else []
    return table([heading, *rows]) + rest


def _explanations(
    comparison: Comparison, found: MismatchSummary, launches: Sequence[Launch]
) -> Iterator[str]:
    part, wrong = comparison.part, comparison.wrong
    if comparison.is_reordered:
        yield "In any order, these have no match. Beside each stands an expected value that is left over."
    else:
        yield from places_pattern(part, wrong, launches)
        if found.still_initial < wrong.count:
            yield from values_pattern(comparison)
    if found.still_initial == wrong.count == 1:
        yield f"`{part.item.name}{part.place(wrong.first)[1]}` still has its initial value."
    elif found.still_initial == wrong.count:
        yield "Each of them still has its initial value."
    elif 2 * found.still_initial > wrong.count:
        yield f"{found.still_initial:,} of them still have their initial value."
    yield from _tolerances(comparison, found)


def _tolerances(comparison: Comparison, found: MismatchSummary) -> Iterator[str]:
    rule = comparison.rule
    if not rule.scalar.is_float:
        if rule.leeway.is_given and not rule.leeway.exact:
            yield "Whole numbers are compared exactly, whatever tolerance is given."
        return
    yield f"Tolerance used: {_tolerance_used(rule)}."
    if found.not_finite:
        yield "No tolerance would pass: NaN matches only an expected NaN, and an infinity only itself."
    else:
        yield f"The smallest that would pass: {_smallest_that_passes(comparison)}."


def _tolerance_used(rule: ComparisonRule) -> str:
    if rule.is_exact:
        return "none, the bits must be equal"
    first, atols = rule.settled()[0], [tolerance.atol for tolerance in rule.settled()]
    terms = []
    if first.rtol or first.atol > smallest_step(rule.scalar) or rule.leeway.atol is not None:
        atol = " to ".join(dict.fromkeys(f"{bound:.3g}" for bound in (min(atols), max(atols))))
        terms.append(f"rtol {first.rtol:g} and atol {atol}")
    terms += [f"ulp {first.ulp}"] if first.ulp is not None else []
    terms += [f"decimals {first.decimals}"] if first.decimals is not None else []
    default = "" if rule.leeway.is_given else f" (the default for {rule.scalar.name})"
    return (", or ".join(terms) or "rtol 0") + default


def _smallest_that_passes(comparison: Comparison) -> str:
    """Each choice stands alone, in place of what the spec gives, so every value counts, right or wrong."""
    # The default atol grows with rtol, so it is found once, for an rtol of 1.
    unit = ComparisonRule(ToleranceSpec(rtol=1.0), comparison.want, comparison.rule.lanes)
    typical = np.array([tolerance.atol for tolerance in unit.settled()])
    needs = list(in_turn(partial(_needs, comparison, typical), comparison.want.starts))
    atol, rtol, ulp = (max(each) for each in zip(*needs, strict=True))
    choices = [f"`rtol: {rounded_up(rtol)}`"] if 0 < rtol < 1 else []
    choices += [f"`atol: {rounded_up(atol)}`"] if atol < np.inf else []
    choices += [f"`ulp: {ulp}`"] if ulp <= 1000 or not choices else []
    return " or ".join(choices)


def _needs(comparison: Comparison, typical: NDArray[np.float64], start: int) -> tuple[float, float, int]:
    """The `atol`, the `rtol` and the `ulp` that a chunk needs."""
    scalar, stored = (
        comparison.rule.scalar,
        (comparison.part.column.chunk(start), comparison.want.chunk(start)),
    )
    places = np.flatnonzero(bits_of(stored[0]) != bits_of(stored[1]))
    got, want = (decode(scalar, side[places]) for side in stored)
    finite = np.isfinite(got) & np.isfinite(want)
    got, want, places = got[finite], want[finite], places[finite] + start
    if not places.size:
        return 0.0, 0.0, 0
    off = _distance(got, want)
    with np.errstate(all="ignore"):
        relative = off / (np.abs(want) + typical[places % typical.size])
    return float(off.max()), float(relative.max()), int(steps_between(scalar, got, want).max())


def _sheet_mend(comparison: Comparison, found: MismatchSummary) -> str:
    """Expected values that were rounded for display fail a right kernel."""
    scalar = comparison.rule.scalar
    if scalar.kind != "float" or comparison.rule.leeway.decimals is not None or not 0 < found.largest < 0.051:
        return ""
    want = comparison.want.at(comparison.wrong.sample(64))
    shown = [text.partition(".")[2] for text in show_values(scalar, want) if "e" not in text]
    places = (comparison.sheet and comparison.sheet.decimals) or max(map(len, shown), default=0)
    is_rounded = places and (comparison.sheet or (places <= 5 and len(set(shown)) > 1))
    if is_rounded and found.largest <= 0.51 * 10.0**-places:
        rounded = f"The expected values look rounded to {counted(places, 'decimal')}"
        return f"{rounded}, and the results agree that far. If so, add `decimals: {places}`."
    return ""
