"""Run one case to its verdict. This alone decides when a case runs more than once."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.checks.checker import Checker, CheckResult
from specrun.checks.verdict import conclude
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner, RunRecord
from specrun.execute.case.uninitialized import uninitialized
from specrun.plan.model import Plan
from specrun.results import CaseResult, Finding, Problem

if TYPE_CHECKING:
    from specrun.checks.goldens.record import Recording

_ONLY_THE_SECOND_TIME = (
    "This happened only in a second run, in which outputs started with other values: "
    "a kernel reads an output before writing it, or does not do the same every time."
)


@dataclass(frozen=True)
class CaseOptions:
    """New goldens are staged under `stage`, if it is given, and `save` is the folder of `--save`."""

    stage: Path | None = None
    save: Path | None = None


@dataclass(frozen=True)
class CaseOutcome:
    """A `recording` would settle all of the result's findings. After a `fatal` fault the worker must go."""

    result: CaseResult
    fatal: bool = False
    recording: Recording | None = None
    saved: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _Evidence:
    """`is_recordable`: every finding is about a golden that has been staged anew."""

    findings: list[Finding]
    fatal: bool = False
    printed: str = ""
    is_recordable: bool = False


def run_case(device: Device, plan: Plan, options: CaseOptions, on_launch: OnLaunch) -> CaseOutcome:
    started = time.perf_counter()
    bench = PlanRunner(device, plan, Contents(plan.dataset), on_launch)
    judge = _first_judge(bench, options)
    try:
        if judge.saver:
            judge.saver.initial(bench.contents)
        evidence = _gather(bench, judge)
    except Problem as problem:
        evidence = _Evidence(list(problem.findings), isinstance(problem, Fault) and problem.fatal)
    result = conclude(plan, evidence.findings, evidence.printed, time.perf_counter() - started)
    if judge.notes:
        result = replace(result, notes=(*result.notes, *judge.notes))
    recording = judge.keeper.close(keep=evidence.is_recordable) if judge.keeper else None
    return CaseOutcome(result, evidence.fatal, recording, tuple(judge.saver.files) if judge.saver else ())


def _first_judge(bench: PlanRunner, options: CaseOptions) -> Checker:
    has_outputs = any(item.initial is None for item in bench.plan.dataset.items.values())
    judge = Checker(follows_copies=has_outputs and "uninitialized" not in bench.plan.allow)
    if bench.plan.verdict.goldens:
        from specrun.checks.goldens.golden_checker import GoldenChecker

        judge.keeper = GoldenChecker(bench.plan, bench.contents, bench.device.target, options.stage)
    if options.save:
        from specrun.checks.outputs.saving import Saver

        judge.saver = Saver(options.save, bench.plan)
    return judge


def _gather(bench: PlanRunner, judge: Checker) -> _Evidence:
    first = bench.run(SessionSettings(), judge)
    cause = None if first.is_fatal or not first.uninitialized_loads else uninitialized(bench, first)
    findings = [*([cause] if cause else []), *first.faults, *first.findings]
    rulings = list(judge.rulings.values())
    is_recordable = not findings and any(ruling.is_recordable for ruling in rulings)
    is_recordable &= all(ruling.is_recordable or not ruling.findings for ruling in rulings)
    if first.faults or not (is_recordable or any(ruling.suspects for ruling in rulings)):
        # With no second run, findings about values that equal the poison cannot be trusted to be the cause.
        findings += [finding for ruling in rulings if not ruling.suspects for finding in ruling.findings]
        return _Evidence(findings, first.is_fatal, first.printed)

    if judge.keeper:
        judge.keeper.begin_second_run()
    second_judge = Checker(judge.follows_copies, judge.keeper, first=judge.rulings)
    second = bench.run(SessionSettings(second_poison=True), second_judge, first.ended_after)
    news = _news(first, second)
    for key, ruling in judge.rulings.items():
        kept, new = _after_both_runs(ruling, second_judge.rulings.get(key, CheckResult()))
        findings += kept
        news += new
    is_recordable &= not news
    if not is_recordable and any(finding.kind == "nondeterministic" for finding in news):
        findings = [finding for finding in findings if finding.kind != "golden_missing"]
    return _Evidence([*news, *findings], second.is_fatal, first.printed, is_recordable)


def _news(first: RunRecord, second: RunRecord) -> list[Finding]:
    return [
        _only_the_second_time(finding)
        for finding in (*second.faults, *([] if first.findings else second.findings))
    ]


def _after_both_runs(first: CheckResult, second: CheckResult) -> tuple[list[Finding], list[Finding]]:
    """The findings of the first run that stand, and those that the second adds."""
    if second.has_unwritten:
        return [], second.findings
    if first.findings and not first.is_recordable:
        return first.findings, []
    return first.findings, [_only_the_second_time(finding) for finding in second.findings]


def _only_the_second_time(finding: Finding) -> Finding:
    if finding.kind in ("nondeterministic", "spec", "limit"):
        return finding
    return replace(finding, detail=f"{finding.detail}\n{_ONLY_THE_SECOND_TIME}".lstrip())
