"""Columns that lie on the GPU, and the one pass there that tells which of their chunks the host must see."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.rule import ComparisonRule, decimal_slack
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray
from specrun.dtypes import Scalar
from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position, mistake
from specrun.target import Target

_SOURCE = Path(__file__).with_name("compare.cu")
_KERNELS = ("screen", "find", "gather")
_MAX_AXES, _MAX_LANES = 8, 64
_BLOCK = 256
_MOST_READERS = 12
# Larger pieces stream a little faster, but pinning their memory slows the first comparison.
_PIECE_BYTES = 4 << 20


@cache
def _kernels(target: Target) -> dict[str, Any]:
    origin = Position(str(_SOURCE), 1)
    source = ModuleSource("cuda", _SOURCE.read_text("utf-8"), origin)
    compiled = compile_module(source, dict.fromkeys(_KERNELS, origin), {}, target)
    module = cupy.cuda.function.Module()
    module.load(compiled.image)
    return {name: module.get_function(compiled.kernels[name].symbol) for name in _KERNELS}


def _by_value(content: bytes) -> NDArray[Any]:
    # CuPy passes a NumPy array of one element by value.
    return np.frombuffer(content, f"V{len(content)}")


class DeviceArray(ChunkedArray):
    """Values in a CuPy array of bytes, from `offset` on and with the shape and strides of `layout`."""

    def __init__(
        self, scalar: Scalar, content: Any, offset: int, layout: NDArray[Any], target: Target
    ) -> None:
        super().__init__(scalar, layout.shape)
        self._content, self._offset, self.target = content, offset, target
        self._is_contiguous = layout.flags.c_contiguous
        axes = _merged_axes(layout)
        if len(axes) > _MAX_AXES:
            title = f"a large view with gaps along more than {_MAX_AXES} axes cannot be compared"
            raise mistake(title, None, "Check the whole buffer, or a simpler view.", kind="limit")
        shape, strides = zip(*axes, *[(1, 0)] * (_MAX_AXES - len(axes)), strict=True)
        fields = (content.data.ptr + offset, scalar.size, len(axes), *shape, *strides)
        self.layout = _by_value(struct.pack(f"<Q{len(fields) - 1}q", *fields))

    def launch(self, kernel: str, threads: int, *arguments: Any, stream: Any = None) -> None:
        values = tuple(np.int64(value) if isinstance(value, int) else value for value in arguments)
        _kernels(self.target)[kernel](
            (-(-threads // _BLOCK),), (_BLOCK,), (self.layout, *values), stream=stream
        )

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        size, count = self.scalar.size, stop - start
        if self._is_contiguous:
            row = self._content[self._offset + start * size :][: count * size]
        else:
            with self._content.device:
                row = cupy.empty(count * size, np.uint8)
                self.launch("gather", count, start, count, row)
        found: NDArray[Any] = row.get().view(self.scalar.storage)
        return found


def _merged_axes(layout: NDArray[Any]) -> list[tuple[int, int]]:
    """Lengths and strides, with neighbours merged where they step evenly: each axis costs a division."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(layout.shape, layout.strides, strict=True):
        if axes and axes[-1][1] == length * stride:
            axes[-1] = (axes[-1][0] * length, stride)
        elif length > 1:
            axes.append((length, stride))
    return axes or [(1, 0)]


def chunks_that_hold(column: ChunkedArray, pattern: bytes) -> list[int]:
    """The starts of the chunks in which a value may be, or have a half that is, these bytes."""
    assert isinstance(column, DeviceArray)
    flags, word = _flags(len(column.starts)), pattern[:8]
    bits = np.uint64(int.from_bytes(word, "little"))
    column.launch("find", min(column.size, CHUNK), column.size, bits, len(word), CHUNK, flags)
    return _flagged(column.starts, flags)


def chunks_that_may_differ(got: ChunkedArray, want: ChunkedArray, rule: ComparisonRule) -> Iterator[int]:
    """The starts of the chunks that are not surely right."""
    assert isinstance(got, DeviceArray)
    # One chunk first: if it needs the default `atol`, the rest are read only once, with it.
    for starts in (got.starts[:1], got.starts[1:]):
        doubtful = _screen(got, want, rule, starts)
        if doubtful and not rule.is_settled:
            rule.settled()
            doubtful = _screen(got, want, rule, doubtful)
        yield from doubtful


def _screen(got: DeviceArray, want: ChunkedArray, rule: ComparisonRule, starts: Sequence[int]) -> list[int]:
    if not starts:
        return []
    flags, packed, device = _flags(len(got.starts)), packed_rule(rule), cupy.cuda.Device()
    size, first_flag = got.scalar.size, flags.data.ptr
    pieces = _pieces(starts, got.size, _PIECE_BYTES // size)
    waiting = iter(pieces)
    cupy.cuda.get_current_stream().synchronize()

    def feed(thread: int) -> None:
        """One slot is filled while the GPU works on the other."""
        device.use()
        streams = {}
        try:
            for turn, (start, count) in zip(cycle((0, 1)), waiting):
                pinned, staged, stream = _slot(thread, turn, max(_PIECE_BYTES, CHUNK * size))
                streams[turn] = stream
                stream.synchronize()
                want.read_into(np.frombuffer(pinned, got.scalar.storage, count), start)
                staged.copy_from_host_async(pinned.ptr, count * size, stream)
                arguments = (staged.ptr, start, count, packed, CHUNK, first_flag + start // CHUNK)
                got.launch("screen", count, *arguments, stream=stream)
        finally:
            for stream in streams.values():
                stream.synchronize()

    threads = min(_MOST_READERS, len(os.sched_getaffinity(0)), len(pieces))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(feed, range(threads)))
    return _flagged(got.starts, flags)


def _pieces(starts: Sequence[int], size: int, longest: int) -> list[tuple[int, int]]:
    """Starts and lengths of neighbouring chunks joined, as each piece costs some time in Python."""
    pieces: list[tuple[int, int]] = []
    for start in starts:
        count = min(CHUNK, size - start)
        if pieces and sum(pieces[-1]) == start and pieces[-1][1] + count <= longest:
            pieces[-1] = pieces[-1][0], pieces[-1][1] + count
        else:
            pieces.append((start, count))
    return pieces


class _ChunkSlot(NamedTuple):
    """The way of one piece to the GPU."""

    pinned: Any
    staged: Any
    stream: Any


@cache
def _slot(thread: int, turn: int, size: int) -> _ChunkSlot:
    """Kept for later cases, as pinning memory is slow."""
    staged = cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
    return _ChunkSlot(cupy.cuda.alloc_pinned_memory(size), staged, cupy.cuda.Stream(non_blocking=True))


def packed_rule(rule: ComparisonRule) -> NDArray[Any]:
    """The `ComparisonRule` struct of compare.cu."""
    scalar, tolerances = rule.scalar, rule.so_far
    halves = 2 if scalar.kind == "complex" else 1
    all_ones = (1 << 8 * scalar.size // halves - 1) - 1
    # e4m3 has no infinity, and uses its highest exponent for numbers.
    infinity = all_ones if scalar.name == "f8e4m3" else all_ones >> scalar.mantissa << scalar.mantissa
    first = tolerances[0]
    kind = (0, 0, 1, 0) if rule.is_exact else (scalar.mantissa, scalar.min_exponent, halves, infinity)
    bounds = (min(first.ulp or 0, 2**63), first.rtol, decimal_slack(first), rule.lanes)
    atols = [tolerance.atol for tolerance in tolerances] + [0.0] * (_MAX_LANES - rule.lanes)
    return _by_value(struct.pack(f"<3q2Q2dq{_MAX_LANES}d", *kind, *bounds, *atols))


def _flags(count: int) -> Any:
    return cupy.zeros(count, np.uint8)


def _flagged(starts: Sequence[int], flags: Any) -> list[int]:
    return [starts[place] for place in np.flatnonzero(flags.get()).tolist()]
