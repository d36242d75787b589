"""Read the DWARF debug information that a `-G` compile appends to its PTX, as lines of `.b8` and `.b32`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import IntEnum


class DwarfTag(IntEnum):
    """The `DW_TAG_` values that specrun reads."""

    ARRAY = 0x01
    CLASS = 0x02
    ENUMERATION = 0x04
    PARAMETER = 0x05
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCT = 0x13
    TYPEDEF = 0x16
    INHERITANCE = 0x1C
    BASE = 0x24
    CONST = 0x26
    FUNCTION = 0x2E
    VARIABLE = 0x34
    VOLATILE = 0x35
    RESTRICT = 0x37


class DwarfAttribute(IntEnum):
    """The `DW_AT_` values that specrun reads."""

    NAME = 0x03
    SIZE = 0x0B
    BIT_SIZE = 0x0D
    VALUE = 0x1C
    ORIGIN = 0x31
    COUNT = 0x37
    LOCATION = 0x38
    FILE = 0x3A
    LINE = 0x3B
    ENCODING = 0x3E
    TYPE = 0x49
    SYMBOL = 0x2007


_FIXED_FORMS = {
    0x01: 8,
    0x05: 2,
    0x06: 4,
    0x07: 8,
    0x0B: 1,
    0x0C: 1,
    0x10: 4,
    0x11: 1,
    0x12: 2,
    0x13: 4,
    0x19: 0,
}
_BLOCK_FORMS = {0x0A: 1, 0x03: 2, 0x04: 4}
_STRING_FORM, _SIGNED_FORM = 0x08, 0x0D
_UNIT_HEADER_SIZE = 11


@dataclass
class DebugEntry:
    """A DWARF debugging information entry, with its numeric and string attributes and its children."""

    tag: int
    numbers: dict[int, int] = field(default_factory=dict)
    strings: dict[int, str] = field(default_factory=dict)
    children: list[DebugEntry] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.strings.get(DwarfAttribute.NAME, "")


class _Reader:
    def __init__(self, content: bytes, at: int = 0) -> None:
        self.content, self.at = content, at

    def take(self, size: int) -> bytes:
        self.at += size
        return self.content[self.at - size : self.at]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def leb128(self, signed: bool = False) -> int:
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.fixed(1)
            value |= (byte & 0x7F) << shift
            shift += 7
        return value - (1 << shift) if signed and byte & 0x40 else value

    def string(self) -> str:
        return self.take(self.content.index(0, self.at) + 1 - self.at)[:-1].decode("utf-8", "replace")


def read_entries(ptx: str) -> dict[int, DebugEntry]:
    """Return every entry, keyed by the offset that other entries use to refer to it."""
    layouts = _abbreviations(_Reader(_section(ptx, "debug_abbrev")))
    reader = _Reader(_section(ptx, "debug_info"), _UNIT_HEADER_SIZE)
    entries, parents = {}, [DebugEntry(0)]
    while reader.at < len(reader.content) and parents:
        offset = reader.at
        if not (code := reader.leb128()):
            parents.pop()
            continue
        tag, has_children, attributes = layouts[code]
        entry = entries[offset] = DebugEntry(tag)
        for attribute, form in attributes:
            _read_value(reader, entry, attribute, form)
        parents[-1].children.append(entry)
        if has_children:
            parents.append(entry)
    return entries


def _read_value(reader: _Reader, entry: DebugEntry, attribute: int, form: int) -> None:
    if form == _STRING_FORM:
        entry.strings[attribute] = reader.string()
    elif form in _FIXED_FORMS:
        entry.numbers[attribute] = reader.fixed(_FIXED_FORMS[form])
    elif form in _BLOCK_FORMS:
        # The only block that matters is a member's location: one opcode, followed by the member's offset.
        entry.numbers[attribute] = _Reader(reader.take(reader.fixed(_BLOCK_FORMS[form])), 1).leb128()
    else:
        entry.numbers[attribute] = reader.leb128(signed=form == _SIGNED_FORM)


def _abbreviations(reader: _Reader) -> dict[int, tuple[int, bool, list[tuple[int, int]]]]:
    layouts = {}
    while code := reader.leb128():
        tag, has_children = reader.leb128(), bool(reader.fixed(1))
        layouts[code] = tag, has_children, list(iter(lambda: (reader.leb128(), reader.leb128()), (0, 0)))
    return layouts


def _section(ptx: str, name: str) -> bytes:
    """Return a section's bytes, with zeros in place of the addresses of labels."""
    body = re.search(rf"\.section\s+\.{name}\s*\{{([^}}]*)", ptx)
    content = bytearray()
    for run, bits, values in re.findall(r"((?:\.b8 [\d,]+\n)+)|\.b(\d+) (.*)", body[1] if body else ""):
        content += bytes(map(int, run[4:-1].replace("\n.b8 ", ",").split(","))) if run else b""
        for value in values.split(",") if values else ():
            number = int(value) % (1 << int(bits)) if value.lstrip("-").isdigit() else 0
            content += number.to_bytes(int(bits) // 8, "little")
    return bytes(content)
