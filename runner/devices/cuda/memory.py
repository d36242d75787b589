"""A buffer in GPU memory: allocating it, filling it, and reading it back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Reference
from specrun.data.contents import Contents
from specrun.data.poison import poison
from specrun.devices.cuda.compare import GpuBytes
from specrun.devices.cuda.generate import generate, repeat
from specrun.devices.cuda.guard_zones import GUARD_BYTES, pattern, stray_writes
from specrun.dtypes import QUANTIZED, leaves
from specrun.plan.model import Launch
from specrun.results import Finding
from specrun.values import bytes_of

# A buffer up to this size is copied whole, with its guard zones, and is checked on the host.
SMALL_BYTES = 4 << 20

_runtime = cupy.cuda.runtime


def upload(address: int, data: NDArray[np.uint8]) -> None:
    _runtime.memcpy(address, data.ctypes.data, data.size, _runtime.memcpyHostToDevice)


def download(address: int, size: int) -> NDArray[np.uint8]:
    data = np.empty(size, np.uint8)
    _runtime.memcpy(data.ctypes.data, address, size, _runtime.memcpyDeviceToHost)
    return data


def poisoned(item_bytes: bytes, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(item_bytes * (size // len(item_bytes)), np.uint8)


class GpuBuffer(ABC):
    """A buffer in `memory`, between two guard zones of `guard` bytes each. A module's variable has none."""

    def __init__(self, buffer: Buffer, memory: Any, guard: int) -> None:
        self.buffer, self.memory, self.guard = buffer, memory, guard
        self.size = buffer.nbytes
        self.address: int = memory.ptr + guard
        self.host_copy: NDArray[np.uint8] | None = None

    def initial_bytes(self, contents: Contents, second_poison: bool) -> NDArray[np.uint8]:
        if self.buffer.initial is None:
            return poisoned(poison(self.buffer.type, second_poison), self.size)
        return bytes_of(contents.initial(self.buffer.name).array)

    @abstractmethod
    def fill(self, contents: Contents, second_poison: bool, resolve: Callable[[Reference], bytes]) -> None:
        """Write the initial contents and the guard zones."""

    @abstractmethod
    def read(self) -> NDArray[np.uint8] | GpuBytes:
        """The contents, in their logical form."""

    @abstractmethod
    def damage(self, launch: Launch | None) -> Finding | None:
        """The finding for an overwritten guard zone, if there is one."""


class DenseGpuBuffer(GpuBuffer):
    """A buffer whose elements follow one another from the start of its memory."""

    def __init__(self, buffer: Buffer, memory: Any, guard: int, number: int) -> None:
        super().__init__(buffer, memory, guard)
        self.zones = [pattern(buffer.type, 2 * number + side)[:guard] for side in (0, 1)]
        self.patches: list[tuple[int, bytes, bytes]] = []

    @property
    def is_small(self) -> bool:
        """Whether it is filled and checked on the host. The kernels for that know no quantized type."""
        is_quantized = any(scalar.name in QUANTIZED for _, scalar in leaves(self.buffer.type))
        return self.size <= SMALL_BYTES or bool(self.buffer.relocations) or is_quantized

    def fill(self, contents: Contents, second_poison: bool, resolve: Callable[[Reference], bytes]) -> None:
        buffer = self.buffer
        if not self.is_small:
            self._fill_large(contents, second_poison)
            return
        image = np.concatenate([self.zones[0], self.initial_bytes(contents, second_poison), self.zones[1]])
        for relocation in buffer.relocations:
            start = self.guard + relocation.offset
            value = resolve(relocation.target)
            self.patches.append((start, value, image[start : start + len(value)].tobytes()))
            image.data[start : start + len(value)] = value
        upload(self.memory.ptr, image)

    def _fill_large(self, contents: Contents, second_poison: bool) -> None:
        upload(self.memory.ptr, self.zones[0])
        upload(self.address + self.size, self.zones[1])
        if self.buffer.initial is None:
            repeat(poison(self.buffer.type, second_poison), self._on_device())
        elif not generate(self.buffer.initial, self._on_device()):
            upload(self.address, bytes_of(contents.initial(self.buffer.name).array))

    def _on_device(self) -> Any:
        return cupy.ndarray(self.size, np.uint8, self.memory + self.guard)

    def _on_host(self) -> NDArray[np.uint8]:
        if self.host_copy is None:
            self.host_copy = download(self.memory.ptr, self.size + 2 * self.guard)
            for start, value, original in self.patches:
                if self.host_copy[start : start + len(value)].tobytes() == value:
                    self.host_copy.data[start : start + len(value)] = original
        return self.host_copy

    def read(self) -> NDArray[np.uint8] | GpuBytes:
        if self.is_small:
            return self._on_host()[self.guard : self.guard + self.size]
        return GpuBytes(self._on_device())

    def damage(self, launch: Launch | None) -> Finding | None:
        if not self.guard:
            return None
        if self.is_small:
            before, after = self._on_host()[:GUARD_BYTES], self._on_host()[-GUARD_BYTES:]
        else:
            before = download(self.memory.ptr, GUARD_BYTES)
            after = download(self.address + self.size, GUARD_BYTES)
        if before.tobytes() == self.zones[0].tobytes() and after.tobytes() == self.zones[1].tobytes():
            return None
        return stray_writes(self.buffer, before != self.zones[0], after != self.zones[1], launch)
