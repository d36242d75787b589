"""Share jobs out among worker processes."""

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
# About what a worker takes to start: more of them are no help to a backlog that clears sooner.
_PATIENCE_SECONDS = 0.5


# Makes a lane, given the `tick` that it is to call.
OpenLane = Callable[[Callable[[], None]], WorkerChannel]


@dataclass(frozen=True)
class _Ticket:
    job: Job
    future: Future[CaseOutcome]
    nbytes: int


class WorkerPool:
    """A thread and a worker for each lane in use.

    An `eager` pool opens a new lane for each job that it is given; another, only while a backlog lasts.
    Jobs run side by side only if their data together stay within `budget` bytes.
    """

    def __init__(self, lanes: Sequence[OpenLane], *, eager: bool, budget: float, keep_warm: bool) -> None:
        self._unopened = deque(lanes)
        self._eager, self._budget, self._keep_warm = eager, budget, keep_warm
        self._changed = threading.Condition()
        self._waiting: deque[_Ticket] = deque()
        self._threads: list[threading.Thread] = []
        self._lanes = 0
        self._bytes_in_use = 0
        self._backlog_since: float | None = None
        self._missing: DeviceMissing | None = None
        self._closed = False

    def open_lanes(self, count: int) -> None:
        """Start workers now, without waiting for jobs."""
        with self._changed:
            self._add_lanes(count)

    def submit(self, job: Job) -> Future[CaseOutcome]:
        ticket = _Ticket(job, Future(), sum(item.nbytes for item in job.plan.dataset.items.values()))
        with self._changed:
            if self._missing:
                raise self._missing
            self._waiting.append(ticket)
            if self._eager or not self._threads:
                self._add_lanes(1)
            self._changed.notify()
        return ticket.future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _add_lanes(self, count: int) -> None:
        for _ in range(min(count, len(self._unopened))):
            thread = threading.Thread(target=self._serve, args=(self._unopened.popleft(),), daemon=True)
            thread.start()
            self._threads.append(thread)
            self._lanes += 1

    def _tick(self) -> None:
        with self._changed:
            if self._closed:
                raise Stopped
            now = time.monotonic()
            if self._backlog_since and self._waiting and now - self._backlog_since > _PATIENCE_SECONDS:
                self._add_lanes(min(3 * self._lanes, len(self._waiting)))
                self._backlog_since = now

    def _serve(self, open_lane: OpenLane) -> None:
        lane = open_lane(self._tick)
        size = 1
        try:
            lane.prepare()
            while True:
                self._await_work()
                lane.prepare()
                if batch := self._take(size):
                    size = min(_MAX_BATCH, 4 * self._run(lane, batch) or 1)
        except Stopped:
            pass
        except DeviceMissing as missing:
            self._lose_lane(missing)
        except Exception as error:
            # If the thread just ended, the jobs that wait for it would wait for ever.
            self._lose_lane(DeviceMissing(f"A worker could not be started: {error}"))
        finally:
            lane.close(self._keep_warm)

    def _await_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._next_fits())
            self._tick()

    def _next_fits(self) -> bool:
        if not self._waiting:
            return False
        return not self._bytes_in_use or self._bytes_in_use + self._waiting[0].nbytes <= self._budget

    def _take(self, size: int) -> list[_Ticket]:
        with self._changed:
            size = min(size, -(-len(self._waiting) // self._lanes))
            batch: list[_Ticket] = []
            while len(batch) < size and self._next_fits():
                batch.append(self._waiting.popleft())
                self._bytes_in_use += batch[-1].nbytes
            if not self._waiting or not self._backlog_since:
                self._backlog_since = time.monotonic()
            return batch

    def _run(self, lane: WorkerChannel, batch: list[_Ticket]) -> int:
        """Run the start of a batch, put the rest back, and say how many were run."""
        done = 0
        try:
            for outcome in lane.run([ticket.job for ticket in batch]):
                batch[done].future.set_result(outcome)
                done += 1
        except (Stopped, DeviceMissing):
            raise
        except Exception as error:
            from specrun.execute.case.run_case import CaseOutcome

            lane.close(keep=False)
            plan = batch[done].job.plan
            result = result_of_exception(error, plan.id, plan.spec, plan.position)
            batch[done].future.set_result(CaseOutcome(result, fatal=True))
            done += 1
        finally:
            with self._changed:
                self._bytes_in_use -= sum(ticket.nbytes for ticket in batch)
                self._waiting.extendleft(reversed(batch[done:]))
                self._changed.notify_all()
        return done

    def _lose_lane(self, missing: DeviceMissing) -> None:
        """The other lanes take over, if there are any."""
        with self._changed:
            self._lanes -= 1
            if not self._lanes:
                self._missing = missing
                while self._waiting:
                    self._waiting.popleft().future.set_exception(missing)
