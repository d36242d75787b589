"""The parent's hold on a worker process, and the healthy workers that are kept warm between runs."""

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
from specrun.execute.workers.ipc import Connection, LaunchDeadline
from specrun.target import Target

# A worker started under other values of these variables would behave otherwise, so it is not reused.
_VARIABLES_THAT_MATTER = ("SPECRUN_", "CUDA_", "CUPY_", "NVIDIA_", "LD_", "PYTHON", "XDG_", "HOME", "TMPDIR")
# A worker keeps what it has loaded until it ends.
_MAX_MODULES_KEPT = 500


@dataclass(frozen=True)
class DeviceSlot:
    """The device that a worker runs on. `tool` is the one of compute-sanitizer's that watches it."""

    kind: Literal["cpu", "cuda"]
    ordinal: int = 0
    tool: str | None = None


class WorkerProcess:
    """One process, used by one thread at a time. Its standard output and error go to a file in memory."""

    def __init__(self, seat: DeviceSlot) -> None:
        self.seat = seat
        self.ready = False
        self.gpus: tuple[Target, ...] = ()
        self.environment = _environment()
        self._cleanup = ExitStack()
        prefix, variables = self._sanitizer(seat.tool) if seat.tool else ([], {})
        self._log = os.memfd_create("log")
        ours, theirs = (end.detach() for end in socket.socketpair())
        memory = os.memfd_create("clock")
        lifeline, self._lifeline = os.pipe()
        self.channel, self.clock = Connection(ours), LaunchDeadline(memory)
        inherited = (theirs, memory, lifeline)
        arguments = map(str, (seat.kind, seat.ordinal, int(bool(seat.tool)), *inherited))
        # -P keeps the user's folder off the import path. A session of its own keeps Ctrl-C for the parent.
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

    def answers(self) -> bool:
        """Whether an idle worker is still there, so that its death is not laid to the next case."""
        if not self.ready:
            return self._process.poll() is None
        try:
            self.channel.send(None)
            return self.channel.receive() is None
        except (EOFError, ConnectionError):
            return False

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> int:
        """The exit status of a worker that was killed or has hung up: negative for a signal."""
        try:
            return self._process.wait(2)
        except subprocess.TimeoutExpired:
            self.kill()
            return self._process.wait()

    def last_words(self) -> str:
        start = max(0, os.fstat(self._log).st_size - 4000)
        text = os.pread(self._log, 4000, start).decode(errors="replace").strip()
        return text if os.environ.get("SPECRUN_DEBUG") else text.rpartition("\n")[2]

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self.let_go()
        self._cleanup.close()

    def retire(self) -> None:
        """As `close`, for an idle worker: nothing need wait while the driver takes down its context."""
        if self.seat.kind == "cpu" or self.seat.tool:
            self.close()
        else:
            self.kill()
            threading.Thread(target=self.close, daemon=True).start()

    def let_go(self) -> None:
        self.channel.close()
        self.clock.close()
        os.close(self._log)
        os.close(self._lifeline)

    def _sanitizer(self, tool: str) -> tuple[list[str], dict[str, str]]:
        from tempfile import TemporaryDirectory

        from specrun.devices.cuda.sanitizer import wrap

        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="specrun-"))
        return wrap(tool, Path(folder, f"{tool}.log"))


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith(_VARIABLES_THAT_MATTER)}


_warm: dict[DeviceSlot, WorkerProcess] = {}
_warm_lock = threading.Lock()


def lease(seat: DeviceSlot) -> WorkerProcess:
    with _warm_lock:
        worker = _warm.pop(seat, None)
    if worker and worker.environment == _environment() and worker.answers():
        return worker
    if worker:
        worker.close()
    return WorkerProcess(seat)


def keep_warm(worker: WorkerProcess) -> None:
    """Keep an idle worker for the next run, if its seat has none yet."""
    with _warm_lock:
        light = len(worker.channel.modules_sent) < _MAX_MODULES_KEPT
        kept = light and _warm.setdefault(worker.seat, worker) is worker
    if not kept:
        worker.retire()


def warm_up(device: str) -> None:
    """Start the worker that a run on this device will want first. If that fails, the run will say why."""
    kind, _, ordinal = device.partition(":")
    with suppress(OSError):
        if kind != "cpu" and has_gpu_hardware():
            keep_warm(lease(DeviceSlot("cuda", int(ordinal or 0))))
        elif kind != "cuda":
            keep_warm(lease(DeviceSlot("cpu")))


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
        _warm.popitem()[1].let_go()


os.register_at_fork(after_in_child=_disown_warm_workers)
