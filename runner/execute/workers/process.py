"""Start and stop worker processes, and keep idle ones warm (running) for the next run."""

from __future__ import annotations

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from specrun.devices.cuda.probe import has_gpu_hardware
from specrun.execute.workers.ipc import Connection, CoreShare, LaunchDeadline, share_memory
from specrun.target import Target

# These variables affect a worker, so it is not reused if any of them has changed.
_VARIABLES_THAT_MATTER = ("SPECRUN_", "CUDA_", "CUPY_", "NVIDIA_", "LD_", "PYTHON", "XDG_", "HOME", "TMPDIR")
# A worker never frees the modules that it was sent, so it is not reused after this many.
_MAX_MODULES_KEPT = 500


@dataclass(frozen=True)
class DeviceSlot:
    """The device that a worker runs on, and the compute-sanitizer `tool` that it runs under, if any."""

    kind: Literal["cpu", "cuda"]
    ordinal: int = 0
    tool: str | None = None


class WorkerProcess:
    """A worker process, used by one thread at a time.

    Its standard output and error go to a file in memory.
    """

    def __init__(self, slot: DeviceSlot) -> None:
        self.slot = slot
        self.ready = False
        self.gpus: tuple[Target, ...] = ()
        self.environment = _environment()
        self._cleanup = ExitStack()
        prefix, variables = self._sanitizer(slot.tool) if slot.tool else ([], {})
        self._log = os.memfd_create("log")
        ours, theirs = (end.detach() for end in socket.socketpair())
        memory = os.memfd_create("deadline")
        parent_pipe, self._parent_pipe = os.pipe()
        self.connection, shared = Connection(ours), share_memory(memory)
        # The shared memory is unmapped when these are freed, since a core budget may still set the share.
        self.deadline, self.cores = LaunchDeadline(shared), CoreShare(shared)
        inherited = (theirs, memory, parent_pipe)
        arguments = map(str, (slot.kind, slot.ordinal, int(bool(slot.tool)), *inherited))
        # -P keeps the user's folder off the import path. In a new session, Ctrl-C reaches only the parent.
        self._process = subprocess.Popen(
            [*prefix, sys.executable, "-P", "-m", "specrun.execute.workers.main", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **variables},
            pass_fds=inherited,
            start_new_session=True,
        )
        for descriptor in inherited:
            os.close(descriptor)

    def is_alive(self) -> bool:
        """Ping an idle worker, so that an earlier death is not blamed on the next case."""
        if not self.ready:
            return self._process.poll() is None
        try:
            self.connection.send(None)
            return self.connection.receive() is None
        except (EOFError, ConnectionError):
            return False

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> int:
        """The exit status of a worker that was killed or closed its socket. It is negative for a signal."""
        try:
            return self._process.wait(2)
        except subprocess.TimeoutExpired:
            self.kill()
            return self._process.wait()

    def log_tail(self) -> str:
        """The last line that the worker printed, or more of its output under SPECRUN_DEBUG."""
        start = max(0, os.fstat(self._log).st_size - 4000)
        text = os.pread(self._log, 4000, start).decode(errors="replace").strip()
        return text if os.environ.get("SPECRUN_DEBUG") else text.rpartition("\n")[2]

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self.close_descriptors()
        self._cleanup.close()

    def retire(self) -> None:
        """Like `close`, but without waiting for the driver to destroy an idle GPU worker's context."""
        if self.slot.kind == "cpu" or self.slot.tool:
            self.close()
        else:
            self.kill()
            threading.Thread(target=self.close, daemon=True).start()

    def close_descriptors(self) -> None:
        self.connection.close()
        os.close(self._log)
        os.close(self._parent_pipe)

    def _sanitizer(self, tool: str) -> tuple[list[str], dict[str, str]]:
        from tempfile import TemporaryDirectory

        from specrun.devices.cuda.sanitizer import wrap

        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="specrun-"))
        return wrap(tool, Path(folder, f"{tool}.log"))


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith(_VARIABLES_THAT_MATTER)}


_warm: dict[DeviceSlot, WorkerProcess] = {}
_warm_lock = threading.Lock()


def acquire_worker(slot: DeviceSlot) -> WorkerProcess:
    """Take the slot's warm worker if it is still usable, or else start a new one."""
    with _warm_lock:
        worker = _warm.pop(slot, None)
    if worker and worker.environment == _environment() and worker.is_alive():
        return worker
    if worker:
        worker.close()
    return WorkerProcess(slot)


def keep_warm(worker: WorkerProcess) -> None:
    """Keep an idle worker for the next run, unless its slot already has one."""
    with _warm_lock:
        light = len(worker.connection.modules_sent) < _MAX_MODULES_KEPT
        kept = light and _warm.setdefault(worker.slot, worker) is worker
    if not kept:
        worker.retire()


def warm_up(device: str) -> None:
    """Start the first worker for a device early. Failures are ignored: the run itself reports them."""
    kind, _, ordinal = device.partition(":")
    with suppress(OSError):
        if kind != "cpu" and has_gpu_hardware():
            keep_warm(acquire_worker(DeviceSlot("cuda", int(ordinal or 0))))
        elif kind != "cuda":
            keep_warm(acquire_worker(DeviceSlot("cpu")))


def retire_warm_workers() -> None:
    with _warm_lock:
        while _warm:
            _warm.popitem()[1].retire()


@atexit.register
def end_warm_workers() -> None:
    with _warm_lock:
        while _warm:
            _warm.popitem()[1].close()


def _disown_warm_workers() -> None:
    while _warm:
        _warm.popitem()[1].close_descriptors()


os.register_at_fork(after_in_child=_disown_warm_workers)
