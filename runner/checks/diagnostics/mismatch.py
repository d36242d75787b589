"""Turn a comparison into a finding: how many values are wrong, the worst ones, and what would have passed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.comparison.rule import ComparisonRule, decimal_slack, integer_distance
from specrun.checks.diagnostics.bug_patterns import position_pattern, value_pattern
from specrun.checks.diagnostics.formatting import share, show_bits, show_values
from specrun.checks.diagnostics.launch_mistakes import cause_of
from specrun.checks.diagnostics.rounding import smallest_that_passes
from specrun.checks.diagnostics.thumbnail import Thumbnail
from specrun.checks.outputs.chunked_arrays import Indices, bits_of, map_in_threads
from specrun.plan.model import Launch
from specrun.results import Finding, Position, WrongValue, counted, table
from specrun.tolerance import smallest_step, steps_between
from specrun.values import decode

_SHOWN = 5


@dataclass
class MismatchSummary:
    """Statistics of a comparison's wrong values.

    `worst` has the largest errors (negated) and their indices.
    """

    thumbnail: Thumbnail
    worst: list[tuple[float, int]] = field(default_factory=list)
    not_finite: int = 0
    still_initial: int = 0

    @property
    def largest(self) -> float:
        return -min(self.worst)[0]


def summarize(comparison: Comparison) -> MismatchSummary:
    summary = MismatchSummary(Thumbnail(comparison))
    for indices, off, not_finite, still_initial in map_in_threads(
        partial(_measure, comparison), comparison.wrong
    ):
        kept = _largest(off)
        summary.worst = sorted(
            [*summary.worst, *zip((-off[kept]).tolist(), indices[kept].tolist(), strict=True)]
        )
        del summary.worst[_SHOWN:]
        summary.thumbnail.mark(indices, off)
        summary.not_finite += not_finite
        summary.still_initial += still_initial
    if comparison.wrong.count <= _SHOWN:
        summary.worst.sort(key=lambda each: each[1])
    return summary


def _measure(comparison: Comparison, indices: Indices) -> tuple[Indices, NDArray[np.float64], int, int]:
    """The indices, their errors, and how many values are not finite or still have their initial value."""
    scalar, stored = comparison.rule.scalar, comparison.part.values.at(indices)
    got, expected = decode(scalar, stored), decode(scalar, comparison.expected.at(indices))
    not_finite = (~np.isfinite(got) | ~np.isfinite(expected)).sum() if scalar.is_float else 0
    initial = (bits_of(stored) == bits_of(comparison.initial.at(indices))).sum() if comparison.initial else 0
    return indices, _distance(got, expected), int(not_finite), int(initial)


def _largest(off: NDArray[np.float64]) -> Indices:
    """The positions of the few largest errors. Among equal errors, the first ones are taken."""
    bound = np.sort(off)[-_SHOWN:][0]
    return np.concatenate([np.flatnonzero(off > bound), np.flatnonzero(off == bound)[:_SHOWN]])


def _distance(got: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    """The absolute differences. A difference is infinite where either side is not finite."""
    if got.dtype.kind in "iu":
        return integer_distance(got, expected).astype(np.float64)
    if got.dtype.kind == "b":
        return np.ones(got.size)
    with np.errstate(all="ignore"):
        off = np.abs(got - expected).astype(np.float64)
    return np.where(np.isnan(off), np.inf, off)


def mismatch(
    comparison: Comparison, position: Position, launches: Sequence[Launch], predicate: str
) -> Finding:
    """The finding for a failed comparison. `predicate` ends its title: "3 of 8 values of `y` are wrong"."""
    summary = summarize(comparison)
    finding = _finding(comparison, summary, position, predicate)
    places = [comparison.part.locate(index)[1] for _, index in summary.worst]
    lines = [
        *_table(finding.values, places, comparison.wrong.count),
        *_explanations(comparison, summary, launches),
    ]
    is_untouched = summary.still_initial == comparison.wrong.count and not comparison.is_reordered
    if is_untouched and (cause := cause_of(comparison.part, comparison.wrong, launches)):
        return replace(finding, detail="\n".join([*lines, cause.detail]), mend=cause.fix)
    return replace(finding, detail="\n".join(lines), mend=_rounding_fix(comparison, summary))


def _finding(comparison: Comparison, summary: MismatchSummary, position: Position, predicate: str) -> Finding:
    part, wrong = comparison.part, comparison.wrong
    verb = "is" if wrong.count == 1 else "are"
    return Finding(
        "mismatch",
        f"{share(wrong.count, part.values.size, part.name)} {verb} {predicate}",
        position,
        buffer=part.item.name,
        count=wrong.count,
        first_index=part.locate(wrong.first)[0],
        values=tuple(_wrong_value(comparison, index) for _, index in summary.worst),
        picture=summary.thumbnail.picture(),
    )


def modification(comparison: Comparison, position: Position, launches: Sequence[Launch]) -> Finding:
    """The finding for a read-only buffer that differs from its initial values."""
    part, wrong = comparison.part, comparison.wrong
    summary = summarize(comparison)
    finding = _finding(comparison, summary, position, "changed")
    rows = [
        (part.locate(index)[1], v.got, v.want)
        for (_, index), v in zip(summary.worst, finding.values, strict=True)
    ]
    lines = [*table([("index", "now", "before"), *rows]), *position_pattern(part, wrong, launches)]
    title = f"{share(wrong.count, part.values.size, part.name)} changed, though it is read-only"
    return replace(finding, kind="modified", title=title, detail="\n".join(lines))


def _wrong_value(comparison: Comparison, index: int) -> WrongValue:
    rule, at = comparison.rule, np.array([index])
    stored = comparison.part.values.at(at), comparison.expected.at(at)
    (got,), (expected,) = (show_values(rule.scalar, side) for side in stored)
    if got == expected:
        got, expected = f"{got} ({show_bits(stored[0])})", f"{expected} ({show_bits(stored[1])})"
    label = comparison.sheet.place(index) if comparison.sheet else ""
    off_by = _off_by(rule, index, *(decode(rule.scalar, side) for side in stored))
    return WrongValue(comparison.part.locate(index)[0], got, expected, off_by, label)


def _off_by(rule: ComparisonRule, index: int, got: NDArray[Any], expected: NDArray[Any]) -> str:
    if not rule.scalar.is_float:
        return "" if rule.scalar.kind == "bool" else f"{abs(int(got[0]) - int(expected[0])):,}"
    if not (np.isfinite(got[0]) and np.isfinite(expected[0])):
        return ""
    off = f"{_distance(got, expected)[0]:.3g}"
    tolerance = rule.tolerance_at(np.array([index]), expected)
    if rule.is_exact or (tolerance.ulp is not None and not tolerance.rtol):
        return f"{off} ({counted(int(steps_between(rule.scalar, got, expected)[0]), 'step')})"
    allowed = max(float((tolerance.atol + tolerance.rtol * abs(expected))[0]), decimal_slack(tolerance))
    return f"{off} (allowed: {allowed:.2g})"


def _table(values: Sequence[WrongValue], places: list[str], count: int) -> list[str]:
    heading = ("index", "got", "expected", "off by", "in the sheet" if values[0].label else "")
    rows = [(at, v.got, v.want, v.off_by, v.label) for at, v in zip(places, values, strict=True)]
    rest = [f"... and {count - len(values):,} more; these are the worst."] if count > len(values) else []
    return table([heading, *rows]) + rest


def _explanations(
    comparison: Comparison, summary: MismatchSummary, launches: Sequence[Launch]
) -> Iterator[str]:
    part, wrong = comparison.part, comparison.wrong
    if comparison.is_reordered:
        yield "These values have no match in any order. Each is shown beside an unmatched expected value."
    else:
        yield from position_pattern(part, wrong, launches)
        if summary.still_initial < wrong.count:
            yield from value_pattern(comparison)
    if summary.still_initial == wrong.count == 1:
        yield f"`{part.item.name}{part.locate(wrong.first)[1]}` still has its initial value."
    elif summary.still_initial == wrong.count:
        yield "Each of them still has its initial value."
    elif 2 * summary.still_initial > wrong.count:
        yield f"{summary.still_initial:,} of them still have their initial value."
    yield from _tolerances(comparison, summary)


def _tolerances(comparison: Comparison, summary: MismatchSummary) -> Iterator[str]:
    rule = comparison.rule
    if not rule.scalar.is_float:
        if rule.tolerance_spec.within is not None:
            yield f"Tolerance used: within {rule.tolerance_spec.within:g}."
        elif rule.tolerance_spec.is_given and not rule.tolerance_spec.exact:
            yield "Whole numbers are compared exactly. Only `within` lets them differ."
        return
    yield f"Tolerance used: {_tolerance_used(rule)}."
    if summary.not_finite:
        yield "No tolerance would pass: NaN matches only an expected NaN, and an infinity only itself."
    elif smallest := smallest_that_passes(comparison):
        yield f"The smallest that would pass: {smallest}."
    else:
        yield "The differences are larger than rounding usually causes."


def _tolerance_used(rule: ComparisonRule) -> str:
    if rule.is_exact:
        return "none, the bits must be equal"
    spec, first = rule.tolerance_spec, rule.resolved()[0]
    terms = []
    if spec.within is not None and not first.rtol:
        terms.append(f"within {spec.within:g}")
    elif first.rtol or first.atol > smallest_step(rule.scalar) or spec.atol is not None:
        terms.append(f"rtol {first.rtol:g} and {_atol_used(rule)}")
    terms += [f"ulp {first.ulp}"] if first.ulp is not None else []
    terms += [f"decimals {first.decimals}"] if first.decimals is not None else []
    default = "" if rule.tolerance_spec.is_given else f" (the default for {rule.scalar.name})"
    return (", or ".join(terms) or "rtol 0") + default


def _atol_used(rule: ComparisonRule) -> str:
    if formula := rule.tolerance_spec.atol_formula:
        return f"atol `{formula.text}`"
    widest = [tolerance.atol for tolerance in rule.resolved()]
    if rule.lower_bounds != rule.resolved():
        return f"for each value an atol of up to {max(widest):.3g}"
    return "atol " + " to ".join(dict.fromkeys(f"{bound:.3g}" for bound in (min(widest), max(widest))))


def _rounding_fix(comparison: Comparison, summary: MismatchSummary) -> str:
    """Suggest `decimals` if the expected values look rounded for display, which fails a correct kernel."""
    scalar = comparison.rule.scalar
    if (
        scalar.kind != "float"
        or comparison.rule.tolerance_spec.decimals is not None
        or not 0 < summary.largest < 0.051
    ):
        return ""
    expected = comparison.expected.at(comparison.wrong.sample(64))
    shown = [text.partition(".")[2] for text in show_values(scalar, expected) if "e" not in text]
    places = (comparison.sheet and comparison.sheet.decimals) or max(map(len, shown), default=0)
    is_rounded = places and (comparison.sheet or (places <= 5 and len(set(shown)) > 1))
    if is_rounded and summary.largest <= 0.51 * 10.0**-places:
        rounded = f"The expected values look rounded to {counted(places, 'decimal')}"
        return f"{rounded}, and the results agree that far. If so, add `decimals: {places}`."
    return ""
