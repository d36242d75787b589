"""The backend that runs jobs on a Dask cluster."""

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
    """Runs jobs on a Dask cluster, with one channel for each Dask worker that has a suitable device."""

    def __init__(self, address: str, settings: RunSettings) -> None:
        self._address, self._settings = address, settings
        self._scheduler: SchedulerConnection | None = None
        self._pool: WorkerPool | None = None

    @cached_property
    def target(self) -> Target:
        if not find_spec("distributed"):
            raise DeviceMissing("--scheduler needs Dask. Install it with: pip install 'specrun[dask]'")
        from specrun.execute.dask.remote_channel import RemoteChannel
        from specrun.execute.dask.scheduler import SchedulerConnection

        asked = self._settings
        scheduler = self._scheduler = SchedulerConnection(self._address, asked)
        remote = RunSettings(
            device=asked.device, jobs=1, sanitize=asked.sanitize, allow_python=asked.allow_python
        )
        channels = [partial(RemoteChannel, scheduler, remote)] * max(1, len(scheduler.unclaimed()))
        self._pool = WorkerPool(channels[: asked.jobs], eager=True, budget=math.inf, keep_warm=False)
        return scheduler.target

    def prepare_for(self, cases: int) -> None:
        """Do nothing, because a Dask cluster's workers are already running."""

    def submit(self, job: Job) -> Future[CaseOutcome]:
        assert self._pool, "reading `target`, which planning does, creates the pool"
        return self._pool.submit(job)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        if self._scheduler:
            self._scheduler.client.close()
