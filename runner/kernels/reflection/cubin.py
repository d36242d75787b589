"""Read the kernels and variables of a cubin, which is an ELF file with NVIDIA's own attribute sections."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from specrun.kernels.compiler.options import Architecture
from specrun.kernels.module import Kernel, ModuleVariable, Parameter
from specrun.kernels.names import demangle

MAGIC = b"\x7fELF"
_CUDA_MACHINE = 190
_RELOCATABLE = 1
_NO_BITS = 8
_OBJECT, _FUNCTION, _OLD_CUDA_OBJECT = 1, 2, 13
_ENTRY_FLAG = 0x10
_SIZED_FORMAT = 4
_VARIABLE_SECTIONS = (".nv.global", ".nv.global.init", ".nv.constant3")

# Attributes of `.nv.info`.
_MAX_THREADS, _REQUIRED_BLOCK, _PARAMETER, _REGISTERS, _CLUSTER, _LARGE_PARAMETER = 5, 16, 23, 47, 61, 69
# An attribute of `.nv.compat`.
_ARCHITECTURE_SPECIFIC = 9

# From compute capability 9.0 on, a kernel's shared section begins with bytes that the system reserves.
_RESERVED_SHARED = 1024


@dataclass(frozen=True)
class Cubin:
    """The kernels and variables in a cubin. Their parameters have sizes and offsets, but no types."""

    architecture: Architecture
    kernels: tuple[Kernel, ...]
    variables: tuple[ModuleVariable, ...]


@dataclass(frozen=True)
class _Section:
    name: str
    size: int
    content: bytes


@dataclass(frozen=True)
class _ElfSymbol:
    name: str
    offset: int
    size: int
    is_kernel: bool
    variable_section: _Section | None


def read_cubin(image: bytes, before_linking: bool = False) -> Cubin:
    """Parse a cubin. If it is not a valid one, raise ValueError with the reason in plain words."""
    try:
        kind, machine = struct.unpack_from("<HH", image, 16)
        if machine != _CUDA_MACHINE:
            raise ValueError("it contains code for the host, not for a GPU")
        if kind == _RELOCATABLE and not before_linking:
            raise ValueError("it was built with `-rdc` or `-dc`, and has not been linked")
        return _read(image)
    except (struct.error, IndexError, KeyError, OverflowError):
        raise ValueError("it is cut short or damaged") from None


def _read(image: bytes) -> Cubin:
    (flags,) = struct.unpack_from("<I", image, 48)
    in_order = _sections(image)
    sections = {section.name: section for section in in_order}
    architecture = _architecture(image[8], flags, sections.get(".nv.compat"))
    counts = (value for code, value in _attributes(sections.get(".nv.info")) if code == _REGISTERS)
    registers = dict(struct.unpack("<II", value) for value in counts)
    kernels, variables = [], []
    for index, symbol in enumerate(_symbols(in_order)):
        if symbol.is_kernel:
            kernels.append(_kernel(symbol.name, sections, registers.get(index), architecture))
        elif symbol.variable_section:
            variables.append(ModuleVariable(demangle(symbol.name), symbol.name, symbol.size))
    return Cubin(architecture, tuple(kernels), tuple(variables))


def initial_values(image: bytes) -> dict[str, bytes]:
    """The initial bytes of a valid cubin's variables, without those that the loader fills with addresses."""
    sections, values = _sections(image), {}
    relocated = {
        (section.name.removeprefix(prefix), offset)
        for section in sections
        for prefix, entry in ((".rel", "<Q8x"), (".rela", "<Q16x"))
        if section.name.removeprefix(prefix) in _VARIABLE_SECTIONS and section.name.startswith(prefix)
        for (offset,) in struct.iter_unpack(entry, section.content)
    }
    for symbol in _symbols(sections):
        section, span = symbol.variable_section, range(symbol.offset, symbol.offset + symbol.size)
        if section and not any(name == section.name and offset in span for name, offset in relocated):
            values[symbol.name] = section.content[span.start : span.stop] or bytes(symbol.size)
    return values


def embedded_ptx(image: bytes) -> str | None:
    """The PTX that a valid cubin was made from. It is there, without line numbers, after `-lineinfo`."""
    texts = [section.content for section in _sections(image) if section.name.startswith(".nv_debug_ptx_txt")]
    return texts[0].replace(b"\0", b"\n").decode("utf-8", "replace") if len(texts) == 1 else None


def _symbols(in_order: list[_Section]) -> Iterator[_ElfSymbol]:
    contents = {section.name: section.content for section in in_order}
    with_variables = {index: each for index, each in enumerate(in_order) if each.name in _VARIABLE_SECTIONS}
    for name, kind, other, section, offset, size in struct.iter_unpack("<IBBHQQ", contents[".symtab"]):
        yield _ElfSymbol(
            _string(contents[".strtab"], name),
            offset,
            size,
            kind & 0xF == _FUNCTION and bool(other & _ENTRY_FLAG),
            with_variables.get(section) if kind & 0xF in (_OBJECT, _OLD_CUDA_OBJECT) else None,
        )


def _architecture(version: int, flags: int, compatibility: _Section | None) -> Architecture:
    """Version 8 of the format moved the number and the flag for `a`. CUDA 13 moved that flag to a section."""
    number, flag = (flags >> 8 & 0xFF, flags & 0x8) if version >= 8 else (flags & 0xFF, flags & 0x800)
    is_specific = flag or any(
        code == _ARCHITECTURE_SPECIFIC and value[0] for code, value in _attributes(compatibility)
    )
    return Architecture(number, "a" if is_specific else "")


def _sections(image: bytes) -> list[_Section]:
    segments, table, segment_size, segment_count, entry_size, count, names = struct.unpack_from(
        "<QQ6xHHHHH", image, 32
    )
    headers = [struct.unpack_from("<II16xQQ24x", image, table + entry_size * index) for index in range(count)]
    if segments + segment_size * segment_count > len(image):
        raise IndexError
    strings = image[headers[names][2] :][: headers[names][3]]
    return [
        _Section(_string(strings, name), size, b"" if kind == _NO_BITS else image[offset : offset + size])
        for name, kind, offset, size in headers
    ]


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.find(b"\0", offset)].decode("utf-8", "replace")


def _attributes(section: _Section | None) -> Iterator[tuple[int, bytes]]:
    content, at = section.content if section else b"", 0
    while at < len(content):
        form, code, size = struct.unpack_from("<BBH", content, at)
        # A short value is stored in place of the size.
        start, end = (at + 4, at + 4 + size) if form == _SIZED_FORMAT else (at + 2, at + 4)
        yield code, content[start:end]
        at = end


def _kernel(
    symbol: str, sections: dict[str, _Section], registers: int | None, architecture: Architecture
) -> Kernel:
    parameters: dict[int, Parameter] = {}
    sizes: dict[int, tuple[int, int, int]] = {}
    for code, value in _attributes(sections[f".nv.info.{symbol}"]):
        if code in (_PARAMETER, _LARGE_PARAMETER):
            ordinal, offset, packed = struct.unpack("<4xHHI", value)
            size = packed >> 18 if code == _PARAMETER else packed & 0xFFFF
            parameters[ordinal] = Parameter(None, f"{size} bytes", offset, size, None)
        elif code in (_MAX_THREADS, _REQUIRED_BLOCK, _CLUSTER):
            sizes[code] = struct.unpack("<III", value)
    shared = sections[name].size if (name := f".nv.shared.{symbol}") in sections else 0
    return Kernel(
        name=demangle(symbol),
        symbol=symbol,
        parameters=tuple(parameters[ordinal] for ordinal in range(len(parameters))),
        static_shared=max(shared - _RESERVED_SHARED, 0) if architecture.number >= 90 else shared,
        registers=registers,
        max_threads=prod(sizes[_MAX_THREADS]) if _MAX_THREADS in sizes else None,
        required_block=sizes.get(_REQUIRED_BLOCK),
        required_cluster=sizes.get(_CLUSTER),
    )
