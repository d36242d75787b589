"""Fills one of PyTorch's packed accessors from a buffer: its pointer, sizes and strides."""

from __future__ import annotations

from dataclasses import dataclass

from specrun.data.dataset import Dataset
from specrun.data.pointers import strided_view
from specrun.dtypes import DType, Field, Struct, VectorType
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.kernels.module import PointerType
from specrun.results import mistake


@dataclass(frozen=True)
class Accessor:
    """The layout of a packed accessor, which starts with its pointer. `indices` are sizes and strides."""

    pointer: PointerType
    axes: int
    index_size: int
    indices: tuple[Field, Field]


def accessor_of(dtype: DType | None) -> Accessor | None:
    if not isinstance(dtype, Struct) or "PackedTensorAccessor" not in dtype.name:
        return None
    match dtype.fields:
        case (
            Field("data_", PointerType() as pointer, 0),
            Field("sizes_", VectorType() as sizes) as first,
            second,
        ):
            return Accessor(pointer, sizes.shape[0], sizes.element.size, (first, second))
    return None


def pack_accessor(
    accessor: Accessor, size: int, formula: Formula, receiver: str, dataset: Dataset, scope: Scope
) -> bytes:
    """The bytes of an accessor for a buffer or a view, with zeros for its pointer."""
    shape, strides = _layout(formula, accessor, dataset, scope)
    if len(shape) != accessor.axes:
        title = (
            f"{receiver} is an accessor with {_axes(accessor.axes)}, but `{formula}` has {_axes(len(shape))}"
        )
        raise mistake(title, formula.position, f"Give `{formula}` a `shape` with {_axes(accessor.axes)}.")
    if max(*shape, *map(abs, strides)) >> 8 * accessor.index_size - 1:
        title = f"`{formula}` is too large for the {8 * accessor.index_size}-bit indices of {receiver}"
        raise mistake(title, formula.position, "Make it smaller, or use `PackedTensorAccessor64`.")
    content = bytearray(size)
    for field, numbers in zip(accessor.indices, (shape, strides), strict=True):
        packed = b"".join(number.to_bytes(accessor.index_size, "little", signed=True) for number in numbers)
        content[field.offset : field.offset + len(packed)] = packed
    return bytes(content)


def _layout(
    formula: Formula, accessor: Accessor, dataset: Dataset, scope: Scope
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape of a buffer or a view, and its strides in the accessor's elements."""
    pointer, view = strided_view(formula, dataset, scope)
    array = view.array
    shape, strides = array.shape, array.strides
    element = accessor.pointer.pointee.size if accessor.pointer.pointee else array.itemsize
    if element > array.itemsize and shape and shape[-1] * array.itemsize == element:
        shape, strides = shape[:-1], strides[:-1]  # The last axis is the components of a vector.
    elif element != array.itemsize:
        title = f"the elements of `{formula}` have {array.itemsize} bytes, but the accessor's have {element}"
        raise mistake(title, formula.position, f"Give `{pointer.buffer}` the accessor's type.")
    return shape, tuple(stride // element for stride in strides)


def _axes(count: int) -> str:
    return f"{count} {'axis' if count == 1 else 'axes'}"
