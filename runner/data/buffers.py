"""Buffers and CUDA arrays, and the references to them that a device resolves to addresses or handles."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Literal

from specrun.dtypes import ArrayFormat, DType, vector
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.data.recipes import Recipe


@dataclass(frozen=True)
class Pointer:
    """A pointer to the byte at `offset` in a buffer."""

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


Reference = Pointer | Texture | Surface


@dataclass(frozen=True)
class Relocation:
    """A placeholder for a pointer or handle, in a parameter block or in a buffer.

    The device writes the address or handle of `target` into the eight bytes at `offset`.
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

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.type.size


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
