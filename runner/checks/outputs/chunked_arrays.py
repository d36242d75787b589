"""Arrays that are read one chunk at a time, so that checking a large buffer needs little memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import Scalar
from specrun.target import host_cores

CHUNK = 1 << 19
Indices = NDArray[np.int64]
T = TypeVar("T")
R = TypeVar("R")

# One separate read costs about as much as reading this many consecutive values.
_RUN_PER_READ = 4096
_MAX_THREADS = 8


class ChunkedArray(ABC):
    """A read-only array of one scalar type, in row-major order.

    Its methods return values in their storage type, such as uint16 for bf16. Callers must not change them.
    """

    def __init__(self, scalar: Scalar, shape: tuple[int, ...]) -> None:
        self.scalar, self.shape, self.size = scalar, shape, prod(shape)

    @abstractmethod
    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        """The values from flat index `start` up to `stop`, as a contiguous array."""

    def read_into(self, out: NDArray[Any], start: int) -> None:
        out[:] = self.read_range(start, start + out.size)

    @property
    def starts(self) -> range:
        """The flat index at which each chunk starts."""
        return range(0, self.size, CHUNK)

    def chunk(self, start: int) -> NDArray[Any]:
        return self.read_range(start, min(start + CHUNK, self.size))

    def chunks(self) -> Iterator[NDArray[Any]]:
        return map(self.chunk, self.starts)

    def whole(self) -> NDArray[Any]:
        return self.read_range(0, self.size).reshape(self.shape)

    def at(self, indices: Indices) -> NDArray[Any]:
        """The values at flat indices, in any order."""
        if indices.size and (last := int(indices.max())) - (first := int(indices.min())) < CHUNK:
            return self.read_range(first, last + 1)[indices - first]
        found = np.empty(indices.size, self.scalar.storage)
        order = np.argsort(indices, kind="stable")
        ascending = indices[order]
        breaks = (np.diff(ascending) > _RUN_PER_READ) | (np.diff(ascending // CHUNK) > 0)
        for places in np.split(order, np.flatnonzero(breaks) + 1) if indices.size else ():
            run = indices[places]
            found[places] = self.read_range(int(run[0]), int(run[-1]) + 1)[run - run[0]]
        return found


class UnstoredArray(ChunkedArray):
    """A chunked array whose values are not in memory, so that each read fills a new array."""

    @abstractmethod
    def read_into(self, out: NDArray[Any], start: int) -> None:
        """Fill `out` with the values from flat index `start` on."""

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        out = np.empty(stop - start, self.scalar.storage)
        self.read_into(out, start)
        return out


class HostArray(ChunkedArray):
    """A chunked array over a NumPy array, which need not be contiguous."""

    def __init__(self, scalar: Scalar, array: NDArray[Any]) -> None:
        super().__init__(scalar, array.shape)
        self._array = array

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        array = self._array
        if array.flags.c_contiguous or array.ndim == 1 or not any(array.strides):
            return np.ascontiguousarray(array.reshape(-1)[start:stop])
        return array.flat[start:stop]

    def at(self, indices: Indices) -> NDArray[Any]:
        return self._array.flat[indices]


class ConstantArray(ChunkedArray):
    """A chunked array that repeats one element: a single number, or the components of a vector."""

    def __init__(self, scalar: Scalar, shape: tuple[int, ...], element: NDArray[Any]) -> None:
        super().__init__(scalar, shape)
        self._element = element.reshape(-1)

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        components = self._element.size
        if components == 1:
            return self._element.repeat(stop - start)
        return np.tile(self._element, (stop - start) // components + 2)[start % components :][: stop - start]

    def at(self, indices: Indices) -> NDArray[Any]:
        return self._element[indices % self._element.size]


class IndexSet:
    """A set of flat indices into a chunked array, stored as a bitmap for each chunk that has any."""

    def __init__(self) -> None:
        self.count = 0
        self._chunks: dict[int, NDArray[np.uint8]] = {}

    def __bool__(self) -> bool:
        return bool(self._chunks)

    def add(self, start: int, marked: NDArray[np.bool_]) -> None:
        """Add the `marked` indices of the chunk at `start`. Chunks must be added in ascending order."""
        if count := int(np.count_nonzero(marked)):
            self.count += count
            self._chunks[start] = np.packbits(marked)

    def mask(self, start: int, size: int) -> NDArray[np.bool_]:
        if start not in self._chunks:
            return np.zeros(size, np.bool_)
        return np.unpackbits(self._chunks[start], count=size).view(np.bool_)

    def __and__(self, other: IndexSet) -> IndexSet:
        both = IndexSet()
        for start, bits in self._chunks.items():
            both.add(start, self.mask(start, 8 * bits.size) & other.mask(start, 8 * bits.size))
        return both

    def __iter__(self) -> Iterator[Indices]:
        """The indices, a chunk at a time."""
        return map(self._indices, self._chunks)

    @property
    def first(self) -> int:
        return int(self._indices(next(iter(self._chunks)))[0])

    @property
    def last(self) -> int:
        return int(self._indices(next(reversed(self._chunks)))[-1])

    def sample(self, most: int) -> Indices:
        """About `most` evenly spread indices, or all of them if there are fewer."""
        step = -(-self.count // most)
        return np.concatenate([indices[::step].copy() for indices in self])

    def _indices(self, start: int) -> Indices:
        return np.flatnonzero(np.unpackbits(self._chunks[start])) + start


def map_in_threads(work: Callable[[T], R], chunks: Iterable[T]) -> Iterator[R]:
    """Like `map`, but on several threads, and never more than a few items ahead of the caller.

    The first item runs alone, so that anything computed lazily is computed only once.
    """
    remaining = iter(chunks)
    yield from map(work, islice(remaining, 1))
    if batch := list(islice(remaining, _MAX_THREADS)):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(_MAX_THREADS, host_cores())) as pool:
            while batch:
                yield from pool.map(work, batch)
                batch = list(islice(remaining, _MAX_THREADS))


def bits_of(stored: NDArray[Any]) -> NDArray[Any]:
    """A view of contiguous values whose `==` compares their bits."""
    size = stored.dtype.itemsize
    return stored.view(f"u{size}" if size <= 8 else f"V{size}")
