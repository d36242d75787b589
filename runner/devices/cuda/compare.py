"""Screen large buffers on the GPU, so that only the chunks that may be wrong are copied to the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import DeviceArray
from specrun.checks.comparison.rule import ComparisonRule, decimal_slack
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray
from specrun.devices.cuda.builtin_kernels import load_kernels, struct_argument
from specrun.dtypes import Scalar
from specrun.results import mistake
from specrun.target import host_cores

_SOURCE = Path(__file__).with_name("compare.cu")
_KERNELS = ("screen", "find", "gather")
_MAX_AXES, _MAX_COMPONENTS = 8, 64
_BLOCK = 256
_MAX_READERS = 12
# Larger transfers are a little faster, but pinning their memory slows the first comparison.
_PIECE_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class GpuBytes:
    """The bytes of a large buffer, left on the GPU as a flat uint8 CuPy array."""

    array: Any

    def to_host(self) -> NDArray[np.uint8]:
        content: NDArray[np.uint8] = self.array.get()
        return content

    def chunked(self, scalar: Scalar, offset: int, layout: NDArray[Any]) -> GpuChunkedArray:
        return GpuChunkedArray(scalar, self.array, offset, layout)


class GpuChunkedArray(DeviceArray):
    """Values in a CuPy array of bytes, from `offset` on and with the shape and strides of `layout`."""

    def __init__(self, scalar: Scalar, content: Any, offset: int, layout: NDArray[Any]) -> None:
        super().__init__(scalar, layout.shape)
        self._content, self._offset, self._ordinal = content, offset, content.device.id
        self._is_contiguous = layout.flags.c_contiguous
        axes = _merged_axes(layout)
        if len(axes) > _MAX_AXES:
            title = f"a large view with gaps along more than {_MAX_AXES} axes cannot be compared"
            raise mistake(title, None, "Check the whole buffer, or a simpler view.", kind="limit")
        shape, strides = zip(*axes, *[(1, 0)] * (_MAX_AXES - len(axes)), strict=True)
        fields = (content.data.ptr + offset, scalar.size, len(axes), *shape, *strides)
        self.layout = struct_argument(f"<Q{len(fields) - 1}q", *fields)

    def launch(self, kernel: str, threads: int, *arguments: Any, stream: Any = None) -> None:
        values = tuple(np.int64(value) if isinstance(value, int) else value for value in arguments)
        load_kernels(_SOURCE, _KERNELS, self._ordinal)[kernel](
            (-(-threads // _BLOCK),), (_BLOCK,), (self.layout, *values), stream=stream
        )

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        size, count = self.scalar.size, stop - start
        if self._is_contiguous:
            row = self._content[self._offset + start * size :][: count * size]
        else:
            with self._content.device:
                row = cupy.empty(count * size, np.uint8)
                self.launch("gather", count, start, count, row)
        found: NDArray[Any] = row.get().view(self.scalar.storage)
        return found

    def chunks_that_may_contain(self, pattern: bytes) -> list[int]:
        flags, word = _flags(len(self.starts)), pattern[:8]
        bits = np.uint64(int.from_bytes(word, "little"))
        self.launch("find", min(self.size, CHUNK), self.size, bits, len(word), CHUNK, flags)
        return _flagged(self.starts, flags)

    def chunks_that_may_differ(self, expected: ChunkedArray, rule: ComparisonRule) -> Iterator[int]:
        # One chunk goes first. If it needs the default `atol`, the rest are screened with it, and only once.
        for starts in (self.starts[:1], self.starts[1:]):
            doubtful = _screen(self, expected, rule, starts)
            if doubtful and not rule.is_resolved:
                rule.resolved()
                doubtful = _screen(self, expected, rule, doubtful)
            yield from doubtful


def _merged_axes(layout: NDArray[Any]) -> list[tuple[int, int]]:
    """The length and stride of each axis. Axes are merged where possible, since each costs a division."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(layout.shape, layout.strides, strict=True):
        if axes and axes[-1][1] == length * stride:
            axes[-1] = (axes[-1][0] * length, stride)
        elif length > 1:
            axes.append((length, stride))
    return axes or [(1, 0)]


def _screen(
    got: GpuChunkedArray, expected: ChunkedArray, rule: ComparisonRule, starts: Sequence[int]
) -> list[int]:
    """Stream the expected values of these chunks to the GPU, and return the chunks that may differ."""
    if not starts:
        return []
    flags, packed, device = _flags(len(got.starts)), packed_rule(rule), cupy.cuda.Device()
    size, first_flag = got.scalar.size, flags.data.ptr
    pieces = _pieces(starts, got.size, _PIECE_BYTES // size)
    waiting = iter(pieces)
    cupy.cuda.get_current_stream().synchronize()

    def feed(thread: int) -> None:
        """Upload pieces with double buffering: one buffer is filled while the GPU works on the other."""
        device.use()
        streams = {}
        try:
            for slot, (start, count) in zip(cycle((0, 1)), waiting):
                pinned, staged, stream = _staging_buffer(thread, slot, max(_PIECE_BYTES, CHUNK * size))
                streams[slot] = stream
                stream.synchronize()
                expected.read_into(np.frombuffer(pinned, got.scalar.storage, count), start)
                staged.copy_from_host_async(pinned.ptr, count * size, stream)
                arguments = (staged.ptr, start, count, packed, CHUNK, first_flag + start // CHUNK)
                got.launch("screen", count, *arguments, stream=stream)
        finally:
            for stream in streams.values():
                stream.synchronize()

    threads = min(_MAX_READERS, host_cores(), len(pieces))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(feed, range(threads)))
    return _flagged(got.starts, flags)


def _pieces(starts: Sequence[int], size: int, longest: int) -> list[tuple[int, int]]:
    """Join adjacent chunks into (start, length) pieces, because each piece costs time in Python."""
    pieces: list[tuple[int, int]] = []
    for start in starts:
        count = min(CHUNK, size - start)
        if pieces and sum(pieces[-1]) == start and pieces[-1][1] + count <= longest:
            pieces[-1] = pieces[-1][0], pieces[-1][1] + count
        else:
            pieces.append((start, count))
    return pieces


class _StagingBuffer(NamedTuple):
    """Pinned host memory, device memory and a stream, for uploading one piece."""

    pinned: Any
    staged: Any
    stream: Any


@cache
def _staging_buffer(thread: int, slot: int, size: int) -> _StagingBuffer:
    """Cached for later cases, because pinning memory is slow."""
    staged = cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
    return _StagingBuffer(cupy.cuda.alloc_pinned_memory(size), staged, cupy.cuda.Stream(non_blocking=True))


def packed_rule(rule: ComparisonRule) -> NDArray[Any]:
    """The rule as the `Rule` struct of compare.cu.

    It has the narrowest tolerance of any value, so a value that needs its own wider one is left to the host.
    """
    scalar, tolerances = rule.scalar, rule.lower_bounds
    halves = 2 if scalar.kind == "complex" else 1
    all_ones = (1 << 8 * scalar.size // halves - 1) - 1
    # e4m3 has no infinity, and uses its highest exponent for numbers.
    infinity = all_ones if scalar.name == "f8e4m3" else all_ones >> scalar.mantissa << scalar.mantissa
    first = tolerances[0]
    kind = (
        (0, 0, 1, 0)
        if rule.is_exact or not scalar.is_float
        else (scalar.mantissa, scalar.min_exponent, halves, infinity)
    )
    bounds = (min(first.ulp or 0, 2**63), first.rtol, decimal_slack(first), rule.components)
    atols = [tolerance.atol for tolerance in tolerances] + [0.0] * (_MAX_COMPONENTS - rule.components)
    return struct_argument(f"<3q2Q2dq{_MAX_COMPONENTS}d", *kind, *bounds, *atols)


def _flags(count: int) -> Any:
    return cupy.zeros(count, np.uint8)


def _flagged(starts: Sequence[int], flags: Any) -> list[int]:
    return [starts[place] for place in np.flatnonzero(flags.get()).tolist()]
