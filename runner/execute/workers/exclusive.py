"""Share a GPU in exclusive-process mode among the sanitizer's tools, each of which needs its own process."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.pool import WorkerPool

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome


@dataclass(frozen=True)
class _WaitingJob:
    """A job for a pool that is not open yet."""

    job: Job
    future: Future[CaseOutcome]


class ExclusivePools:
    """Pools of which only one has workers at a time. They must not keep their workers warm.

    Workers are slow to start, so a pool stays open for as long as it has jobs.
    """

    def __init__(self, openers: Sequence[Callable[[], WorkerPool]]) -> None:
        self._openers = openers
        self._waiting: list[deque[_WaitingJob]] = [deque() for _ in openers]
        self._changed = threading.Condition()
        self._running = 0
        self._closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, number: int, job: Job) -> Future[CaseOutcome]:
        """Queue a job for the pool with this number."""
        waiting = _WaitingJob(job, Future())
        with self._changed:
            self._waiting[number].append(waiting)
            self._changed.notify()
        return waiting.future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        number = 0
        while not self._closed:
            if self._waiting[number] or not any(self._waiting):
                pool = self._openers[number]()
                while waiting := self._next_job(number):
                    self._start(pool, waiting)
                pool.close()
            number = (number + 1) % len(self._openers)

    def _next_job(self, number: int) -> _WaitingJob | None:
        """The next job for the open pool, or None once it should make way for another."""
        own = self._waiting[number]
        with self._changed:
            self._changed.wait_for(lambda: self._closed or own or (not self._running and any(self._waiting)))
            if self._closed or not own:
                return None
            self._running += 1
            return own.popleft()

    def _start(self, pool: WorkerPool, waiting: _WaitingJob) -> None:
        try:
            started = pool.submit(waiting.job)
        except DeviceMissing as missing:
            started = Future()
            started.set_exception(missing)
        started.add_done_callback(partial(self._finish, waiting.future))

    def _finish(self, future: Future[CaseOutcome], ended: Future[CaseOutcome]) -> None:
        if error := ended.exception():
            future.set_exception(error)
        else:
            future.set_result(ended.result())
        with self._changed:
            self._running -= 1
            self._changed.notify()
