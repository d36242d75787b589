"""Find the names and types of kernel parameters and of variables in the DWARF of a debug compile."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from specrun.dtypes import SCALARS, DType, Field, Struct, c_array, find_type, round_up
from specrun.kernels.module import CHAR, Kernel, ModuleVariable, handle_type, pointer_type
from specrun.kernels.names import demangle
from specrun.kernels.reflection.dwarf import DebugEntry, DwarfAttribute, DwarfTag, read_entries

_BASE_PREFIXES = {4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}
_BOOLEAN_ENCODING = 2
_QUALIFIERS = (DwarfTag.CONST, DwarfTag.VOLATILE, DwarfTag.RESTRICT)
_TYPEDEFS: dict[str, DType] = {
    "cudaTextureObject_t": handle_type("texture"),
    "cudaSurfaceObject_t": handle_type("surface"),
    "cuFloatComplex": SCALARS["c64"],
    "cuDoubleComplex": SCALARS["c128"],
}
# CUDA's structs that a spec knows as one number, or as a vector under another name.
_STRUCTS = {
    **{"__half": "f16", "__half2": "f16x2", "__nv_bfloat16": "bf16", "__nv_bfloat162": "bf16x2"},
    **{"__nv_fp8_e4m3": "f8e4m3", "__nv_fp8x2_e4m3": "f8e4m3x2", "__nv_fp8x4_e4m3": "f8e4m3x4"},
    **{"__nv_fp8_e5m2": "f8e5m2", "__nv_fp8x2_e5m2": "f8e5m2x2", "__nv_fp8x4_e5m2": "f8e5m2x4"},
    **{"complex<float>": "c64", "complex<double>": "c128", "dim3": "u32x3"},
    "CUtensorMap_st": "tensor_map",
}
_VECTOR = re.compile(r"((?:u?(?:char|short|int|long|longlong)|float|double)[1-4])(_\d\da)?")
# Pointers within structs can form a cycle, so they are followed only this far.
_MAX_INDIRECTION = 3


class DebugInfo:
    """The DWARF of one module, indexed by symbol."""

    def __init__(self, debug_ptx: str, library_types: Mapping[str, str]) -> None:
        """`library_types` are further structs that are one number. The DWARF has no namespaces."""
        self._library_types = library_types
        self._entries = read_entries(debug_ptx)
        self._by_symbol = {
            entry.strings.get(DwarfAttribute.SYMBOL, entry.name): entry
            for entry in self._entries.values()
            if entry.tag == DwarfTag.FUNCTION
            or (entry.tag == DwarfTag.VARIABLE and DwarfAttribute.SYMBOL in entry.strings)
        }
        self._by_name = {
            demangle(symbol): entry for symbol, entry in self._by_symbol.items() if _is_private(symbol)
        }
        self._types: dict[tuple[int, int], DType | None] = {}

    def _entry(self, symbol: str) -> DebugEntry | None:
        return self._by_symbol.get(symbol) or self._by_name.get(demangle(symbol))

    def line_of(self, kernel: Kernel) -> tuple[int, int]:
        """Return the kernel's `.file` number and line, or zeros if they are unknown."""
        numbers = (self._entry(kernel.symbol) or DebugEntry(0)).numbers
        return numbers.get(DwarfAttribute.FILE, 0), numbers.get(DwarfAttribute.LINE, 0)

    def describe_kernel(self, kernel: Kernel) -> Kernel:
        children = (self._entry(kernel.symbol) or DebugEntry(0)).children
        entries = [child for child in children if child.tag == DwarfTag.PARAMETER]
        if len(entries) != len(kernel.parameters):
            return kernel
        names = [entry.name for entry in entries]
        parameters = []
        for parameter, entry in zip(kernel.parameters, entries, strict=True):
            declared = self._target(entry)
            # The parameters of a pack all have its name.
            name = entry.name if entry.name and names.count(entry.name) == 1 else None
            dtype = self._sized(declared, parameter.size)
            spelling = self._spelling(self._unqualified(declared, _QUALIFIERS))
            parameters.append(replace(parameter, name=name, spelling=spelling, type=dtype, from_ptx=False))
        return replace(kernel, parameters=tuple(parameters))

    def describe_variable(self, variable: ModuleVariable) -> ModuleVariable:
        entry = self._entry(variable.symbol)
        return replace(variable, type=self._sized(self._target(entry), variable.size)) if entry else variable

    def _sized(self, entry: DebugEntry | None, size: int) -> DType | None:
        dtype = self._type(entry, 0)
        return dtype if dtype and dtype.size == size else None

    def _target(self, entry: DebugEntry) -> DebugEntry | None:
        return self._entries.get(entry.numbers.get(DwarfAttribute.TYPE, -1))

    def _unqualified(self, entry: DebugEntry | None, tags: tuple[DwarfTag, ...]) -> DebugEntry | None:
        while entry and entry.tag in tags:
            entry = self._target(entry)
        return entry

    def _is_const(self, entry: DebugEntry | None) -> bool:
        inner = self._unqualified(
            entry, (DwarfTag.VOLATILE, DwarfTag.RESTRICT, DwarfTag.TYPEDEF, DwarfTag.ARRAY)
        )
        return inner is not None and inner.tag == DwarfTag.CONST

    def _type(self, entry: DebugEntry | None, depth: int) -> DType | None:
        if entry is None or depth > _MAX_INDIRECTION:
            return None
        if (id(entry), depth) not in self._types:
            self._types[id(entry), depth] = self._new_type(entry, depth)
        return self._types[id(entry), depth]

    def _new_type(self, entry: DebugEntry, depth: int) -> DType | None:
        target, bits = self._target(entry), 8 * entry.numbers.get(DwarfAttribute.SIZE, 0)
        match entry.tag:
            case DwarfTag.TYPEDEF if entry.name in _TYPEDEFS:
                return _TYPEDEFS[entry.name]
            case DwarfTag.TYPEDEF:
                dtype = self._type(target, depth)
                is_unnamed = isinstance(dtype, Struct) and not dtype.name
                return replace(dtype, name=_type_name(entry)) if dtype and is_unnamed else dtype
            case DwarfTag.CONST | DwarfTag.VOLATILE | DwarfTag.RESTRICT:
                return self._type(target, depth)
            case DwarfTag.POINTER | DwarfTag.REFERENCE:
                return pointer_type(self._type(target, depth + 1), self._is_const(target))
            case DwarfTag.BASE if entry.numbers.get(DwarfAttribute.ENCODING) == _BOOLEAN_ENCODING:
                return SCALARS["bool"]
            case DwarfTag.BASE if entry.name == "char":
                return CHAR
            case DwarfTag.BASE:
                return SCALARS.get(
                    f"{_BASE_PREFIXES.get(entry.numbers.get(DwarfAttribute.ENCODING, 0))}{bits}"
                )
            case DwarfTag.ENUMERATION:
                # The DWARF leaves out an enum's underlying type, so its sign is inferred from its values.
                values = (child.numbers.get(DwarfAttribute.VALUE, 0) for child in entry.children)
                return SCALARS.get(f"{'u' if 2 * max(values, default=0) >= 1 << bits else 'i'}{bits}")
            case DwarfTag.ARRAY:
                element, shape = self._type(target, depth), _shape(entry)
                return c_array(element, shape) if element and all(shape) else None
            case DwarfTag.STRUCT | DwarfTag.CLASS:
                return _known_struct(entry, self._library_types) or self._struct(entry, depth)
        return None

    def _struct(self, entry: DebugEntry, depth: int) -> Struct | None:
        fields: list[Field] = []
        for member in (
            child for child in entry.children if child.tag in (DwarfTag.MEMBER, DwarfTag.INHERITANCE)
        ):
            dtype, offset = (
                self._type(self._target(member), depth),
                member.numbers.get(DwarfAttribute.LOCATION, 0),
            )
            if dtype is None or DwarfAttribute.BIT_SIZE in member.numbers or member.name == "__vptr":
                return None
            is_base = member.tag == DwarfTag.INHERITANCE or member.name.startswith("__b_") or not member.name
            if is_base and isinstance(dtype, Struct):
                fields += [replace(field, offset=offset + field.offset) for field in dtype.fields]
            elif not member.name.startswith("__nv_no_debug_dummy"):
                fields.append(Field(member.name, dtype, offset))
        size = entry.numbers.get(DwarfAttribute.SIZE, 0)
        if not size or len({field.name for field in fields}) < len(fields):
            return None
        return Struct(_type_name(entry), tuple(fields), size, _alignment(fields, size))

    def _spelling(self, entry: DebugEntry | None) -> str:
        if entry is None:
            return "void"
        target = self._target(entry)
        match entry.tag:
            case DwarfTag.POINTER | DwarfTag.REFERENCE:
                return self._spelling(target) + ("*" if entry.tag == DwarfTag.POINTER else "&")
            case DwarfTag.CONST:
                inner = self._spelling(target)
                return f"{inner} const" if inner.endswith("*") else f"const {inner}"
            case DwarfTag.VOLATILE | DwarfTag.RESTRICT:
                return self._spelling(target)
            case DwarfTag.BASE if entry.name.startswith("**"):
                return "unsigned __int128" if "UNSIGNED" in entry.name else "__int128"
            case DwarfTag.ARRAY:
                return self._spelling(target) + "".join(f"[{length}]" for length in _shape(entry))
        return _type_name(entry) or "an unnamed type"


def _is_private(symbol: str) -> bool:
    """Return whether a symbol is private to its file. It may then differ from one compile to the next."""
    return "_GLOBAL__N_" in symbol or "_INTERNAL_" in symbol


def _shape(array: DebugEntry) -> tuple[int, ...]:
    return tuple(child.numbers.get(DwarfAttribute.COUNT, 0) for child in array.children)


def without_scope(name: str) -> str:
    return re.sub(r"^(\w+::)+", "", name)


def _type_name(entry: DebugEntry) -> str:
    return without_scope(demangle(entry.name))


def builtin_struct(name: str, library_types: Mapping[str, str]) -> DType | None:
    """Return the type for one of CUDA's vectors, or for a struct that a spec knows as one number."""
    vector = _VECTOR.fullmatch(name)
    known = vector[1] if vector else library_types.get(name) or _STRUCTS.get(name)
    return find_type(known) if known else None


def _known_struct(entry: DebugEntry, library_types: Mapping[str, str]) -> DType | None:
    dtype = builtin_struct(_type_name(entry), library_types)
    # A struct that the code never looks into has no size in the DWARF.
    fits = dtype is not None and entry.numbers.get(DwarfAttribute.SIZE, 0) in (0, dtype.size)
    return dtype if fits else None


def _alignment(fields: list[Field], size: int) -> int:
    """Return the smallest alignment that explains a struct's size. The DWARF does not record it."""
    align = max((field.type.align for field in fields), default=1)
    end = max((field.offset + field.type.size for field in fields), default=size)
    while round_up(end, align) < size:
        align *= 2
    while size % align:
        align //= 2
    return align
