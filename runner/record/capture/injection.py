"""Build `injection.c`, and talk to it: its events, its table of kernels, and calls in a stopped thread."""

from __future__ import annotations

import os
import shlex
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from specrun.results import mistake

_SOURCE = Path(__file__).with_name("injection.c")
_SLOTS = 1 << 18
_SLOT = np.dtype([("key", "<u8"), ("count", "<u8"), ("is_ignored", "<u8")])
_EVENT = struct.Struct("<16s64s7Q")
_ARGUMENTS = 4
_REQUEST = struct.Struct(f"<64s{3 * _ARGUMENTS}Q")
_ANSWER = struct.Struct("<2Q")
_NOT_FOUND = 500  # CUDA_ERROR_NOT_FOUND, for a function that an older driver lacks


def build_library(folder: Path) -> Path:
    """Compile the library. It takes a fraction of a second, so it is not cached."""
    compiler, library = shlex.split(os.environ.get("CC") or "cc"), folder / "injection.so"
    fix = "Install one, as with `apt install gcc`, or name it in the environment variable CC."
    try:
        command = [*compiler, "-O2", "-shared", "-fPIC", "-o", str(library), str(_SOURCE), "-ldl"]
        built = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        title = f"`record` needs a C compiler, and `{compiler[0]}` cannot be run: {error.strerror}"
        raise mistake(title, None, fix, kind="unsupported") from None
    if built.returncode:
        title = f"`record` needs a C compiler, and `{compiler[0]}` could not build its library"
        raise mistake(title, None, fix, detail=built.stderr[-2000:], kind="unsupported")
    return library


def find_cupti() -> str:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        return str(load_nvidia_dynamic_lib("cupti").abs_path)
    except DynamicLibNotFoundError:
        fix = "Install specrun again with pip, which brings it."
        raise mistake("`record` needs NVIDIA's library CUPTI", None, fix, kind="unsupported") from None


class SlotTable:
    """The table that the recorded processes count their launches in. It outlives a process that crashes."""

    def __init__(self, folder: Path) -> None:
        self._slots = np.memmap(folder / "slots", _SLOT, "w+", shape=_SLOTS)
        self.ignore(0)

    def ignore(self, slot: int) -> None:
        """Have the library report no more launches of this kernel or shape."""
        self._slots["is_ignored"][slot] = 1

    def count(self, slot: int) -> int:
        return int(self._slots["count"][slot])


@dataclass(frozen=True)
class DriverEvent:
    """A call of the driver's `function`. `arguments` is the address of CUPTI's struct of its arguments.

    `kernel` and `shape` are slots. `tensor_maps` is the address of the latest maps that were encoded.
    """

    kind: str
    function: str
    process: int
    status: int
    arguments: int
    kernel: int
    shape: int
    tensor_maps: int
    tensor_map_count: int


class DriverCallFailed(Exception):
    """A driver function returned an error in the recorded program."""

    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"`{function}` failed with CUDA error {status}")
        self.status = status


class StoppedThread:
    """A thread of the recorded program that waits inside a driver call, and calls functions on request.

    An argument is a number, `bytes` to pass, or a `bytearray` that the function fills. Every method raises
    ConnectionError if the program has ended.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def next_event(self) -> DriverEvent:
        kind, function, *numbers = _EVENT.unpack(self._receive(bytearray(_EVENT.size)))
        return DriverEvent(kind.rstrip(b"\0").decode(), function.rstrip(b"\0").decode(), *numbers)

    def finish_call(self) -> DriverEvent:
        """Let the thread make its launch, and stop it again when the driver's function returns."""
        self._connection.sendall(bytes(_REQUEST.size))
        return self.next_event()

    def call(self, function: str, *arguments: int | bytes | bytearray) -> int | None:
        """Return the function's result as 64 bits, or None if the program has no such function."""
        numbers = [0] * (3 * _ARGUMENTS)
        for index, argument in enumerate(arguments):
            field = 0 if isinstance(argument, int) else 1 if isinstance(argument, bytes) else 2
            numbers[3 * index + field] = argument if isinstance(argument, int) else len(argument)
        sent = (argument for argument in arguments if isinstance(argument, bytes))
        self._connection.sendall(b"".join((_REQUEST.pack(function.encode(), *numbers), *sent)))
        is_found, result = _ANSWER.unpack(self._receive(bytearray(_ANSWER.size)))
        for argument in arguments:
            if isinstance(argument, bytearray):
                self._receive(argument)
        return result if is_found else None

    def status_of(self, function: str, *arguments: int | bytes | bytearray) -> int:
        result = self.call(function, *arguments)
        return _NOT_FOUND if result is None else result & 0xFFFF_FFFF

    def driver(self, function: str, *arguments: int | bytes | bytearray) -> None:
        if status := self.status_of(function, *arguments):
            raise DriverCallFailed(function, status)

    def query(self, function: str, *arguments: int | bytes) -> int | None:
        """Call a driver function whose first parameter receives a number. None means that it failed."""
        result = bytearray(8)
        return None if self.status_of(function, result, *arguments) else int.from_bytes(result, "little")

    def read(self, address: int, size: int) -> bytes:
        content = bytearray(size)
        self.call("memmove", content, address, size)
        return bytes(content)

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(address, struct.calcsize(f"<{layout}")))

    def string(self, address: int) -> bytes:
        return self.read(address, self.call("strlen", address) or 0)

    def _receive(self, into: bytearray) -> bytearray:
        left = memoryview(into)
        while left:
            if not (count := self._connection.recv_into(left)):
                raise ConnectionResetError
            left = left[count:]
        return into
