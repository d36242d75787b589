"""Run one case and decide its status. All decisions to rerun a case are made here.

A case is rerun with the second poison value if a checked value equals the first one, to see whether it was
written, and before a golden is recorded, to see that the results repeat. It is also rerun to find out whether
an uninitialized read matters, and whether a NaN was computed or is left from the poison. If its results could
depend on the order of threads, it is rerun in other orders.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.checks.checker import Checker, CheckResult
from specrun.checks.verdict import conclude
from specrun.checks.weakness.finder import WeakCheckFinder
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, SessionSettings
from specrun.execute.case.nan_causes import has_nan_in_output, with_nan_cause
from specrun.execute.case.orders import order_findings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner, RunRecord
from specrun.execute.case.uninitialized import find_uninitialized_read
from specrun.plan.model import Plan
from specrun.results import CaseResult, Finding, Problem
from specrun.target import DEFAULT_ORDERS

if TYPE_CHECKING:
    from specrun.checks.goldens.record import Recording
    from specrun.value_tables import TableRequest

_ONLY_THE_SECOND_TIME = (
    "This happened only in a second run, in which outputs started with other values: "
    "a kernel reads an output before writing it, or is nondeterministic."
)


@dataclass(frozen=True)
class CaseOptions:
    """Where a case writes files: new goldens (`stage`), the data of `--save`, and its values for reports."""

    stage: Path | None = None
    save: Path | None = None
    # How many other orders of threads to try, where the order could matter.
    orders: int = DEFAULT_ORDERS
    tables: TableRequest | None = None

    @property
    def folders(self) -> list[Path]:
        return [path for path in (self.stage, self.save, self.tables.folder if self.tables else None) if path]


@dataclass(frozen=True)
class CaseOutcome:
    """What a worker returns for one case.

    `recording` has new goldens, and accepting them makes the case pass. After a `fatal` outcome the worker
    must be replaced. `saved` lists the files written for `--save`.
    """

    result: CaseResult
    fatal: bool = False
    recording: Recording | None = None
    saved: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _CaseFindings:
    """The findings of all runs of a case. `is_recordable` means that its staged goldens resolve them all."""

    findings: list[Finding]
    fatal: bool = False
    printed: str = ""
    warnings: tuple[Finding, ...] = ()
    is_recordable: bool = False


def run_case(
    device: Device,
    plan: Plan,
    options: CaseOptions,
    on_launch: OnLaunch,
    checker_type: Callable[[bool], Checker] = Checker,
) -> CaseOutcome:
    started = time.perf_counter()
    runner = PlanRunner(device, plan, Contents(plan.dataset), on_launch)
    checker = _first_checker(runner, options, checker_type)
    try:
        if checker.saver:
            checker.saver.initial(runner.contents)
        first = runner.run(SessionSettings(), checker)
        found = _rerun(runner, checker, first)
        if found.is_recordable or not found.findings:
            reordered, rounded = order_findings(runner, first, checker, options.orders)
            found = replace(found, warnings=(*found.warnings, *rounded))
            if reordered:
                found = replace(found, findings=reordered, is_recordable=False)
    except Problem as problem:
        found = _CaseFindings(list(problem.findings), isinstance(problem, Fault) and problem.fatal)
    warnings = (*found.warnings, *(() if found.findings or plan.verdict.fault else checker.warnings))
    result = conclude(plan, found.findings, found.printed, time.perf_counter() - started, warnings)
    if checker.notes:
        result = replace(result, notes=(*result.notes, *checker.notes))
    if checker.table_writer:
        result = replace(result, tables=tuple(checker.table_writer.tables))
    recording = checker.golden_checker.close(keep=found.is_recordable) if checker.golden_checker else None
    return CaseOutcome(result, found.fatal, recording, tuple(checker.saver.files) if checker.saver else ())


def _first_checker(
    runner: PlanRunner, options: CaseOptions, checker_type: Callable[[bool], Checker]
) -> Checker:
    has_outputs = any(item.initial is None for item in runner.plan.dataset.items.values())
    checker = checker_type(has_outputs and "uninitialized" not in runner.plan.allow)
    if checker.FINDS_WEAK_CHECKS:
        checker.weak_check_finder = WeakCheckFinder(runner.plan)
    if runner.plan.verdict.goldens:
        from specrun.checks.goldens.golden_checker import GoldenChecker

        checker.golden_checker = GoldenChecker(
            runner.plan, runner.contents, runner.device.target, options.stage
        )
    if options.tables:
        from specrun.checks.diagnostics.tables import TableWriter

        checker.table_writer = TableWriter(options.tables, runner.contents)
    if options.save:
        from specrun.checks.outputs.saving import Saver

        checker.saver = Saver(options.save, runner.plan)
    return checker


def _rerun(runner: PlanRunner, checker: Checker, first: RunRecord) -> _CaseFindings:
    cause = (
        None if first.is_fatal or not first.uninitialized_loads else find_uninitialized_read(runner, first)
    )
    findings = [*([cause] if cause else []), *first.faults, *first.findings]
    results = list(checker.results.values())
    is_recordable = not findings and any(result.is_recordable for result in results)
    is_recordable &= all(result.is_recordable or not result.findings for result in results)
    has_nans = any(has_nan_in_output(each, runner.plan) for result in results for each in result.findings)
    if first.faults or not (is_recordable or has_nans or any(result.poisoned for result in results)):
        # Without a second run, a check that read poison is left out: its values may never have been written.
        findings += [finding for result in results if not result.poisoned for finding in result.findings]
        return _CaseFindings(findings, first.is_fatal, first.printed, first.warnings)

    if checker.golden_checker:
        checker.golden_checker.begin_second_run()
    second_checker = checker.for_rerun(first=checker.results)
    second = runner.run(SessionSettings(second_poison=True), second_checker, first.ended_after)
    new_findings = _second_run_findings(first, second)
    for key, result in checker.results.items():
        again = second_checker.results.get(key)
        kept, new = _after_both_runs(result, again or CheckResult())
        findings += [with_nan_cause(each, again.findings, runner.plan) for each in kept] if again else kept
        new_findings += new
    is_recordable &= not new_findings
    if not is_recordable and any(finding.kind == "nondeterministic" for finding in new_findings):
        findings = [finding for finding in findings if finding.kind != "golden_missing"]
    return _CaseFindings(
        [*new_findings, *findings], second.is_fatal, first.printed, first.warnings, is_recordable
    )


def _second_run_findings(first: RunRecord, second: RunRecord) -> list[Finding]:
    return [
        _only_the_second_time(finding)
        for finding in (*second.faults, *([] if first.findings else second.findings))
    ]


def _after_both_runs(first: CheckResult, second: CheckResult) -> tuple[list[Finding], list[Finding]]:
    """For one check, the findings of the first run that remain valid, and those that the second run adds."""
    if second.has_unwritten:
        return [], second.findings
    if first.findings and not first.is_recordable:
        return first.findings, []
    return first.findings, [_only_the_second_time(finding) for finding in second.findings]


def _only_the_second_time(finding: Finding) -> Finding:
    if finding.kind in ("nondeterministic", "spec", "limit"):
        return finding
    return replace(finding, detail=f"{finding.detail}\n{_ONLY_THE_SECOND_TIME}".lstrip())
