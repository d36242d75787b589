"""Tell a NaN that a kernel computed from one that it got by reading an output's poison, which is NaN too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from specrun.plan.model import Plan
from specrun.results import Finding

_FROM_POISON = "An output starts as NaN, and the kernel reads one: if it adds to it, give it `fill: 0`."
_COMPUTED = "The NaN is computed: look for 0 / 0, inf - inf, the root of a negative, or a NaN in an input."


def has_nan_in_output(finding: Finding, plan: Plan) -> bool:
    return _has_nan(finding) and plan.dataset.items[finding.buffer or ""].initial is None


def with_nan_cause(finding: Finding, second_run: Sequence[Finding], plan: Plan) -> Finding:
    """Add the cause of a NaN, given the same check's findings in a run whose poison was finite."""
    if not has_nan_in_output(finding, plan):
        return finding
    is_computed = any(map(_has_nan, second_run))
    return replace(finding, detail=f"{finding.detail}\n{_COMPUTED if is_computed else _FROM_POISON}")


def _has_nan(finding: Finding) -> bool:
    return finding.kind == "mismatch" and any(value.got == "nan" for value in finding.values)
