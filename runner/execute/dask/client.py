"""A Dask cluster as a backend."""

from __future__ import annotations

import math
from concurrent.futures import Future
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.execute.settings import RunSettings
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.pool import WorkerPool
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.execute.dask.scheduler import SchedulerConnection


class DaskBackend:
    """One lane for each Dask worker with a fitting device."""

    def __init__(self, address: str, settings: RunSettings) -> None:
        self._address, self._settings = address, settings
        self._roster: SchedulerConnection | None = None
        self._pool: WorkerPool | None = None

    @cached_property
    def target(self) -> Target:
        if not find_spec("distributed"):
            raise DeviceMissing("--scheduler needs Dask. Install it with: pip install 'specrun[dask]'")
        from specrun.execute.dask.remote_channel import RemoteChannel
        from specrun.execute.dask.scheduler import SchedulerConnection

        asked = self._settings
        roster = self._roster = SchedulerConnection(self._address, asked)
        remote = RunSettings(
            device=asked.device, jobs=1, sanitize=asked.sanitize, allow_python=asked.allow_python
        )
        lanes = [partial(RemoteChannel, roster, remote)] * max(1, len(roster.unclaimed()))
        self._pool = WorkerPool(lanes[: asked.jobs], eager=True, budget=math.inf, keep_warm=False)
        return roster.target

    def expect(self, cases: int) -> None:
        """A cluster's workers are there already."""

    def submit(self, job: Job) -> Future[CaseOutcome]:
        assert self._pool, "a plan is made for the target, so that was asked for first"
        return self._pool.submit(job)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        if self._roster:
            self._roster.client.close()
