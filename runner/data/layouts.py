"""Where a buffer's elements lie in device memory, when they do not simply follow one another.

Data, formulas and goldens use the logical form: dense, rows first, and at least a byte for each value. Only
the devices see the form in memory, which may have strides, an offset, or two 4-bit values in each byte.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from specrun.dtypes import DType, Scalar, byte_count, dense_strides, is_packed

Bytes = NDArray[np.uint8]


def pack_halves(values: Bytes) -> Bytes:
    """Two 4-bit values in each byte, the first in the low half."""
    halves = np.append(values, np.zeros(values.size % 2, np.uint8)) & 15
    return np.asarray(halves[::2] | halves[1::2] << 4, np.uint8)


def unpack_halves(packed: Bytes, scalar: Scalar) -> Bytes:
    """A byte for each 4-bit value, with the sign of an `i4` extended."""
    halves = np.stack([packed << 4, packed], axis=-1).reshape(-1)
    return np.asarray(halves.view(np.int8 if scalar.kind == "int" else np.uint8) >> 4).view(np.uint8)


@dataclass(frozen=True)
class Runs:
    """The bytes of a buffer, as runs of `length` adjacent bytes from byte `start` on.

    `axes` has a stride in bytes and a count for each axis along which the runs repeat, largest stride first.
    """

    start: int
    length: int
    axes: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class MemoryLayout:
    """A buffer's layout. `strides` and `offset` count elements, and elements never overlap."""

    type: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def is_dense(self) -> bool:
        """Whether the elements follow one another with rows first, wherever the first of them is."""
        axes = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return not all(self.shape) or all(length == 1 or stride == dense for length, stride, dense in axes)

    @cached_property
    def in_bytes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape and strides of the buffer as an array of bytes."""
        if not is_packed(self.type):
            size = self.type.size
            return (*self.shape, size), (*(stride * size for stride in self.strides), 1)
        if self.is_dense:
            return (byte_count(self.type, prod(self.shape)),), (1,)
        pairs = tuple(length // 2 if step == 1 else length for length, step in self._axes)
        return pairs, tuple(max(step // 2, 1) for _, step in self._axes)

    @property
    def _axes(self) -> list[tuple[int, int]]:
        return [(length, step) for length, step in zip(self.shape, self.strides, strict=True) if length != 1]

    @property
    def start(self) -> int:
        """The number of bytes before the first element."""
        return byte_count(self.type, self.offset)

    @property
    def span(self) -> int:
        """The size of the allocation, up to the end of the last element."""
        reach = sum((length - 1) * stride for length, stride in zip(*self.in_bytes, strict=True)) + 1
        return self.start + (reach if all(self.shape) else 0)

    @cached_property
    def runs(self) -> Runs:
        axes = sorted((stride, count) for count, stride in zip(*self.in_bytes, strict=True) if count > 1)
        length = 1
        while axes and axes[0][0] == length:
            length *= axes.pop(0)[1]
        return Runs(self.start, length, tuple(axes[::-1])) if all(self.shape) else Runs(self.start, 0, ())

    def elements_in(self, memory: NDArray[Any]) -> NDArray[Any]:
        """A view without the gaps of an array that has one item for each byte of the allocation."""
        shape, strides = self.in_bytes
        assert memory.size >= self.span
        return as_strided(memory[self.start :], shape, [stride * memory.itemsize for stride in strides])

    def write(self, memory: Bytes, logical: Bytes) -> None:
        elements = self.elements_in(memory)
        elements[...] = (pack_halves(logical) if is_packed(self.type) else logical).reshape(elements.shape)

    def read(self, memory: Bytes) -> Bytes:
        """A copy of the contents in their logical form."""
        content: Bytes = self.elements_in(memory).flatten()
        if isinstance(self.type, Scalar) and is_packed(self.type):
            return unpack_halves(content, self.type)[: prod(self.shape)]
        return content

    def element_at(self, byte: int) -> int:
        """How many elements a byte of the allocation is from the first element, counting the gaps."""
        return (byte - self.start) * 2 if is_packed(self.type) else (byte - self.start) // self.type.size

    def index_before(self, byte: int) -> tuple[tuple[int, ...], int] | None:
        """The index of the last element that starts at or before a byte, and the distance in elements."""
        rest, index = self.element_at(byte), [0] * len(self.shape)
        if rest < 0 or not all(self.shape):
            return None
        for axis in sorted(range(len(index)), key=lambda axis: -self.strides[axis]):
            if self.shape[axis] > 1:
                index[axis] = min(rest // self.strides[axis], self.shape[axis] - 1)
                rest -= index[axis] * self.strides[axis]
        return tuple(index), rest

    def describe_outside(self, name: str, byte: int) -> tuple[str, str]:
        """For a byte that belongs to no element: which side of the buffer it is on, and exactly where."""
        if (found := self.index_before(byte)) is None:
            side = "before the start" if byte < self.start else "past the end"
            return side, f"`{name}[{self.element_at(byte)}]`"
        index, distance = found
        side = "past the end" if byte >= self.span else "between the elements"
        return side, f"the place {distance:,} after `{name}{list(index)}`"

    def contains(self, byte: int) -> bool:
        """Whether a byte of the allocation belongs to an element."""
        found = self.index_before(byte)
        return found is not None and not found[1]

    def describe(self, name: str) -> str:
        strides = "" if self.is_dense else f" and the strides {list(self.strides)}"
        offset = f", at an offset of {self.offset:,}" if self.offset else ""
        packing = ", with two values in each byte" if is_packed(self.type) else ""
        return f"`{name}` has the shape {list(self.shape)}{strides}{offset}{packing}."

    def advice(self, name: str) -> str:
        """The likely fix for an access outside the elements."""
        if self.is_dense:
            return "Check the index against the length first, or make it larger."
        return f"Multiply each index by its stride, such as `{name}.strides[0]`, and check its range."
