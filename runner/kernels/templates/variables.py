"""The values that describe types, buffers and files to a template.

They are plain data, so a template cannot reach specrun's objects through them. Their attributes are public.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod

from specrun.data.buffers import CudaArray, Item
from specrun.dtypes import DType, Scalar, Struct, VectorType, base_type


@dataclass(frozen=True)
class FieldInfo:
    """A struct's field. For `f32[3]`, `ctype` is `float` and `shape` is `(3,)`."""

    name: str
    ctype: str
    shape: tuple[int, ...]
    offset: int
    type: TypeInfo


@dataclass(frozen=True)
class TypeInfo:
    """An element type. `kind` is a scalar's kind, `vector` or `struct`. Integers have `min` and `max`."""

    name: str
    ctype: str
    kind: str
    size: int
    align: int
    min: int | None = None
    max: int | None = None
    fields: tuple[FieldInfo, ...] = ()

    @property
    def is_integer(self) -> bool:
        return self.min is not None

    def __str__(self) -> str:
        return self.ctype


@dataclass(frozen=True)
class BufferInfo:
    """A buffer or an array.

    `shape` and `size` count elements of `type`, while `axes` and `count` count those of `scalar`. They differ
    for a vector type, whose components (`lanes`) are a last axis. `is_aligned` means aligned to 512 bytes.
    """

    name: str
    type: TypeInfo
    shape: tuple[int, ...]
    scalar: TypeInfo
    lanes: tuple[int, ...]
    is_aligned: bool
    is_layered: bool

    @property
    def ctype(self) -> str:
        return self.type.ctype

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        return self.shape + self.lanes

    @property
    def count(self) -> int:
        return prod(self.axes)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class NumbersInfo:
    """A `numbers` setting: its flat `values`, or else the `buffer` that contains them."""

    shape: tuple[int, ...]
    is_integer: bool
    values: tuple[int | float, ...] = ()
    buffer: BufferInfo | None = None


@dataclass(frozen=True)
class FileInfo:
    """A `file` setting. Compile errors in `text` point into that file, wherever a template prints it."""

    name: str
    text: str


@lru_cache(maxsize=256)
def type_info(dtype: DType) -> TypeInfo:
    if isinstance(dtype, Scalar):
        low, high = (None, None) if dtype.is_float else dtype.bounds
        return TypeInfo(dtype.name, dtype.ctype, dtype.kind, dtype.size, dtype.align, low, high)
    if not isinstance(dtype, Struct):
        return TypeInfo(dtype.name, dtype.ctype, "vector", dtype.size, dtype.align)
    fields = tuple(_field_info(field.name, field.type, field.offset) for field in dtype.fields)
    return TypeInfo(dtype.name, dtype.ctype, "struct", dtype.size, dtype.align, fields=fields)


def _field_info(name: str, dtype: DType, offset: int) -> FieldInfo:
    if isinstance(dtype, VectorType) and dtype.name.endswith("]"):
        return FieldInfo(name, dtype.element.ctype, dtype.shape, offset, type_info(dtype))
    return FieldInfo(name, dtype.ctype, (), offset, type_info(dtype))


def buffer_info(item: Item) -> BufferInfo:
    is_array = isinstance(item, CudaArray)
    return BufferInfo(
        item.name,
        type_info(item.type),
        item.shape,
        type_info(base_type(item.type)),
        item.type.storage.shape,
        is_aligned=not is_array and not getattr(item, "symbol", None) and not getattr(item, "layout", None),
        is_layered=isinstance(item, CudaArray) and item.layered,
    )
