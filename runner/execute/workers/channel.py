"""Drive one worker: send it batches, hold the clock over its launches, and replace it when it is lost."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from specrun.devices.protocol import DeviceMissing
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.process import DeviceSlot, WorkerProcess, keep_warm, lease
from specrun.results import Finding
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.plan.model import Launch, Plan

_TICK_SECONDS = 0.02
_LEAST_JOB_SECONDS = 0.0008


class Stopped(Exception):
    """Raised by a lane's `tick` to end its wait."""


class WorkerChannel(Protocol):
    """The way to one worker, here or on a cluster. It calls a `tick` again and again while it waits."""

    def prepare(self) -> object:
        """Wait until a worker has opened the device, or raise `DeviceMissing`."""

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        """The outcomes of the first few jobs. The rest are still to be run."""

    def close(self, keep: bool) -> None:
        """Let the worker go, or with `keep`, leave it warm if it is idle."""


class LocalChannel:
    """A worker process of this machine."""

    def __init__(self, seat: DeviceSlot, tick: Callable[[], None]) -> None:
        self._seat, self._tick = seat, tick
        self._worker: WorkerProcess | None = None
        self._busy = False

    def prepare(self) -> WorkerProcess:
        try:
            worker = self._worker = self._worker or lease(self._seat)
        except OSError as error:
            raise DeviceMissing(f"A worker process could not be started: {error.strerror}.") from error
        if not worker.ready:
            greeting = self._await_greeting(worker)
            if isinstance(greeting, str):
                self._dismiss()
                raise DeviceMissing(greeting)
            worker.ready, worker.gpus = True, greeting
        return worker

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        worker = self.prepare()
        self._busy = True
        number, started = 0, time.monotonic()
        try:
            worker.channel.send_plans((str(Path.cwd()), jobs))
            while self._busy:
                _let_outcomes_gather(worker, len(jobs) - number)
                if self._await_outcome(worker, number):
                    outcome, self._busy = worker.channel.receive()
                else:
                    outcome = _lost(worker, jobs[number].plan, number, started, timed_out=True)
                if outcome.fatal:
                    self._dismiss()
                yield outcome
                number, started = number + 1, time.monotonic()
        except (EOFError, ConnectionError):
            outcome = _lost(worker, jobs[number].plan, number, started, timed_out=False)
            self._dismiss()
            yield outcome

    def close(self, keep: bool) -> None:
        if self._worker and keep and not self._busy:
            keep_warm(self._worker)
            self._worker = None
        self._dismiss()

    def _dismiss(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._busy = None, False

    def _await_greeting(self, worker: WorkerProcess) -> tuple[Target, ...] | str:
        try:
            while not worker.channel.wait(_TICK_SECONDS):
                self._tick()
            greeting: tuple[Target, ...] | str = worker.channel.receive()
        except (EOFError, ConnectionError):
            ending = _ending(worker.wait())
            return f"The worker for the {self._seat.kind} device {ending} at its start. {worker.last_words()}"
        return greeting

    def _await_outcome(self, worker: WorkerProcess, number: int) -> bool:
        """False if a launch ran past its timeout, and the worker was killed for it."""
        while not worker.channel.wait(_TICK_SECONDS):
            if worker.clock.is_overdue(number):
                worker.kill()
                return False
            self._tick()
        return True


def _let_outcomes_gather(worker: WorkerProcess, jobs_left: int) -> None:
    """Waking for each outcome of a long batch would take the GIL from the planner each time."""
    if jobs_left > 2 and not worker.channel.has_message:
        time.sleep(min(jobs_left * _LEAST_JOB_SECONDS, _TICK_SECONDS))


def _lost(worker: WorkerProcess, plan: Plan, number: int, started: float, *, timed_out: bool) -> CaseOutcome:
    """The outcome of a job whose worker is gone. The clock still shows the launch that it was in."""
    from specrun.checks.verdict import conclude
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.plan.model import Launch

    seconds = time.monotonic() - started
    index = worker.clock.step(number)
    step = None if index is None else plan.steps[index]
    launch = step if isinstance(step, Launch) else None
    finding = _timeout(launch or plan.launches[-1]) if timed_out else _crash(worker, plan, launch)
    return CaseOutcome(conclude(plan, [finding], seconds=seconds), fatal=True)


def _timeout(launch: Launch) -> Finding:
    return Finding(
        "timeout",
        f"`{launch.kernel.name}` was still running at its timeout of {launch.timeout:g} s",
        launch.position,
        mend="Look for a loop that never ends. If the kernel is only slow, give it a longer `timeout`.",
        launch=launch.label,
    )


def _crash(worker: WorkerProcess, plan: Plan, launch: Launch | None) -> Finding:
    status = worker.wait()
    during = f" during `{launch.kernel.name}`" if launch else ""
    killed = status == -signal.SIGKILL
    return Finding(
        "crash",
        f"the process that ran this case {_ending(status)}{during}",
        launch.position if launch else plan.position,
        worker.last_words(),
        "The system does that when memory runs out: try smaller data, or -j 1." if killed else "",
        launch=launch.label if launch else None,
    )


def _ending(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
