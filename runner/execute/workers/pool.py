"""Distribute jobs among workers."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.workers.channel import Stopped, WorkerChannel
from specrun.execute.workers.jobs import Job

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome

_MAX_BATCH = 128
# More workers are started once a backlog has lasted this long, which is about their start-up time.
_BACKLOG_SECONDS = 0.5


# Creates a channel, given its `poll` callback.
ChannelFactory = Callable[[Callable[[], None]], WorkerChannel]


@dataclass(frozen=True)
class _QueuedJob:
    """A job that waits for a worker. `nbytes` is the size of its data."""

    job: Job
    future: Future[CaseOutcome]
    nbytes: int


class WorkerPool:
    """A queue of jobs, served by one thread and one worker for each open channel.

    An `eager` pool opens a new channel for each job until all are open. Otherwise channels are added only
    while there is a backlog. Jobs run at the same time only if their data fit in `budget` bytes together.
    """

    def __init__(
        self, channels: Sequence[ChannelFactory], *, eager: bool, budget: float, keep_warm: bool
    ) -> None:
        self._unopened = deque(channels)
        self._eager, self._budget, self._keep_warm = eager, budget, keep_warm
        self._changed = threading.Condition()
        self._waiting: deque[_QueuedJob] = deque()
        self._threads: list[threading.Thread] = []
        self._channels = 0
        self._bytes_in_use = 0
        self._backlog_since: float | None = None
        self._missing: DeviceMissing | None = None
        self._closed = False

    def open_channels(self, count: int) -> None:
        """Start workers now, without waiting for jobs."""
        with self._changed:
            self._add_channels(count)

    def submit(self, job: Job) -> Future[CaseOutcome]:
        queued = _QueuedJob(job, Future(), sum(item.nbytes for item in job.plan.dataset.items.values()))
        with self._changed:
            if self._missing:
                raise self._missing
            self._waiting.append(queued)
            if self._eager or not self._threads:
                self._add_channels(1)
            self._changed.notify()
        return queued.future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _add_channels(self, count: int) -> None:
        for _ in range(min(count, len(self._unopened))):
            thread = threading.Thread(target=self._serve, args=(self._unopened.popleft(),), daemon=True)
            thread.start()
            self._threads.append(thread)
            self._channels += 1

    def _poll(self) -> None:
        with self._changed:
            if self._closed:
                raise Stopped
            now = time.monotonic()
            if self._backlog_since and self._waiting and now - self._backlog_since > _BACKLOG_SECONDS:
                self._add_channels(min(3 * self._channels, len(self._waiting)))
                self._backlog_since = now

    def _serve(self, open_channel: ChannelFactory) -> None:
        channel = open_channel(self._poll)
        size = 1
        try:
            channel.prepare()
            while True:
                self._await_work()
                channel.prepare()
                if batch := self._take(size):
                    size = min(_MAX_BATCH, 4 * self._run(channel, batch) or 1)
        except Stopped:
            pass
        except DeviceMissing as missing:
            self._lose_channel(missing)
        except Exception as error:
            # If this thread simply ended, the queued jobs would wait forever.
            self._lose_channel(DeviceMissing(f"A worker could not be started: {error}"))
        finally:
            channel.close(self._keep_warm)

    def _await_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._next_fits())
            self._poll()

    def _next_fits(self) -> bool:
        if not self._waiting:
            return False
        return not self._bytes_in_use or self._bytes_in_use + self._waiting[0].nbytes <= self._budget

    def _take(self, size: int) -> list[_QueuedJob]:
        with self._changed:
            size = min(size, -(-len(self._waiting) // self._channels))
            batch: list[_QueuedJob] = []
            while len(batch) < size and self._next_fits():
                batch.append(self._waiting.popleft())
                self._bytes_in_use += batch[-1].nbytes
            if not self._waiting or not self._backlog_since:
                self._backlog_since = time.monotonic()
            return batch

    def _run(self, channel: WorkerChannel, batch: list[_QueuedJob]) -> int:
        """Run a prefix of a batch, queue the rest again, and return how many jobs ran."""
        done = 0
        try:
            for outcome in channel.run([queued.job for queued in batch]):
                batch[done].future.set_result(outcome)
                done += 1
        except (Stopped, DeviceMissing):
            raise
        except Exception as error:
            from specrun.execute.case.run_case import CaseOutcome

            channel.close(keep=False)
            plan = batch[done].job.plan
            result = result_of_exception(error, plan.id, plan.spec, plan.position)
            batch[done].future.set_result(CaseOutcome(result, fatal=True))
            done += 1
        finally:
            with self._changed:
                self._bytes_in_use -= sum(queued.nbytes for queued in batch)
                self._waiting.extendleft(reversed(batch[done:]))
                self._changed.notify_all()
        return done

    def _lose_channel(self, missing: DeviceMissing) -> None:
        """Leave the queue to the other channels. If this was the last one, fail every queued job."""
        with self._changed:
            self._channels -= 1
            if not self._channels:
                self._missing = missing
                while self._waiting:
                    self._waiting.popleft().future.set_exception(missing)
