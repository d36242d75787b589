"""Memory that Python and machine code share, and the decorators for functions that `python_subset` compiles.

Every field and every variable is 64 bits wide: a signed integer, or the host address of a struct or an array.
"""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar

_HUGE_PAGE = 2 << 20
_MIN_MAPPED = 128 << 10
# Python names this flag only from 3.13 on.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


class HostPages:
    """Zeroed host memory whose pages are committed only when touched.

    Pass `dense` if most of it will be used, to ask for huge pages.
    """

    def __init__(self, size: int, dense: bool = False) -> None:
        self.map: bytearray | mmap.mmap
        try:
            flags = mmap.MAP_PRIVATE | _NO_RESERVE
            self.map = bytearray(size + 1) if size < _MIN_MAPPED else mmap.mmap(-1, size, flags=flags)
        except (OSError, OverflowError):
            raise MemoryError from None
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.map))
        if dense and size >= 8 * _HUGE_PAGE:
            _madvise(self.address, size, mmap.MADV_HUGEPAGE)


_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class HostPointer:
    """A host address, which is false when it is zero."""

    __slots__ = ("address",)

    def __init__(self, address: int) -> None:
        self.address = address

    def __bool__(self) -> bool:
        return self.address != 0


class IntArray(HostPointer):
    """A pointer to an array of integers of one width, with no bounds check."""

    ITEM: ClassVar[Any]

    def __getitem__(self, index: int) -> int:
        return int(self.ITEM.from_address(self.address + index * ctypes.sizeof(self.ITEM)).value)

    def __setitem__(self, index: int, value: int) -> None:
        self.ITEM.from_address(self.address + index * ctypes.sizeof(self.ITEM)).value = value


class U8Array(IntArray):
    """A pointer to unsigned bytes."""

    ITEM = ctypes.c_uint8


class U16Array(IntArray):
    """A pointer to unsigned 16-bit integers."""

    ITEM = ctypes.c_uint16


class U32Array(IntArray):
    """A pointer to unsigned 32-bit integers."""

    ITEM = ctypes.c_uint32


class I64Array(IntArray):
    """A pointer to signed 64-bit integers."""

    ITEM = ctypes.c_int64


KINDS: dict[str, type] = {kind.__name__: kind for kind in (int, U8Array, U16Array, U32Array, I64Array)}


_Kind = TypeVar("_Kind")
# Marks a field that does not change while a kernel's thread runs, so that optimized code may read it once.
Fixed = Annotated[_Kind, "fixed"]


class NativeStruct(HostPointer):
    """A pointer to a struct that both Python and machine code can access.

    The class's annotations are its fields.
    """

    OFFSETS: ClassVar[dict[str, int]]
    KIND_NAMES: ClassVar[dict[str, str]]
    FIXED: ClassVar[set[str]]
    SIZE: ClassVar[int]

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls
        cls.OFFSETS = {name: 8 * index for index, name in enumerate(cls.__annotations__)}
        cls.FIXED = {name for name, kind in cls.__annotations__.items() if kind.startswith("Fixed[")}
        cls.KIND_NAMES = {
            name: kind.removeprefix("Fixed[").rstrip("]") for name, kind in cls.__annotations__.items()
        }
        cls.SIZE = 8 * len(cls.OFFSETS)
        for name, offset in cls.OFFSETS.items():
            setattr(cls, name, _field(offset, cls.KIND_NAMES[name]))

    def after(self, count: int) -> Self:
        """Return the struct `count` elements further on in an array, like pointer addition in C."""
        return type(self)(self.address + count * self.SIZE)


def _field(offset: int, kind: str) -> property:
    at = ctypes.c_int64.from_address

    def read(record: NativeStruct) -> Any:
        return KINDS[kind](at(record.address + offset).value)

    def write(record: NativeStruct, value: Any) -> None:
        at(record.address + offset).value = value if kind == "int" else value.address

    return property(read, write)


_Function = TypeVar("_Function", bound=Callable[..., Any])
# The functions to compile, each with its LLVM attribute.
FUNCTIONS: dict[Callable[..., Any], str] = {}


def native(function: _Function) -> _Function:
    """Mark a function that runs only as machine code."""
    FUNCTIONS[function] = "noinline"
    return function


def inlined(function: _Function) -> _Function:
    """Mark a short function that runs only as machine code, and is inlined into optimized callers."""
    FUNCTIONS[function] = "alwaysinline"
    return function


def symbol_of(function: Callable[..., Any]) -> str:
    return f"specrun.{function.__module__.rpartition('.')[2]}.{function.__name__}"
