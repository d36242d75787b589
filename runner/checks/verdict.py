"""Decide a case's status from its findings, taking `expect_fault` and `xfail` into account."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from specrun.plan.expected import ExpectedFault, KnownFailure
from specrun.plan.model import Plan
from specrun.results import ERROR_KINDS, FAULT_KINDS, CaseResult, Finding, distinct, status_of


def result_of(
    plan: Plan,
    findings: Iterable[Finding] = (),
    printed: str = "",
    seconds: float = 0.0,
    warnings: Iterable[Finding] = (),
) -> CaseResult:
    """A result with the plan's own notes and warnings added, before `expect_fault` and `xfail` apply."""
    found = tuple(findings)
    kept = distinct(warning for warning in (*plan.warnings, *warnings) if warning.kind not in plan.allow)
    return CaseResult(
        plan.id, plan.spec, status_of(found), found, seconds, notes=plan.notes, printed=printed, warnings=kept
    )


def conclude(
    plan: Plan,
    findings: Iterable[Finding],
    printed: str = "",
    seconds: float = 0.0,
    warnings: Iterable[Finding] = (),
) -> CaseResult:
    result = result_of(plan, findings, printed, seconds, warnings)
    if result.status == "error":
        return result
    if plan.verdict.fault:
        result = _with_expected_fault(plan.verdict.fault, result)
    if plan.verdict.xfail and result.status != "skipped":
        result = _with_xfail(plan.verdict.xfail, result)
    return result


def _with_expected_fault(fault: ExpectedFault, result: CaseResult) -> CaseResult:
    of_its_kind = [finding for finding in result.findings if finding.kind == fault.kind]
    if matching := [finding for finding in of_its_kind if fault.buffer in (None, finding.buffer)]:
        return replace(
            result, status="passed", findings=(), notes=(*result.notes, f"as expected: {matching[0].title}")
        )
    if not fault.is_always_named and any(finding.buffer is None for finding in of_its_kind):
        reason = f"this device saw `{fault.kind}`, but cannot tell if it was in `{fault.buffer}`"
        return replace(result, status="skipped", findings=(), reason=reason)
    expected = f"`{fault.kind}`" + (f" in `{fault.buffer}`" if fault.buffer else "")
    instead = "the case failed in another way" if result.findings else "the kernels ran without one"
    absent = Finding("no_fault", f"the fault {expected} was expected, but {instead}", fault.position)
    return replace(result, status="failed", findings=(*result.findings, absent))


def _with_xfail(xfail: KnownFailure, result: CaseResult) -> CaseResult:
    if result.status == "passed":
        title = f"this case passed, though it is marked to fail: {xfail.reason}"
        finding = Finding(
            "unexpected_pass", title, xfail.position, mend="If the bug is fixed, remove `xfail`."
        )
        return replace(result, status="failed", findings=(finding,))
    if _is_covered(xfail, result.findings):
        return replace(result, status="xfailed", reason=xfail.reason)
    return result


def _is_covered(xfail: KnownFailure, findings: Sequence[Finding]) -> bool:
    kinds = {finding.kind for finding in findings}
    if "golden_missing" in kinds or not kinds.isdisjoint(ERROR_KINDS):
        return False
    # Wrong values that follow from a fault are part of that fault.
    causes = kinds.intersection(FAULT_KINDS) or kinds
    return not xfail.kinds or causes.issubset(xfail.kinds)
