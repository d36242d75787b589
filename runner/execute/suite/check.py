"""Implements `specrun check`, which finds spec errors without a GPU and without launching anything."""

from __future__ import annotations

import time
from collections.abc import Sequence

from specrun.checks.preflight import preflight
from specrun.checks.verdict import result_of
from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.settings import RunSettings
from specrun.execute.suite.observer import Observer
from specrun.execute.suite.planning import plan_each, plan_one
from specrun.execute.suite.selection import select_cases
from specrun.execute.suite.warning_filter import WarningFilter
from specrun.results import CaseResult, RunResult
from specrun.spec.case import Case
from specrun.target import Target, cpu_target


def check(paths: Sequence[str], settings: RunSettings, observer: Observer) -> RunResult:
    started = time.monotonic()
    target = cpu_target()
    warning_filter = WarningFilter(settings, target)
    results: list[CaseResult] = []
    try:
        chosen = select_cases(paths, settings.case_filter)
        observer.run_began(target, len(chosen.cases))
        for result in plan_each(chosen.cases, lambda case: _check_case(case, target, settings)):
            results.append(warning_filter.settled(result))
            observer.case_ended(results[-1])
    except KeyboardInterrupt:
        return RunResult(target, tuple(results), time.monotonic() - started, interrupted=True)
    return RunResult(target, tuple(results), time.monotonic() - started, chosen.why_none)


def _check_case(case: Case, target: Target, settings: RunSettings) -> CaseResult:
    started = time.monotonic()
    plan = plan_one(case, target, settings, any_device=True)
    if isinstance(plan, CaseResult):
        return plan
    try:
        warnings = preflight(plan)
    except Exception as error:
        return result_of_exception(error, case.id, case.spec, case.position)
    return result_of(plan, seconds=time.monotonic() - started, warnings=warnings)
