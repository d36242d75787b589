"""Run a case under each of compute-sanitizer's tools in turn, since one process takes only one tool."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from concurrent.futures import Future
from dataclasses import replace

from specrun.checks.verdict import conclude
from specrun.devices.protocol import DeviceMissing
from specrun.execute.case.run_case import CaseOptions, CaseOutcome, run_case
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.pool import WorkerPool
from specrun.plan.expected import FinalChecks
from specrun.results import FAULT_KINDS

_FINAL_KINDS = {*FAULT_KINDS, "crash", "unsupported", "limit"}


def submit_to_each(pools: Sequence[WorkerPool], job: Job) -> Future[CaseOutcome]:
    """Run a job under each tool until one reports a fault. Only the last tool's run checks the outputs."""
    final: Future[CaseOutcome] = Future()
    steps = _steps(pools, job)

    def advance(ended: Future[CaseOutcome] | None) -> None:
        try:
            (steps.send(ended.result()) if ended else next(steps)).add_done_callback(advance)
        except StopIteration as stop:
            final.set_result(stop.value)
        except DeviceMissing as missing:
            final.set_exception(missing)

    advance(None)
    return final


def _steps(pools: Sequence[WorkerPool], job: Job) -> Generator[Future[CaseOutcome], CaseOutcome, CaseOutcome]:
    """A coroutine that yields the future of each run, and is sent that run's outcome."""
    launches_only = Job(
        replace(job.plan, steps=job.plan.launches, verdict=FinalChecks()), run_case, CaseOptions()
    )
    *earlier, last = pools
    for pool in earlier:
        result = (yield pool.submit(launches_only)).result
        faults = [finding for finding in result.findings if finding.kind in _FINAL_KINDS]
        if faults:
            return CaseOutcome(conclude(job.plan, faults, result.printed, result.seconds, result.warnings))
    return (yield last.submit(job))
