"""What runs on a Dask worker. Dask cannot stop a task, so cases run in specrun's own process beneath it."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Hashable, Mapping
from concurrent.futures import wait
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp

from distributed import get_worker

from specrun.devices.protocol import DeviceMissing
from specrun.execute.dask.serialization import mirrored, pack_outcomes, unpack_jobs
from specrun.execute.settings import RunSettings
from specrun.execute.workers.local_backend import LocalBackend, find_devices
from specrun.kernels.module import Module
from specrun.target import Target

# After this long a worker hands back the rest of its batch, which also bounds the work lost if it dies.
_BATCH_SECONDS = 1.0
# A run that has been silent for so long has lost its client.
_ABANDONED_SECONDS = 24 * 3600


@dataclass
class _Station:
    """What one run keeps on this worker."""

    machine: LocalBackend
    root: Path
    modules: dict[Hashable, Module] = field(default_factory=dict)
    closed: threading.Event = field(default_factory=threading.Event)
    last_used: float = field(default_factory=time.monotonic)


_stations: dict[str, _Station] = {}


def describe(device: str, sanitize: bool, client_version: str) -> Target | str:
    """This worker's device, or why it has none that fits."""
    if version("specrun") != client_version:
        return f"It has specrun {version('specrun')}, and this machine has {client_version}."
    try:
        return find_devices(device, sanitize).target
    except DeviceMissing as missing:
        return str(missing)


def open_remote_worker(name: str, settings: RunSettings) -> None:
    for other, station in list(_stations.items()):
        if time.monotonic() - station.last_used > _ABANDONED_SECONDS:
            close_remote_worker(other)
    root = Path(mkdtemp(prefix="specrun-", dir=get_worker().local_directory))
    _stations[name] = _Station(LocalBackend(settings), root.resolve())


def store(name: str, path: str, offset: int, content: bytes) -> None:
    file = mirrored(_stations[name].root, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("r+b" if offset else "wb") as stream:
        stream.seek(offset)
        stream.write(content)


def run_batch(name: str, packed: bytes, new_modules: Mapping[Hashable, Module]) -> bytes | DeviceMissing:
    station = _stations[name]
    station.modules.update(new_modules)
    station.last_used = time.monotonic()
    outcomes = []
    try:
        for job in unpack_jobs(packed, station.root, station.modules):
            if job.options.stage:
                job.options.stage.mkdir(parents=True, exist_ok=True)
            future = station.machine.submit(job)
            while not wait([future], 0.1).done:
                if station.closed.is_set():
                    return DeviceMissing("The run was stopped.")
            outcomes.append(future.result())
            if time.monotonic() - station.last_used > _BATCH_SECONDS:
                break
    except DeviceMissing as missing:
        return missing
    return pack_outcomes(outcomes, station.root)


def close_remote_worker(name: str) -> None:
    if station := _stations.pop(name, None):
        station.closed.set()
        station.machine.close()
        shutil.rmtree(station.root, ignore_errors=True)
