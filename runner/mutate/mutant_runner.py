"""Try bugs on the cases that reach them, on workers, and keep what is learned of each."""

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
from specrun.mutate.bugs import Bug
from specrun.mutate.edits import Edits, modules_of, with_launches
from specrun.mutate.operations import Span
from specrun.mutate.worker_tasks import CaseCoverage
from specrun.plan.model import Plan

Task = Callable[[Device, Plan, Edits, OnLaunch], CaseOutcome]
Fate = Literal["survived", "unreached", "caught", "unrunnable", "equivalent"]

# A mutant that is still running after so long is taken to be in a loop without end.
_LEAST_SECONDS = 0.25
_TIMES_THE_CLEAN_RUN = 10
# Few enough that a worker still holds a mutant's machine code when its next case comes.
_MOST_AT_ONCE = 96
_NOT_THE_KERNELS_FAULT = ("compile", "unsupported", "limit", "crash")


@dataclass(frozen=True)
class CoveringCase:
    """A passing case, with its launches' timeouts cut down. `executed` is sorted, by module key."""

    plan: Plan
    executed: Mapping[str, list[Span]]
    seconds: float

    @classmethod
    def of(cls, plan: Plan, survey: CaseCoverage) -> CoveringCase:
        bound = _LEAST_SECONDS + _TIMES_THE_CLEAN_RUN * survey.longest_launch
        plan = with_launches(plan, lambda launch: replace(launch, timeout=min(launch.timeout, bound)))
        return cls(
            plan, {key: sorted(spans) for key, spans in survey.executed.items()}, survey.longest_launch
        )

    def reaches(self, places: Iterable[tuple[str, int]]) -> bool:
        for key, offset in places:
            spans = self.executed.get(key, [])
            after = bisect_right(spans, offset, key=lambda span: span[0])
            if after and offset < spans[after - 1][1]:
                return True
        return False


@dataclass
class Mutant:
    """`witnesses` are the cases that execute the bug, the quickest first."""

    bug: Bug
    witnesses: Sequence[CoveringCase]
    fate: Fate = field(init=False)
    advice: str = ""

    def __post_init__(self) -> None:
        self.fate = "survived" if self.witnesses else "unreached"

    def judge(self, outcome: CaseOutcome) -> bool:
        """Take in one case's outcome, and say whether that settles it."""
        findings = outcome.result.findings
        if any(finding.kind in _NOT_THE_KERNELS_FAULT for finding in findings):
            self.fate = "unrunnable"
        elif outcome.result.status in ("failed", "error"):
            self.fate = "caught"
        return self.fate == "caught"


def job_for(plan: Plan, task: Task, edits: Edits) -> Job:
    return Job(plan, task, {key: edits[key] for key in modules_of(plan) if key in edits})


def case_by_case(
    backend: Backend, mutants: Iterable[Mutant], task: Task, settles: Callable[[Mutant, CaseOutcome], bool]
) -> Iterator[Mutant]:
    """Run a task on each mutant's cases until one settles it, many mutants at once. Gives each as it ends."""
    waiting = deque(mutants)
    ended: SimpleQueue[tuple[Mutant, int, Future[CaseOutcome]]] = SimpleQueue()
    running = 0

    def start(mutant: Mutant, turn: int) -> None:
        future = backend.submit(job_for(mutant.witnesses[turn].plan, task, mutant.bug.edits))
        future.add_done_callback(lambda done: ended.put((mutant, turn, done)))

    while waiting or running:
        while waiting and running < _MOST_AT_ONCE:
            start(waiting.popleft(), 0)
            running += 1
        mutant, turn, future = ended.get()
        if settles(mutant, future.result()) or turn + 1 == len(mutant.witnesses):
            running -= 1
            yield mutant
        else:
            start(mutant, turn + 1)
