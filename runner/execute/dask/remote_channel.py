"""The client's side of one Dask worker: send it files, modules and batches, and replace it if it dies."""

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

_POLL_SECONDS = 0.2
_CHUNK_BYTES = 8 << 20


class _WorkerLost(Exception):
    """The Dask worker died or left the cluster."""

    pass


class RemoteChannel:
    """A channel to one Dask worker. `settings` are for the local backend on that worker's machine."""

    def __init__(
        self, scheduler: SchedulerConnection, settings: RunSettings, poll: Callable[[], None]
    ) -> None:
        self._scheduler, self._settings, self._poll = scheduler, settings, poll
        self._name = uuid.uuid4().hex
        self._worker: str | None = None
        self._sent: set[Hashable] = set()

    def prepare(self) -> None:
        while not self._worker:
            self._worker = self._scheduler.claim(self._poll)
            self._sent.clear()
            with suppress(_WorkerLost):
                self._call(remote_worker.open_remote_worker, self._settings)

    def run(self, jobs: Sequence[Job]) -> Iterator[CaseOutcome]:
        """A batch counts only once its answer arrives, so a worker's death loses or repeats no result."""
        packed = pack_jobs(jobs)
        outputs = {path.resolve() for job in jobs for path in job.options.folders}
        modules = {name: module for name, module in packed.modules.items() if name not in self._sent}
        try:
            for path in packed.paths - outputs - self._sent:
                self._send(path)
            answer = self._call(remote_worker.run_batch, packed.jobs, modules)
        except _WorkerLost:
            return
        if isinstance(answer, DeviceMissing):
            raise answer
        self._sent.update(modules)
        yield from unpack_outcomes(answer)

    def close(self, keep: bool) -> None:
        worker, self._worker = self._worker, None
        with suppress(DeviceMissing, OSError):
            if worker in self._scheduler.present():
                self._scheduler.client.run(
                    remote_worker.close_remote_worker, self._name, workers=[worker], on_error="ignore"
                )

    def _send(self, path: Path) -> None:
        """Upload a file, or the files of a folder. A case's golden folder may not exist yet."""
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
            future = self._scheduler.client.submit(call, workers=[self._worker], pure=False)
            while self._worker in self._scheduler.present():
                with suppress(TimeoutError):
                    return future.result(_POLL_SECONDS)
                self._poll()
        except (KilledWorker, CancelledError):
            pass
        finally:
            if future:
                future.release()
        self._worker = None
        raise _WorkerLost
