"""A Dask cluster as a backend."""

from __future__ import annotations

import math
from concurrent.futures import Future
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.execute.jobs import Job
from specrun.execute.pool import Pool
from specrun.execute.settings import Settings
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.execute.cluster.roster import Roster
    from specrun.execute.loop import Outcome


class Cluster:
    """One lane for each Dask worker with a fitting device."""

    def __init__(self, address: str, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._roster: Roster | None = None
        self._pool: Pool | None = None

    @cached_property
    def target(self) -> Target:
        if not find_spec("distributed"):
            raise DeviceMissing("--scheduler needs Dask. Install it with: pip install 'specrun[dask]'")
        from specrun.execute.cluster.remote_lane import RemoteLane
        from specrun.execute.cluster.roster import Roster

        asked = self._settings
        roster = self._roster = Roster(self._address, asked)
        remote = Settings(
            device=asked.device, jobs=1, sanitize=asked.sanitize, allow_python=asked.allow_python
        )
        lanes = [partial(RemoteLane, roster, remote)] * max(1, len(roster.unclaimed()))
        self._pool = Pool(lanes[: asked.jobs], eager=True, budget=math.inf, keep_warm=False)
        return roster.target

    def expect(self, cases: int) -> None:
        """A cluster's workers are there already."""

    def submit(self, job: Job) -> Future[Outcome]:
        assert self._pool, "a plan is made for the target, so that was asked for first"
        return self._pool.submit(job)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        if self._roster:
            self._roster.client.close()
