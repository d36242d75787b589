"""Rerun a case in other orders of threads, if its results could depend on the order."""

from __future__ import annotations

from dataclasses import replace

from specrun.checks.checker import Checker
from specrun.checks.comparison.reordering import input_norm
from specrun.devices.protocol import SessionSettings
from specrun.execute.case.plan_runner import PlanRunner, RunRecord
from specrun.plan.model import Plan
from specrun.results import ERROR_KINDS, FAULT_KINDS, Finding

# Other orders are slower, so a timeout counts only if the first run was this many times faster than that.
_HANG_FACTOR = 20
_FIX = (
    "A GPU may run threads in any order. If the values may come in any order, add `order: any` to the "
    "expectation. To keep to the usual order, add `allow: [nondeterministic]`."
)
_ROUNDING_FIX = (
    "The differences are small enough to come from adding floats in another order, as a GPU will. Give the "
    "expectation an `rtol` or `atol` that covers them."
)


def order_findings(
    runner: PlanRunner, first: RunRecord, checker: Checker, orders: int
) -> tuple[list[Finding], list[Finding]]:
    """Return the findings of the first of `orders` other orders that has any, and the warnings.

    `first` and `checker` are those of a run that found nothing wrong. Differences that rounding explains
    are warnings.
    """
    warnings: list[Finding] = []
    if not first.depends_on_order or "nondeterministic" in runner.plan.allow:
        return [], warnings
    if checker.golden_checker:
        checker.golden_checker.begin_second_run()
    norm = None
    for order in range(1, orders + 1):
        findings = _run_in_order(runner, checker, order, norm)
        if any(finding.kind == "timeout" for finding in findings) and not _was_quick(runner.plan, first):
            break
        if findings and norm is None and all(finding.kind == "nondeterministic" for finding in findings):
            norm = input_norm(runner.contents)
            if not _run_in_order(runner, checker, order, norm):
                warnings, findings = [replace(finding, mend=_ROUNDING_FIX) for finding in findings], []
        if findings:
            return findings, []
    return [], warnings


def _run_in_order(runner: PlanRunner, first: Checker, order: int, norm: float | None) -> list[Finding]:
    checker = first.for_rerun(input_norm=norm)
    record = runner.run(SessionSettings(order=order), checker)
    checked = [finding for result in checker.results.values() for finding in result.findings]
    failures = [finding for finding in (*record.findings, *checked) if not _may_vary(runner.plan, finding)]
    return [in_order(finding, order) for finding in (*record.faults, *failures)]


def in_order(finding: Finding, order: int) -> Finding:
    """Say in a finding that it appears only in another order of threads."""
    how = (
        "blocks, warps and lanes run in reverse"
        if order == 1
        else "threads take turns at atomic and volatile accesses"
    )
    detail = f"The usual order passes. This is order {order}, in which {how}.\n{finding.detail}".rstrip()
    finding = replace(finding, title=f"in another order of threads, {finding.title}", detail=detail)
    if finding.kind in (*FAULT_KINDS, *ERROR_KINDS, "modified"):
        return finding
    return replace(finding, kind="nondeterministic", mend=_FIX)


def _was_quick(plan: Plan, first: RunRecord) -> bool:
    return first.longest_launch * _HANG_FACTOR < min(launch.timeout for launch in plan.launches)


def _may_vary(plan: Plan, finding: Finding) -> bool:
    item = plan.dataset.items.get(finding.buffer or "")
    return item is not None and "nondeterministic" in item.allow
