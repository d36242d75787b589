"""Buffers and CUDA arrays, and the references to them that a device resolves to addresses or handles."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, ClassVar, Literal

from specrun.dtypes import SCALARS, TENSOR_MAP, ArrayFormat, DType, dense_strides, vector
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.data.layouts import MemoryLayout
    from specrun.data.recipes import Recipe


@dataclass(frozen=True)
class Pointer:
    """A pointer to the byte at `offset` in a buffer's allocation."""

    buffer: str
    offset: int = 0


@dataclass(frozen=True)
class Texture:
    """A texture object over an array or a buffer."""

    source: str
    filter: Literal["point", "linear"] = "point"
    address: Literal["clamp", "wrap", "mirror", "border"] = "clamp"
    coords: Literal["pixel", "normalized"] = "pixel"
    read: Literal["element", "normalized"] = "element"


@dataclass(frozen=True)
class Surface:
    """A surface object over an array."""

    source: str


# The types that a tensor map can describe, each with its CUtensorMapDataType.
TENSOR_MAP_TYPES = {
    **dict.fromkeys(("bool", "u8", "i8", "f8e4m3", "f8e5m2"), "UINT8"),
    **{"u16": "UINT16", "i16": "UINT16", "u32": "UINT32", "i32": "INT32", "u64": "UINT64", "i64": "INT64"},
    **{"f16": "FLOAT16", "bf16": "BFLOAT16", "f32": "FLOAT32", "f64": "FLOAT64"},
}


@dataclass(frozen=True)
class TensorMap:
    """A tiled `CUtensorMap` of the tensor at byte `offset` of a buffer.

    Every tuple lists the rows first, as shapes do. `strides` are in bytes, and leave out the last axis, which
    is contiguous. `swizzle` is a width in bytes, or 0 for none.
    """

    SIZE: ClassVar[int] = TENSOR_MAP.size

    source: str
    offset: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    swizzle: int = 0
    fills_nan: bool = False

    @property
    def element_size(self) -> int:
        return SCALARS[self.type].size

    @property
    def driver_type(self) -> str:
        return TENSOR_MAP_TYPES[self.type]


Reference = Pointer | Texture | Surface | TensorMap


@dataclass(frozen=True)
class Relocation:
    """A placeholder for a pointer, a handle or a tensor map, in a parameter block or in a buffer.

    The device writes the value of `target` at `offset`: 128 bytes for a tensor map, and otherwise eight.
    """

    offset: int
    target: Reference


@dataclass(frozen=True)
class Buffer:
    """A buffer in linear device memory. One with no `initial` recipe is an output, and starts poisoned."""

    name: str
    type: DType
    shape: tuple[int, ...]
    position: Position
    initial: Recipe | None = None
    relocations: tuple[Relocation, ...] = ()
    symbol: str | None = None
    read_only: bool = False
    owner: Literal["thread", "warp", "block"] | None = None
    allow: frozenset[str] = frozenset()
    layout: MemoryLayout | None = None

    @property
    def nbytes(self) -> int:
        """The size of its contents in their logical form."""
        return prod(self.shape) * self.type.size

    @property
    def span(self) -> int:
        """The size of its allocation, with any gaps."""
        return self.layout.span if self.layout else self.nbytes

    @property
    def strides(self) -> tuple[int, ...]:
        return self.layout.strides if self.layout else dense_strides(self.shape)


@dataclass(frozen=True)
class CudaArray:
    """A CUDA array.

    `shape` is row-major and excludes the channels; a layered array's first axis is the layers.
    """

    name: str
    format: ArrayFormat
    channels: int
    shape: tuple[int, ...]
    position: Position
    initial: Recipe | None = None
    layered: bool = False
    allow: frozenset[str] = frozenset()

    @property
    def type(self) -> DType:
        return self.format.scalar if self.channels == 1 else vector(self.format.scalar, self.channels)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.type.size


Item = Buffer | CudaArray
