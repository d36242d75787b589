"""Run mutants on the cases that cover them, and track the status of each mutant."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Literal

from specrun.devices.protocol import Device
from specrun.execute.case.plan_runner import OnLaunch
from specrun.execute.case.run_case import CaseOutcome
from specrun.execute.workers.jobs import Backend, Job
from specrun.mutate.catalog import Mutant
from specrun.mutate.operations import Span
from specrun.mutate.worker_tasks import CaseCoverage
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import Edits, modules_of, with_launches

Task = Callable[[Device, Plan, Edits, OnLaunch], CaseOutcome]
MutantStatus = Literal["survived", "unreached", "caught", "unrunnable", "equivalent"]

# A launch that exceeds this time plus a multiple of the unmutated time is assumed to loop forever.
_MIN_TIMEOUT_SECONDS = 0.25
_TIMEOUT_FACTOR = 10
# Few enough that a worker still has a mutant's machine code cached when its next case arrives.
_MAX_IN_FLIGHT = 96
_UNRUNNABLE_KINDS = ("compile", "unsupported", "limit", "crash")


@dataclass(frozen=True)
class CoveringCase:
    """A passing case with shortened timeouts. `executed` has its sorted PTX spans, by module key."""

    plan: Plan
    executed: Mapping[str, list[Span]]
    seconds: float

    @classmethod
    def of(cls, plan: Plan, coverage: CaseCoverage) -> CoveringCase:
        bound = _MIN_TIMEOUT_SECONDS + _TIMEOUT_FACTOR * coverage.longest_launch
        plan = with_launches(plan, lambda launch: replace(launch, timeout=min(launch.timeout, bound)))
        return cls(
            plan, {key: sorted(spans) for key, spans in coverage.executed.items()}, coverage.longest_launch
        )

    def reaches(self, places: Iterable[tuple[str, int]]) -> bool:
        for key, offset in places:
            spans = self.executed.get(key, [])
            after = bisect_right(spans, offset, key=lambda span: span[0])
            if after and offset < spans[after - 1][1]:
                return True
        return False


@dataclass
class MutantState:
    """A mutant, the cases that execute its code (quickest first), and what running them has shown."""

    mutant: Mutant
    covering_cases: Sequence[CoveringCase]
    status: MutantStatus = field(init=False)
    advice: str = ""

    def __post_init__(self) -> None:
        self.status = "survived" if self.covering_cases else "unreached"

    def record(self, outcome: CaseOutcome) -> bool:
        """Update the status from one case's outcome, and return whether the mutant is now caught."""
        findings = outcome.result.findings
        if any(finding.kind in _UNRUNNABLE_KINDS for finding in findings):
            self.status = "unrunnable"
        elif outcome.result.status in ("failed", "error"):
            self.status = "caught"
        return self.status == "caught"


def job_for(plan: Plan, task: Task, edits: Edits) -> Job:
    return Job(plan, task, {key: edits[key] for key in modules_of(plan) if key in edits})


def run_until_decided(
    backend: Backend,
    states: Iterable[MutantState],
    task: Task,
    decides: Callable[[MutantState, CaseOutcome], bool],
) -> Iterator[MutantState]:
    """Run a task on each mutant's cases in order, until `decides` returns True or no case is left.

    Many mutants run at once, and each is yielded when it is finished.
    """
    waiting = deque(states)
    ended: SimpleQueue[tuple[MutantState, int, Future[CaseOutcome]]] = SimpleQueue()
    running = 0

    def start(state: MutantState, index: int) -> None:
        future = backend.submit(job_for(state.covering_cases[index].plan, task, state.mutant.edits))
        future.add_done_callback(lambda done: ended.put((state, index, done)))

    while waiting or running:
        while waiting and running < _MAX_IN_FLIGHT:
            start(waiting.popleft(), 0)
            running += 1
        state, index, future = ended.get()
        if decides(state, future.result()) or index + 1 == len(state.covering_cases):
            running -= 1
            yield state
        else:
            start(state, index + 1)
