"""The parent's side of one worker: send it batches, enforce launch timeouts, and replace it if it dies."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from specrun.devices.protocol import DeviceMissing
from specrun.execute.workers.core_budget import CoreBudget
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.process import DeviceSlot, WorkerProcess, acquire_worker, keep_warm
from specrun.results import Finding
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.plan.model import Launch, Plan

_POLL_SECONDS = 0.02
_MIN_JOB_SECONDS = 0.0008


class Stopped(Exception):
    """Raised by a channel's `poll` callback to stop the channel from waiting."""


class WorkerChannel(Protocol):
    """The link to one worker, local or on a Dask cluster.

    It calls a `poll` callback regularly as it waits.
    """

    def prepare(self) -> object:
        """Wait until a worker has opened the device, or raise `DeviceMissing`."""

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        """Yield the outcomes of a prefix of the jobs. The caller must submit the remaining jobs again."""

    def close(self, keep: bool) -> None:
        """Stop the worker. With `keep`, an idle worker is kept for the next run instead."""


class LocalChannel:
    """A channel to a worker process on this machine. With no budget of `cores`, the worker uses one."""

    def __init__(self, slot: DeviceSlot, poll: Callable[[], None], cores: CoreBudget | None = None) -> None:
        self._slot, self._poll, self._cores = slot, poll, cores or CoreBudget(1)
        self._worker: WorkerProcess | None = None
        self._busy = False

    def prepare(self) -> WorkerProcess:
        try:
            worker = self._worker = self._worker or acquire_worker(self._slot)
        except OSError as error:
            raise DeviceMissing(f"A worker process could not be started: {error.strerror}.") from error
        if not worker.ready:
            handshake = self._await_handshake(worker)
            if isinstance(handshake, str):
                self._stop_worker()
                raise DeviceMissing(handshake)
            worker.ready, worker.gpus = True, handshake
        return worker

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        worker = self.prepare()
        with self._cores.shared_with(worker.cores):
            yield from self._run_in(worker, jobs)

    def _run_in(self, worker: WorkerProcess, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        self._busy = True
        number, started = 0, time.monotonic()
        try:
            worker.connection.send_plans((str(Path.cwd()), jobs))
            while self._busy:
                _let_outcomes_gather(worker, len(jobs) - number)
                if self._await_outcome(worker, number):
                    outcome, self._busy = worker.connection.receive()
                else:
                    outcome = _outcome_of_lost_worker(
                        worker, jobs[number].plan, number, started, timed_out=True
                    )
                if outcome.fatal:
                    self._stop_worker()
                yield outcome
                number, started = number + 1, time.monotonic()
        except (EOFError, ConnectionError):
            outcome = _outcome_of_lost_worker(worker, jobs[number].plan, number, started, timed_out=False)
            self._stop_worker()
            yield outcome

    def close(self, keep: bool) -> None:
        if self._worker and keep and not self._busy:
            keep_warm(self._worker)
            self._worker = None
        self._stop_worker()

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._busy = None, False

    def _await_handshake(self, worker: WorkerProcess) -> tuple[Target, ...] | str:
        try:
            while not worker.connection.wait(_POLL_SECONDS):
                self._poll()
            handshake: tuple[Target, ...] | str = worker.connection.receive()
        except (EOFError, ConnectionError):
            ending = _describe_exit(worker.wait())
            return f"The worker for the {self._slot.kind} device {ending} while starting. {worker.log_tail()}"
        return handshake

    def _await_outcome(self, worker: WorkerProcess, number: int) -> bool:
        """Wait for a job's outcome. Returns False if a launch timed out, and the worker was killed."""
        while not worker.connection.wait(_POLL_SECONDS):
            if worker.deadline.is_overdue(number):
                worker.kill()
                return False
            self._poll()
        return True


def _let_outcomes_gather(worker: WorkerProcess, jobs_left: int) -> None:
    """Sleep briefly during a long batch. Waking for each outcome would take the GIL from the planner."""
    if jobs_left > 2 and not worker.connection.has_message:
        time.sleep(min(jobs_left * _MIN_JOB_SECONDS, _POLL_SECONDS))


def _outcome_of_lost_worker(
    worker: WorkerProcess, plan: Plan, number: int, started: float, *, timed_out: bool
) -> CaseOutcome:
    """The outcome of a job whose worker died or was killed. Its deadline still names the last launch."""
    from specrun.checks.verdict import conclude
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.plan.model import Launch

    seconds = time.monotonic() - started
    index = worker.deadline.step(number)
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
        f"the process that ran this case {_describe_exit(status)}{during}",
        launch.position if launch else plan.position,
        worker.log_tail(),
        "The system does that when memory runs out: try smaller data, or -j 1." if killed else "",
        launch=launch.label if launch else None,
    )


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
