"""Drive one Dask worker: send it each file and module once, then batches, and move on if it dies."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distributed import KilledWorker

from specrun.devices.protocol import DeviceMissing
from specrun.execute.dask import remote_worker
from specrun.execute.dask.scheduler import SchedulerConnection
from specrun.execute.dask.serialization import pack_jobs, unpack_outcomes
from specrun.execute.settings import RunSettings
from specrun.execute.workers.jobs import Job

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome

_TICK_SECONDS = 0.2
_CHUNK_BYTES = 8 << 20


class _WorkerLost(Exception):
    pass


class RemoteChannel:
    """`settings` are those for the worker's own machine."""

    def __init__(self, roster: SchedulerConnection, settings: RunSettings, tick: Callable[[], None]) -> None:
        self._roster, self._settings, self._tick = roster, settings, tick
        self._name = uuid.uuid4().hex
        self._worker: str | None = None
        self._sent: set[Hashable] = set()

    def prepare(self) -> None:
        while not self._worker:
            self._worker = self._roster.claim(self._tick)
            self._sent.clear()
            with suppress(_WorkerLost):
                self._call(remote_worker.open_remote_worker, self._settings)

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        """A batch counts only when its answer is here, so a worker's death loses and repeats no result."""
        parcel = pack_jobs(jobs)
        outputs = {path.resolve() for job in jobs for path in (job.options.stage, job.options.save) if path}
        modules = {name: module for name, module in parcel.modules.items() if name not in self._sent}
        try:
            for path in parcel.paths - outputs - self._sent:
                self._send(path)
            answer = self._call(remote_worker.run_batch, parcel.jobs, modules)
        except _WorkerLost:
            return
        if isinstance(answer, DeviceMissing):
            raise answer
        self._sent.update(modules)
        yield from unpack_outcomes(answer)

    def close(self, keep: bool) -> None:
        worker, self._worker = self._worker, None
        with suppress(DeviceMissing, OSError):
            if worker in self._roster.present():
                self._roster.client.run(
                    remote_worker.close_remote_worker, self._name, workers=[worker], on_error="ignore"
                )

    def _send(self, path: Path) -> None:
        """A case's goldens are a folder, which may not exist yet."""
        for file in filter(Path.is_file, path.iterdir() if path.is_dir() else [path]):
            with file.open("rb") as stream:
                for offset in range(0, file.stat().st_size or 1, _CHUNK_BYTES):
                    self._call(remote_worker.store, str(file), offset, stream.read(_CHUNK_BYTES))
        self._sent.add(path)

    def _call(self, function: Callable[..., object], *arguments: object) -> Any:
        # Wrapped, so that Dask does not look through the arguments for tasks of its own.
        call = partial(function, self._name, *arguments)
        future = None
        try:
            future = self._roster.client.submit(call, workers=[self._worker], pure=False)
            while self._worker in self._roster.present():
                with suppress(TimeoutError):
                    return future.result(_TICK_SECONDS)
                self._tick()
        except (KilledWorker, CancelledError):
            pass
        finally:
            if future:
                future.release()
        self._worker = None
        raise _WorkerLost
