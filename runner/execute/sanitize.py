"""Run a case under each of compute-sanitizer's tools in turn, since one process takes only one tool."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from specrun.checks.verdict import conclude
from specrun.devices.protocol import DeviceMissing
from specrun.execute.jobs import Job
from specrun.execute.loop import Options, Outcome, run_case
from specrun.execute.pool import Pool
from specrun.plan.expected import Verdict
from specrun.results import FAULT_KINDS

_ENDS_THE_CASE = {*FAULT_KINDS, "crash", "unsupported", "limit"}


def submit_to_each(pools: Sequence[Pool], job: Job) -> Future[Outcome]:
    """The first tool to see a fault has the last word. Only the run under the last tool judges the data."""
    final: Future[Outcome] = Future()
    launches_only = Job(replace(job.plan, steps=job.plan.launches, verdict=Verdict()), run_case, Options())

    def start(index: int) -> None:
        last = index == len(pools) - 1
        pools[index].submit(job if last else launches_only).add_done_callback(partial(ended, index, last))

    def ended(index: int, last: bool, future: Future[Outcome]) -> None:
        try:
            result = future.result().result
            faults = [finding for finding in result.findings if finding.kind in _ENDS_THE_CASE]
            if last:
                final.set_result(future.result())
            elif faults:
                final.set_result(Outcome(conclude(job.plan, faults, result.printed, result.seconds)))
            else:
                start(index + 1)
        except DeviceMissing as missing:
            final.set_exception(missing)

    start(0)
    return final
