"""Run a case under each of compute-sanitizer's tools in turn, since one process takes only one tool."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import replace

from specrun.checks.verdict import conclude
from specrun.devices.protocol import DeviceMissing
from specrun.execute.case.run_case import CaseOptions, CaseOutcome, run_case
from specrun.execute.workers.jobs import Job
from specrun.plan.expected import FinalChecks
from specrun.results import FAULT_KINDS, Finding, distinct

_FINAL_KINDS = {*FAULT_KINDS, "crash", "unsupported", "limit", "sanitizer"}

# Queues a job under one tool.
Submit = Callable[[Job], Future[CaseOutcome]]


def submit_to_each(tools: Sequence[Submit], job: Job) -> Future[CaseOutcome]:
    """Run a job under each tool until one reports a fault. Only the last tool's run checks the outputs."""
    final: Future[CaseOutcome] = Future()
    steps = _steps(tools, job)

    def advance(ended: Future[CaseOutcome] | None) -> None:
        try:
            (steps.send(ended.result()) if ended else next(steps)).add_done_callback(advance)
        except StopIteration as stop:
            final.set_result(stop.value)
        except DeviceMissing as missing:
            final.set_exception(missing)

    advance(None)
    return final


def _steps(tools: Sequence[Submit], job: Job) -> Generator[Future[CaseOutcome], CaseOutcome, CaseOutcome]:
    """A coroutine that yields the future of each run, and is sent that run's outcome."""
    launches_only = Job(
        replace(job.plan, steps=job.plan.launches, verdict=FinalChecks()), run_case, CaseOptions()
    )
    *earlier, last = tools
    warnings: tuple[Finding, ...] = ()
    for submit in earlier:
        result = (yield submit(launches_only)).result
        warnings += result.warnings
        if faults := [finding for finding in result.findings if finding.kind in _FINAL_KINDS]:
            return CaseOutcome(conclude(job.plan, faults, result.printed, result.seconds, warnings))
    outcome = yield last(job)
    result = replace(outcome.result, warnings=distinct((*warnings, *outcome.result.warnings)))
    return replace(outcome, result=result)
