"""Combine the results of a case that ran once for each autotune config of its Triton kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from specrun.plan.model import Plan
from specrun.results import CaseResult, distinct

# The worst first. One config with the known failure is enough for `xfail`, although the others pass.
_PRECEDENCE = ("error", "failed", "xfailed", "unexpected_pass", "skipped", "passed")


def combined(plan: Plan, results: Sequence[CaseResult]) -> CaseResult:
    """The result of the first config that did worst or, if all were timed, of the fastest."""
    plans = (plan, *plan.other_configs)
    index = min(range(len(results)), key=lambda at: _rank(results[at]))
    result, config = results[index], plans[index].config
    failing = sum(each.status == result.status for each in results)
    count = f" Of the {len(plans)} configs, {failing} {'fails' if failing == 1 else 'fail'}."
    remark = f"Here {config}.{count if plan.other_configs else ''}"
    return replace(
        result,
        findings=tuple(replace(each, detail=f"{each.detail}\n{remark}".lstrip()) for each in result.findings),
        seconds=sum(each.seconds for each in results),
        notes=(*results[0].notes, *([f"it is fastest where {config}"] if result.timing else [])),
        warnings=distinct(warning for each in results for warning in each.warnings),
    )


def _rank(result: CaseResult) -> tuple[int, float]:
    is_unexpected = any(finding.kind == "unexpected_pass" for finding in result.findings)
    status = "unexpected_pass" if is_unexpected else result.status
    return _PRECEDENCE.index(status), result.timing.median if result.timing else 0.0
