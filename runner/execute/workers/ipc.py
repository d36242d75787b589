"""Communication between the parent and a worker: pickles over a socket, and numbers in shared memory."""

from __future__ import annotations

import copyreg
import io
import mmap
import os
import pickle
import select
import struct
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from specrun.kernels.module import Module

_LENGTH = struct.Struct("Q")
_DEADLINE, _CORES = struct.Struct("qqd"), struct.Struct("q")


class Connection:
    """One end of the socket. It reads all available bytes at once, because each read releases the GIL."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._received = bytearray()
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self.modules_sent: set[Hashable] = set()

    def send(self, message: object) -> None:
        self._write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def send_plans(self, message: object) -> None:
        """Like `send`, but a module that was sent before is replaced by its name."""
        from specrun.kernels.module import Module

        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**copyreg.dispatch_table, Module: self._reduce_module}
        pickler.dump(message)
        self._write(stream.getvalue())

    def receive(self) -> Any:
        """Wait for the next message. Raises EOFError if the other end has closed."""
        while not self.wait(None):
            pass
        end = self._end_of_message()
        message = pickle.loads(self._received[_LENGTH.size : end])
        del self._received[:end]
        return message

    @property
    def has_message(self) -> bool:
        return len(self._received) >= self._end_of_message()

    def wait(self, seconds: float | None) -> bool:
        """Wait for a complete message. Returns False if nothing arrives for `seconds`."""
        while not self.has_message:
            if not self._poll.poll(None if seconds is None else seconds * 1000):
                return False
            if not (data := os.read(self._descriptor, 1 << 16)):
                raise EOFError
            self._received += data
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def _end_of_message(self) -> int:
        length: int = _LENGTH.unpack_from(self._received)[0] if len(self._received) >= _LENGTH.size else 0
        return _LENGTH.size + length

    def _write(self, payload: bytes) -> None:
        rest = memoryview(_LENGTH.pack(len(payload)) + payload)
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]

    def _reduce_module(self, module: Module) -> tuple[Any, ...]:
        name = module_name(module)
        if name in self.modules_sent:
            return _cached_module, (name,)
        self.modules_sent.add(name)
        return _cache_module, (name, type(module), vars(module))


def module_name(module: Module) -> Hashable:
    """A module's identity between processes. Modules with one key can differ in kernels and positions."""
    places = tuple(kernel.position for kernel in module.kernels.values())
    return (module.key, tuple(module.kernels), tuple(module.variables), places, module.ptx_origin)


_modules_received: dict[Hashable, Module] = {}


def _cache_module(name: Hashable, build: type[Module], fields: dict[str, Any]) -> Module:
    return _modules_received.setdefault(name, build(**fields))


def _cached_module(name: Hashable) -> Module:
    return _modules_received[name]


def share_memory(descriptor: int) -> mmap.mmap:
    """Map the memory that holds a worker's `LaunchDeadline`, and after that its `CoreShare`."""
    os.ftruncate(descriptor, _DEADLINE.size + _CORES.size)
    return mmap.mmap(descriptor, 0)


class CoreShare:
    """How many cores a worker may use at the moment. The parent sets it, even during a launch."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._memory = memory

    def set(self, cores: int) -> None:
        _CORES.pack_into(self._memory, _DEADLINE.size, cores)

    def get(self) -> int:
        return int(_CORES.unpack_from(self._memory, _DEADLINE.size)[0])


class LaunchDeadline:
    """The launch that a worker is running and its deadline. Shared memory avoids a system call per launch."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._memory = memory

    def start(self, job: int, step: int, timeout: float) -> None:
        _DEADLINE.pack_into(self._memory, 0, job, step, time.monotonic() + timeout)

    def stop(self) -> None:
        _DEADLINE.pack_into(self._memory, 0, 0, 0, 0.0)

    @contextmanager
    def paused(self, at_most: float) -> Iterator[None]:
        """Keep up to so many seconds from counting against the launch."""
        job, step, deadline = _DEADLINE.unpack_from(self._memory)
        started = time.monotonic()
        _DEADLINE.pack_into(self._memory, 0, job, step, deadline and deadline + at_most)
        try:
            yield
        finally:
            _DEADLINE.pack_into(
                self._memory, 0, job, step, deadline and deadline + time.monotonic() - started
            )

    def step(self, job: int) -> int | None:
        """The index of the plan step that this job is launching, or None."""
        running, step, deadline = _DEADLINE.unpack_from(self._memory)
        return step if deadline and running == job else None

    def is_overdue(self, job: int) -> bool:
        running, _, deadline = _DEADLINE.unpack_from(self._memory)
        return bool(running == job and 0 < deadline < time.monotonic())
