"""Rerun a case in other orders of threads, if its results could depend on the order."""

from __future__ import annotations

from dataclasses import replace

from specrun.checks.checker import Checker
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


def order_findings(runner: PlanRunner, first: RunRecord, checker: Checker, orders: int) -> list[Finding]:
    """Return the findings of the first of `orders` other orders that has any.

    `first` and `checker` are those of a run that found nothing wrong.
    """
    if not first.depends_on_order or "nondeterministic" in runner.plan.allow:
        return []
    if checker.golden_checker:
        checker.golden_checker.begin_second_run()
    for order in range(1, orders + 1):
        other = Checker(checker.searches_inputs, checker.golden_checker)
        record = runner.run(SessionSettings(order=order), other)
        if any(fault.kind == "timeout" for fault in record.faults) and not _was_quick(runner.plan, first):
            break
        checked = [finding for result in other.results.values() for finding in result.findings]
        failures = [
            finding for finding in (*record.findings, *checked) if not _may_vary(runner.plan, finding)
        ]
        if record.faults or failures:
            return [in_order(finding, order) for finding in (*record.faults, *failures)]
    return []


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
