"""Element types: one table of scalars, CUDA's vectors, and structs laid out as C does.

A type's `storage` is the NumPy dtype with the bytes that a kernel sees. Types that NumPy lacks are stored as
their bits; `specrun.values` turns storage into numbers and back.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from specrun.results import Position, mistake, suggest

ScalarKind = Literal["bool", "int", "uint", "float", "complex", "ptr"]
WIDE = np.dtype([("low", "<u8"), ("high", "<u8")])


@dataclass(frozen=True)
class Scalar:
    """A scalar type.

    For a float, `mantissa` is the stored bits and `min_exponent` the least normal exponent. A type of 4 bits
    takes a byte in `storage`, and half of one in device memory.
    """

    name: str
    kind: ScalarKind
    storage: np.dtype[Any]
    ctype: str
    header: str = ""
    mantissa: int = 0
    min_exponent: int = 0
    packed_bits: int = 0

    @property
    def size(self) -> int:
        return self.storage.itemsize

    @property
    def align(self) -> int:
        return self.size

    @property
    def is_float(self) -> bool:
        return self.kind in ("float", "complex")

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = 1 if self.kind == "bool" else self.packed_bits or 8 * self.size
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.kind == "int" else (0, (1 << bits) - 1)


@dataclass(frozen=True)
class VectorType:
    """A fixed number of elements in a row: a CUDA vector such as `f32x4`, or a C array such as `f32[3]`."""

    name: str
    element: DType
    shape: tuple[int, ...]
    align: int
    ctype: str

    @property
    def size(self) -> int:
        return self.element.size * prod(self.shape)

    @cached_property
    def storage(self) -> np.dtype[Any]:
        element = self.element.storage
        return np.dtype((element.base, self.shape + element.shape))


@dataclass(frozen=True)
class Field:
    """A member of a struct, at a byte offset."""

    name: str
    type: DType
    offset: int


@dataclass(frozen=True)
class Struct:
    """A C struct with its layout."""

    name: str
    fields: tuple[Field, ...]
    size: int
    align: int

    @property
    def ctype(self) -> str:
        return self.name

    @cached_property
    def storage(self) -> np.dtype[Any]:
        return np.dtype(
            {
                "names": [field.name for field in self.fields],
                "formats": [field.type.storage for field in self.fields],
                "offsets": [field.offset for field in self.fields],
                "itemsize": self.size,
            }
        )

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)


DType = Scalar | VectorType | Struct

SCALARS: Mapping[str, Scalar] = {
    scalar.name: scalar
    for scalar in (
        Scalar("bool", "bool", np.dtype("u1"), "bool"),
        Scalar("i8", "int", np.dtype("i1"), "signed char"),
        Scalar("i16", "int", np.dtype("<i2"), "short"),
        Scalar("i32", "int", np.dtype("<i4"), "int"),
        Scalar("i64", "int", np.dtype("<i8"), "long long"),
        Scalar("i128", "int", WIDE, "__int128"),
        Scalar("u8", "uint", np.dtype("u1"), "unsigned char"),
        Scalar("u16", "uint", np.dtype("<u2"), "unsigned short"),
        Scalar("u32", "uint", np.dtype("<u4"), "unsigned int"),
        Scalar("u64", "uint", np.dtype("<u8"), "unsigned long long"),
        Scalar("u128", "uint", WIDE, "unsigned __int128"),
        Scalar("f8e4m3", "float", np.dtype("u1"), "__nv_fp8_e4m3", "cuda_fp8.h", 3, -6),
        Scalar("f8e5m2", "float", np.dtype("u1"), "__nv_fp8_e5m2", "cuda_fp8.h", 2, -14),
        Scalar("f16", "float", np.dtype("<f2"), "__half", "cuda_fp16.h", 10, -14),
        Scalar("bf16", "float", np.dtype("<u2"), "__nv_bfloat16", "cuda_bf16.h", 7, -126),
        Scalar("f32", "float", np.dtype("<f4"), "float", "", 23, -126),
        Scalar("f64", "float", np.dtype("<f8"), "double", "", 52, -1022),
        Scalar("c64", "complex", np.dtype("<c8"), "float2", "", 23, -126),
        Scalar("c128", "complex", np.dtype("<c16"), "double2", "", 52, -1022),
        Scalar("ptr", "ptr", np.dtype("<u8"), "void*"),
        Scalar("i4", "int", np.dtype("i1"), "int4b_t", packed_bits=4),
        Scalar("u4", "uint", np.dtype("u1"), "uint4b_t", packed_bits=4),
        Scalar("f4e2m1", "float", np.dtype("u1"), "__nv_fp4_e2m1", "", 1, 0, packed_bits=4),
        Scalar("f8e8m0", "float", np.dtype("u1"), "__nv_fp8_e8m0", "", 0, -127),
    )
}
# The types of quantized weights and their scales. Kernels take them as bytes or words, and decode them.
QUANTIZED = frozenset({"i4", "u4", "f4e2m1", "f8e8m0"})

# The stem of CUDA's vector names: float4, uchar2, longlong3.
_VECTOR_STEMS = {
    **{"i8": "char", "i16": "short", "i32": "int", "i64": "longlong"},
    **{"u8": "uchar", "u16": "ushort", "u32": "uint", "u64": "ulonglong"},
    **{"f16": "__half", "bf16": "__nv_bfloat16", "f32": "float", "f64": "double"},
}

_OTHER_SPELLINGS = {
    "bool": "bool_, _bool, boolean",
    "i8": "int8, int8_t, byte",
    "i16": "int16, int16_t, short int, signed short",
    "i32": "int32, int32_t, signed, signed int, intc",
    "i64": "int64, int64_t, long, long int, long long int, isize, ssize_t, ptrdiff_t, intptr_t, intp",
    "i128": "int128, int128_t, __int128_t",
    "u8": "uint8, uint8_t, ubyte",
    "u16": "uint16, uint16_t, unsigned short int",
    "u32": "uint32, uint32_t, unsigned, uintc",
    "u64": "uint64, uint64_t, ulong, unsigned long, unsigned long int, unsigned long long int, "
    "usize, size_t, uintptr_t, uintp",
    "u128": "uint128, uint128_t, __uint128_t",
    "f8e4m3": "float8_e4m3fn, float8_e4m3, fp8_e4m3, e4m3",
    "f8e5m2": "float8_e5m2, fp8_e5m2, e5m2",
    "f16": "half, float16, fp16",
    "bf16": "bfloat16, nv_bfloat16",
    "f32": "float32, single, fp32",
    "f64": "float64, fp64",
    "c64": "complex64, csingle, cucomplex, cufloatcomplex",
    "c128": "complex128, cdouble, cudoublecomplex",
    "ptr": "pointer",
    "i4": "s4",
    "u4": "uint4b",
    "f4e2m1": "float4_e2m1fn, fp4_e2m1, e2m1, fp4",
    "f8e8m0": "float8_e8m0fnu, fp8_e8m0, e8m0, ue8m0",
}


def vector(element: Scalar, components: int) -> VectorType:
    """A CUDA vector type.

    One of 2 or 4 components is aligned to its size, up to 16 bytes; others as a scalar.
    """
    align = element.size if components in (1, 3) else min(16, element.size * components)
    name = f"{element.name}x{components}"
    is_named = element.name in _VECTOR_STEMS and (components == 2 or not element.header)
    ctype = f"{_VECTOR_STEMS[element.name]}{components}" if is_named else name
    return VectorType(name, element, (components,), align, ctype)


def c_array(element: DType, shape: tuple[int, ...]) -> VectorType:
    suffix = "".join(f"[{length}]" for length in shape)
    return VectorType(element.name + suffix, element, shape, element.align, element.ctype + suffix)


def lay_out(name: str, members: Iterable[tuple[str, DType]], align: int = 1) -> Struct:
    """A struct with C's padding, aligned at least to `align`. As in C++, an empty one takes a byte."""
    fields, end = [], 0
    for member, dtype in members:
        member_align = _tensor_map_align() if base_type(dtype) == TENSOR_MAP else dtype.align
        fields.append(Field(member, dtype, round_up(end, member_align)))
        end = fields[-1].offset + dtype.size
        align = max(align, member_align)
    return Struct(name, tuple(fields), round_up(max(end, 1), align), align)


def _tensor_map_align() -> int:
    """The alignment of a CUtensorMap in the CUDA version that specrun is installed for."""
    from importlib.metadata import version

    return 64 if version("cuda-bindings").startswith("12.") else TENSOR_MAP.align


def dense_strides(shape: tuple[int, ...], size: int = 1) -> tuple[int, ...]:
    return tuple(size * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


# A CUtensorMap. A spec gives its settings, and the device encodes its bytes.
TENSOR_MAP = Struct("tensor_map", (Field("opaque", c_array(SCALARS["u64"], (16,)), 0),), size=128, align=128)


def _spellings() -> dict[str, DType]:
    found: dict[str, DType] = dict.fromkeys(("tensor_map", "cutensormap"), TENSOR_MAP)
    for name, scalar in SCALARS.items():
        words = [name, scalar.ctype, _VECTOR_STEMS.get(name, name), *_OTHER_SPELLINGS[name].split(", ")]
        found.update(dict.fromkeys(words, scalar))
    # Vectors come last, so that `float2` and `double2` name vectors and not complex numbers.
    for name, scalar in SCALARS.items():
        if scalar.kind not in ("int", "uint", "float") or scalar.size > 8 or name in QUANTIZED:
            continue
        stems = [word for word in (_VECTOR_STEMS.get(name), _VECTOR_ALIASES.get(name)) if word]
        for components in (1, 2, 3, 4):
            words = [f"{name}x{components}", *(f"{stem}{components}" for stem in stems)]
            found.update(dict.fromkeys(words, vector(scalar, components)))
    return found


_VECTOR_ALIASES = {"i64": "long", "u64": "ulong", "f16": "half", "bf16": "nv_bfloat16"}
_SPELLINGS = _spellings()
_ARRAY_SUFFIX = re.compile(r"(.*?)((?:\s*\[\s*\d{1,9}\s*\]){1,8})")


def find_type(spelling: str, structs: Mapping[str, Struct] | None = None) -> DType | None:
    """The type that a word names: a struct, scalar or vector in any spelling, with `[3]` for an array."""
    if structs and spelling in structs:
        return structs[spelling]
    if found := _SPELLINGS.get(" ".join(spelling.lower().split()).removeprefix("std::")):
        return found
    if len(spelling) < 200 and (array := _ARRAY_SUFFIX.fullmatch(spelling.strip())):
        element = find_type(array[1], structs)
        shape = tuple(int(length) for length in re.findall(r"\d+", array[2]))
        if element and 0 < element.size * prod(shape) < 2**31:
            return c_array(element, shape)
    return None


def named_type(spelling: str, structs: Mapping[str, Struct], position: Position | None) -> DType:
    """The type that a word names. Unlike `find_type`, it reports an unknown word as a spec error."""
    if found := find_type(spelling, structs):
        return found
    known = [*structs, *SCALARS, *_SPELLINGS]
    raise mistake(f"`{spelling}` is not a type", position, suggest(spelling, known, "types"))


def base_type(dtype: DType) -> Scalar | Struct:
    """The scalar or struct inside any vectors and C arrays, which only add axes to the NumPy data."""
    return base_type(dtype.element) if isinstance(dtype, VectorType) else dtype


def is_packed(dtype: DType) -> bool:
    """Whether two values share each byte of device memory."""
    return isinstance(dtype, Scalar) and dtype.packed_bits > 0


def byte_count(dtype: DType, elements: int) -> int:
    """The bytes that this many adjacent elements take in device memory."""
    return -(-elements // 2) if is_packed(dtype) else elements * dtype.size


def leaves(dtype: DType, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Scalar]]:
    """Each scalar field of a type, with the field names that lead to it."""
    base = base_type(dtype)
    if isinstance(base, Scalar):
        yield path, base
    else:
        for field in base.fields:
            yield from leaves(field.type, (*path, field.name))


def scalars_in(dtype: DType, offset: int = 0) -> Iterator[tuple[int, Scalar]]:
    """Every single scalar in one element, with its byte offset."""
    if isinstance(dtype, Scalar):
        yield offset, dtype
    elif isinstance(dtype, VectorType):
        for place in range(prod(dtype.shape)):
            yield from scalars_in(dtype.element, offset + place * dtype.element.size)
    else:
        for field in dtype.fields:
            yield from scalars_in(field.type, offset + field.offset)


@dataclass(frozen=True)
class ArrayFormat:
    """A CUDA array's channel format. CUDA has none of 64 bits, so `f64` takes two `i32` channels."""

    scalar: Scalar
    code: int
    channels_each: int = 1


# The codes are those of the driver's CUarray_format.
ARRAY_FORMATS: Mapping[str, ArrayFormat] = {
    name: ArrayFormat(SCALARS[name], code, 2 if name == "f64" else 1)
    for name, code in (
        *(("u8", 0x01), ("u16", 0x02), ("u32", 0x03), ("i8", 0x08), ("i16", 0x09), ("i32", 0x0A)),
        *(("f16", 0x10), ("f32", 0x20), ("f64", 0x0A)),
    )
}


def array_format_of(code: int) -> ArrayFormat:
    """The format of one hardware channel with this CUarray_format value."""
    return next(found for found in ARRAY_FORMATS.values() if found.code == code)
