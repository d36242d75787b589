"""The code that runs on a Dask worker. Dask cannot kill a task, so cases run in a child process."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Hashable, Mapping
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from distributed import get_worker

from specrun.devices.protocol import DeviceMissing
from specrun.execute.dask.serialization import mirrored, pack_outcomes, unpack_jobs
from specrun.execute.dask.version import code_version
from specrun.execute.settings import RunSettings
from specrun.execute.workers.local_backend import LocalBackend, find_devices
from specrun.kernels.module import Module
from specrun.target import Target

# After this long a worker hands back the rest of its batch, which also bounds the work lost if it dies.
_BATCH_SECONDS = 1.0
# A run that sends nothing for this long is assumed to have lost its client, and is cleaned up.
_ABANDONED_SECONDS = 24 * 3600


@dataclass
class _RunState:
    """What this Dask worker keeps for one run. `root` is the folder that mirrors the client's files."""

    backend: LocalBackend
    root: Path
    modules: dict[Hashable, Module] = field(default_factory=dict)
    closed: threading.Event = field(default_factory=threading.Event)
    last_used: float = field(default_factory=time.monotonic)


_runs: dict[str, _RunState] = {}


def describe(device: str, sanitize: bool, client_version: str) -> Target | str:
    """This worker's device, or a message that says why it has no suitable one."""
    if code_version() != client_version:
        return f"It has specrun {code_version()}, and this machine has {client_version}."
    try:
        return find_devices(device, sanitize).target
    except DeviceMissing as missing:
        return str(missing)


def open_remote_worker(name: str, settings: RunSettings) -> None:
    for other, state in list(_runs.items()):
        if time.monotonic() - state.last_used > _ABANDONED_SECONDS:
            close_remote_worker(other)
    root = Path(mkdtemp(prefix="specrun-", dir=get_worker().local_directory))
    _runs[name] = _RunState(LocalBackend(settings), root.resolve())


def store(name: str, path: str, offset: int, content: bytes) -> None:
    """Write one piece of a client's file into the mirror."""
    file = mirrored(_runs[name].root, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("r+b" if offset else "wb") as stream:
        stream.seek(offset)
        stream.write(content)


def run_batch(name: str, packed: bytes, new_modules: Mapping[Hashable, Module]) -> bytes | DeviceMissing:
    state = _runs[name]
    state.modules.update(new_modules)
    state.last_used = time.monotonic()
    outcomes = []
    try:
        for job in unpack_jobs(packed, state.root, state.modules):
            if job.options.stage:
                job.options.stage.mkdir(parents=True, exist_ok=True)
            future = state.backend.submit(job)
            while not wait([future], 0.1).done:
                if state.closed.is_set():
                    return DeviceMissing("The run was stopped.")
            outcomes.append(future.result())
            if time.monotonic() - state.last_used > _BATCH_SECONDS:
                break
    except DeviceMissing as missing:
        return missing
    return pack_outcomes(outcomes, state.root)


def close_remote_worker(name: str) -> None:
    if state := _runs.pop(name, None):
        state.closed.set()
        state.backend.close()
        shutil.rmtree(state.root, ignore_errors=True)
