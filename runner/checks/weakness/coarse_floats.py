"""Warn when many 8-bit floats pass only by their default tolerance, which is a whole step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from specrun.checks.comparison.compare import Comparison, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.formatting import share
from specrun.plan.expected import Expectation, ToleranceSpec
from specrun.results import Finding

# A kernel that computes in f32 or f16 and rounds to nearest misses far fewer. Wrong ties alone miss more.
_MANY = 0.02
_FIX = (
    "Check how the kernel rounds: it should be to the nearest value, with ties to even.\n"
    "Write `ulp: 0` to see the values, or `ulp: 1` if a step is acceptable."
)


def many_one_step_off(check: Expectation, comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    for comparison in () if check.tolerance.is_given else comparisons:
        part, scalar = comparison.part, comparison.rule.scalar
        if not scalar.is_float or scalar.size > 1:
            continue
        off = wrong_values(
            part.values, comparison.expected, ComparisonRule(ToleranceSpec(ulp=0), comparison.expected)
        )
        count = off.count - comparison.wrong.count
        if count > max(1, _MANY * part.values.size):
            values = share(count, part.values.size, part.name)
            title = f"{values} are one step off, which {scalar.name} allows by default"
            first = part.locate(off.first)[0]
            yield Finding(
                "mismatch",
                title,
                check.position,
                mend=_FIX,
                buffer=part.item.name,
                count=count,
                first_index=first,
            )
