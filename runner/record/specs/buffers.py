"""Give each captured region a name, a type and a shape, and write the views that pointers into it become."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from specrun.data.buffers import TENSOR_MAP_TYPES
from specrun.dtypes import (
    QUANTIZED,
    SCALARS,
    DType,
    Scalar,
    Struct,
    VectorType,
    base_type,
    dense_strides,
    find_type,
    lay_out,
    leaves,
)
from specrun.plan.type_checks import element_mismatch
from specrun.record.captures import CapturedRegion
from specrun.record.specs.pointers import PointerUse, TensorMapUse

# What cudaMalloc guarantees, and so the most that a kernel can count on.
_ALIGNMENT = 256
_LIKELY_FLOATS = (1e-12, 1e12)


@dataclass(frozen=True)
class RecordedBuffer:
    """The buffer for region number `index`. It has whole elements, so it may leave out a few last bytes.

    `is_guess` means that nothing gives its type for certain.
    """

    name: str
    index: int
    region: CapturedRegion
    type: Scalar | Struct
    shape: tuple[int, ...]
    is_guess: bool

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.type.size

    @property
    def has_pointers(self) -> bool:
        """Two neighbouring floats or 32-bit integers, such as token ids, can spell an address by chance."""
        is_number = isinstance(self.type, Scalar) and (self.type.is_float or self.type.size in (2, 4))
        return self.region.has_pointers and (self.is_guess or not is_number)

    @property
    def offset(self) -> int:
        """The elements between an aligned address and its start, where that could matter to a wide load."""
        misaligned = self.region.address % _ALIGNMENT
        return 0 if self.region.variable or misaligned % self.type.size else misaligned // self.type.size

    def view_at(self, address: int) -> str:
        element = (address - self.region.address) // self.type.size
        if element >= prod(self.shape):
            return f"{self.name}[{self.shape[0]}:]"
        index = np.trim_zeros([int(axis) for axis in np.unravel_index(element, self.shape)], "b")
        return f"{self.name}[{', '.join(f'{axis or str()}:' for axis in index)}]" if index else self.name

    def argument(self, use: PointerUse, is_checked: bool) -> object:
        """What a spec writes for a pointer or a tensor map into this buffer."""
        view = self.view_at(use.address)
        if isinstance(use, TensorMapUse):
            is_dense = use.strides == dense_strides(use.shape)
            layout = {"shape": use.shape} | ({} if is_dense else {"strides": use.strides})
            return {"tensor_map": view, **({} if self.is_described_by(use) else layout), **use.settings}
        is_cast = is_checked and use.pointee and element_mismatch(self.type, use.pointee)
        return {"cast": view} if is_cast else view

    def is_described_by(self, use: PointerUse) -> bool:
        """Whether a tensor map or an accessor has exactly this buffer's start, type and layout."""
        own = self.region.address, self.shape, dense_strides(self.shape)
        has_type = use.pointee and not element_mismatch(self.type, use.pointee)
        return (use.address, use.shape, use.strides) == own and bool(has_type)


def describe_buffer(
    name: str, index: int, region: CapturedRegion, uses: Sequence[PointerUse], declared: DType | None
) -> RecordedBuffer:
    """`declared` is the type of the variable that the region is. A region of unknown type gets raw words."""
    known = next((each for each in _likely_types(region, uses, declared) if _fits(each, region, uses)), None)
    dtype = known or next(each for each in (SCALARS["u32"], SCALARS["u8"]) if _fits(each, region, uses, True))
    return RecordedBuffer(name, index, region, dtype, _shape(region, uses, dtype, declared), known is None)


def are_likely_floats(content: bytes, size: int) -> bool:
    """Whether these bytes are ordinary numbers when read as floats of this size. Integers are far smaller."""
    words = np.frombuffer(content, f"<f{size}", len(content) // size)
    magnitudes = np.abs(words[words.view(f"<u{size}") != 0])
    return (
        bool(magnitudes.size) and _LIKELY_FLOATS[0] < magnitudes.min() <= magnitudes.max() < _LIKELY_FLOATS[1]
    )


def with_guessed_type(
    buffer: RecordedBuffer, uses: Sequence[PointerUse], guess: DType | None, shape: tuple[int, ...] = ()
) -> RecordedBuffer:
    """A type and a shape that make raw words easier to read, if they fit."""
    if not (isinstance(guess, Scalar) and _fits(guess, buffer.region, uses, True)):
        return buffer
    return replace(buffer, type=guess, shape=shape or (buffer.region.size // guess.size,))


def _likely_types(
    region: CapturedRegion, uses: Sequence[PointerUse], declared: DType | None
) -> Iterator[Scalar | Struct]:
    """The types on which all arrays, or all pointers, agree. Kernels often read halves as wider words."""
    arrays = {find_type(array.type) for array in region.arrays}
    pointees = {base_type(use.pointee) for use in uses if use.pointee}
    maps = [use.pointee for use in uses if isinstance(use, TensorMapUse)]
    candidates = [declared and base_type(declared)]
    candidates += [*arrays] if len(arrays) == 1 and arrays != {SCALARS["u8"]} else []
    candidates += [*pointees] if len(pointees) == 1 else []
    for each in [*candidates, *maps]:
        if isinstance(each, Scalar | Struct) and all(_suits_map(each, element) for element in maps):
            yield SCALARS[each.name] if isinstance(each, Scalar) else each


def _suits_map(dtype: DType, element: Scalar) -> bool:
    return TENSOR_MAP_TYPES.get(dtype.name) == TENSOR_MAP_TYPES.get(element.name)


def _fits(dtype: DType, region: CapturedRegion, uses: Sequence[PointerUse], exactly: bool = False) -> bool:
    """Whether every pointer is at an element of this type, and a spec can describe the type."""
    starts = [use.address - region.address for use in uses] + [region.size] * exactly
    is_plain = not any(scalar.kind == "ptr" or scalar.name in QUANTIZED for _, scalar in leaves(dtype))
    is_aligned = not any(start % dtype.size for start in starts) and dtype.size <= region.size
    return is_plain and is_aligned and _has_c_layout(dtype)


def _has_c_layout(dtype: DType) -> bool:
    if not isinstance(struct := base_type(dtype), Struct):
        return True
    natural = lay_out(struct.name, [(each.name, each.type) for each in struct.fields], struct.align)
    return (
        bool(struct.fields) and natural == struct and all(_has_c_layout(each.type) for each in struct.fields)
    )


def _shape(
    region: CapturedRegion, uses: Sequence[PointerUse], dtype: DType, declared: DType | None
) -> tuple[int, ...]:
    """The shape of a tensor that fills the region, with its axes in memory's order, or else a flat one."""
    count = region.size // dtype.size
    layouts = [(use.shape, use.strides) for use in uses]
    layouts += [(array.shape, array.strides) for array in region.arrays if find_type(array.type) == dtype]
    if isinstance(declared, VectorType):
        layouts.append((declared.storage.shape, dense_strides(declared.storage.shape)))
    for shape, strides in layouts:
        axes = sorted(zip(shape, strides, strict=True), key=lambda axis: -axis[1])
        is_broadcast = any(length > 1 and not stride for length, stride in axes)
        if shape and prod(shape) == count and not is_broadcast:
            return shape if strides == dense_strides(shape) else tuple(length for length, _ in axes)
    return (count,)
