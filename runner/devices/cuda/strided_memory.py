"""A buffer in GPU memory that has strides, an offset or 4-bit values. Its gaps are guard zones too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Reference
from specrun.data.contents import Contents
from specrun.data.layouts import Runs
from specrun.devices.cuda.guard_zones import GUARD_BYTES, pattern, writes_outside
from specrun.devices.cuda.memory import GpuBuffer, download, upload
from specrun.plan.model import Launch
from specrun.results import Finding

# A wider gap is guarded only at its two ends, so that huge strides cost no time.
_WIDEST_GUARDED_GAP = 1 << 20


class StridedGpuBuffer(GpuBuffer):
    """A buffer with a layout. It is assembled and checked on the host, whatever its size."""

    def __init__(self, buffer: Buffer, memory: Any, guard: int, number: int) -> None:
        super().__init__(buffer, memory, guard)
        assert buffer.layout
        self.layout, self.total = buffer.layout, buffer.span + 2 * guard
        self.ranges = [
            (max(guard + start - GUARD_BYTES, 0) & ~7, min(guard + stop + GUARD_BYTES, self.total))
            for start, stop in _used_ranges(self.layout.runs)
        ]
        self.pattern = pattern(buffer.type, 2 * number)
        self.changed = np.empty(0, np.int64)

    def _guard_bytes(self, start: int, stop: int) -> NDArray[np.uint8]:
        return np.resize(np.roll(self.pattern, -start), stop - start)

    def _image(self, source: Callable[[int, int], NDArray[np.uint8]]) -> NDArray[np.uint8]:
        """The whole allocation on the host. The pages of wide gaps stay untouched, and take no memory."""
        image = np.zeros(self.total, np.uint8)
        for start, stop in self.ranges:
            image[start:stop] = source(start, stop)
        return image

    def fill(self, contents: Contents, second_poison: bool, resolve: Callable[[Reference], bytes]) -> None:
        image = self._image(self._guard_bytes)
        self.layout.write(image[self.guard :], self.initial_bytes(contents, second_poison))
        for start, stop in self.ranges:
            upload(self.memory.ptr + start, image[start:stop])

    def read(self) -> NDArray[np.uint8]:
        if self.host_copy is None:
            image = self._image(lambda start, stop: download(self.memory.ptr + start, stop - start))
            self.host_copy = self.layout.read(image[self.guard :])
            for start, stop in self.ranges:
                image[start:stop] ^= self._guard_bytes(start, stop)
            self.layout.elements_in(image[self.guard :])[...] = 0
            found = [np.flatnonzero(image[start:stop]) + start for start, stop in self.ranges]
            self.changed = np.concatenate(found) - self.guard
        return self.host_copy

    def damage(self, launch: Launch | None) -> Finding | None:
        self.read()
        return writes_outside(self.buffer, self.layout, self.changed, launch) if self.changed.size else None


def _used_ranges(runs: Runs) -> list[tuple[int, int]]:
    """The ranges of bytes that contain all runs, and every gap between them that is not wide."""
    starts, length = [runs.start], runs.length
    for stride, count in runs.axes[::-1]:
        if len(starts) == 1 and stride - length <= _WIDEST_GUARDED_GAP:
            length += (count - 1) * stride
        else:
            starts = [start + index * stride for index in range(count) for start in starts]
    ranges: list[tuple[int, int]] = []
    for start in starts:
        is_near = ranges and start - ranges[-1][1] <= 4 * GUARD_BYTES
        ranges.append((ranges.pop()[0] if is_near else start, start + length))
    return ranges
