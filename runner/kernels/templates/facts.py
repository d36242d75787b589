"""What a template sees of types, buffers and files: plain values, with no way back to the host."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod

from specrun.data.buffers import CudaArray, Item
from specrun.dtypes import DType, Scalar, Struct, VectorType, base_type


@dataclass(frozen=True)
class FieldFacts:
    """A struct's field. For `f32[3]`, `ctype` is `float` and `shape` is `(3,)`."""

    name: str
    ctype: str
    shape: tuple[int, ...]
    offset: int
    type: TypeFacts


@dataclass(frozen=True)
class TypeFacts:
    """`kind` is a scalar's, or `vector` or `struct`. `min` and `max` bound a type of whole numbers."""

    name: str
    ctype: str
    kind: str
    size: int
    align: int
    min: int | None = None
    max: int | None = None
    fields: tuple[FieldFacts, ...] = ()

    @property
    def is_integer(self) -> bool:
        return self.min is not None

    def __str__(self) -> str:
        return self.ctype


@dataclass(frozen=True)
class BufferFacts:
    """A buffer or array. `shape` and `size` count elements of `type`; `axes` and `count` those of `scalar`.

    The two differ for vectors, whose lanes are a last axis. One that `is_aligned` starts on 512 bytes.
    """

    name: str
    type: TypeFacts
    shape: tuple[int, ...]
    scalar: TypeFacts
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
class NumberFacts:
    """A list or table of numbers: its flat `values`, or else the `buffer` that holds them."""

    shape: tuple[int, ...]
    is_integer: bool
    values: tuple[int | float, ...] = ()
    buffer: BufferFacts | None = None


@dataclass(frozen=True)
class FileFacts:
    """`text` keeps its own lines for compile errors, wherever a template prints it."""

    name: str
    text: str


@lru_cache(maxsize=256)
def type_facts(dtype: DType) -> TypeFacts:
    if isinstance(dtype, Scalar):
        low, high = (None, None) if dtype.is_float else dtype.bounds
        return TypeFacts(dtype.name, dtype.ctype, dtype.kind, dtype.size, dtype.align, low, high)
    if not isinstance(dtype, Struct):
        return TypeFacts(dtype.name, dtype.ctype, "vector", dtype.size, dtype.align)
    fields = tuple(_field_facts(field.name, field.type, field.offset) for field in dtype.fields)
    return TypeFacts(dtype.name, dtype.ctype, "struct", dtype.size, dtype.align, fields=fields)


def _field_facts(name: str, dtype: DType, offset: int) -> FieldFacts:
    if isinstance(dtype, VectorType) and dtype.name.endswith("]"):
        return FieldFacts(name, dtype.element.ctype, dtype.shape, offset, type_facts(dtype))
    return FieldFacts(name, dtype.ctype, (), offset, type_facts(dtype))


def buffer_facts(item: Item) -> BufferFacts:
    is_array = isinstance(item, CudaArray)
    return BufferFacts(
        item.name,
        type_facts(item.type),
        item.shape,
        type_facts(base_type(item.type)),
        item.type.storage.shape,
        is_aligned=not is_array and not getattr(item, "symbol", None),
        is_layered=isinstance(item, CudaArray) and item.layered,
    )
