"""Reads what PTX declares of its kernels and source files, without parsing its instructions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from specrun.dtypes import SCALARS, DType, round_up
from specrun.kernels.module import Kernel, Parameter
from specrun.kernels.names import demangle
from specrun.results import Position

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?[^{;]*([{;])")
_PARAMETER = re.compile(r"\.([bsuf])(\d+)\b.*?([\w$%]+)\s*(?:\[\s*(\d{1,9})\s*\])?\s*$", re.DOTALL)
_FILE = re.compile(r'(\.file\s+(\d+)\s+)"((?:\\.|[^"\\\n])*)"')
_LOC = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)")
_TYPE_PREFIXES = {"s": "i", "u": "u", "f": "f"}


def without_comments(ptx: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), ptx)


def entries(ptx: str) -> Iterator[tuple[Kernel, int]]:
    """Each kernel that the PTX defines, with the line of its `.entry`."""
    ptx = without_comments(ptx)
    for match in _ENTRY.finditer(ptx):
        if match[3] == "{":
            parameters = tuple(_parameters(match[1], match[2] or ""))
            yield Kernel(demangle(match[1]), match[1], parameters), ptx.count("\n", 0, match.start()) + 1


def with_ptx_types(kernels: Iterable[Kernel], ptx: str) -> list[Kernel]:
    """Kernels from a cubin, which knows only sizes, with what their PTX tells besides."""
    declared = {kernel.symbol: kernel.parameters for kernel, _ in entries(ptx)}
    typed = []
    for kernel in kernels:
        pairs = zip(declared.get(kernel.symbol, kernel.parameters), kernel.parameters, strict=False)
        parameters = tuple(replace(named, offset=placed.offset) for named, placed in pairs)
        typed.append(replace(kernel, parameters=parameters))
    return typed


def _parameters(symbol: str, text: str) -> Iterator[Parameter]:
    end = 0
    for declaration in text.split(","):
        if not (match := _PARAMETER.search(declaration)):
            continue
        kind, bits, name, count = match.groups()
        width = max(int(bits) // 8, 1)
        # An `.align` after `.ptr` speaks of the memory pointed to.
        align = re.search(r"\.align\s+([1-9]\d{0,8})", declaration.partition(".ptr")[0])
        dtype: DType | None = None if count else SCALARS.get(f"{_TYPE_PREFIXES.get(kind)}{bits}")
        offset, size = round_up(end, int(align[1]) if align else width), width * int(count or 1)
        spelling = f".{kind}{bits}" + (f"[{count}]" if count else "")
        yield Parameter(
            None if name.startswith(f"{symbol}_param_") else name, spelling, offset, size, dtype, True
        )
        end = offset + size


def line_files(ptx: str) -> dict[int, str]:
    """The path of each `.file` number."""
    return {int(match[2]): _unescaped(match[3]) for match in _FILE.finditer(ptx)}


def _unescaped(text: str) -> str:
    escape = re.compile(rb"\\([0-3][0-7]{2})|\\(.)")
    return os.fsdecode(escape.sub(lambda match: match[2] or bytes([int(match[1], 8)]), os.fsencode(text)))


def with_files_as_given(ptx: str, paths: Iterable[str]) -> str:
    """NVRTC makes every `.file` absolute, and findings should name a file as the user did."""
    given = {os.path.abspath(path): path for path in set(paths) if '"' not in path}  # noqa: PTH100

    def restore(match: re.Match[str]) -> str:
        path = given.get(os.path.abspath(_unescaped(match[3])))  # noqa: PTH100
        return f'{match[1]}"{path}"' if path else match[0]

    return _FILE.sub(restore, ptx)


def source_of_line(ptx: str, line: int) -> Position | None:
    """The source position that a line of compiled PTX came from."""
    places, files = _LOC.findall("\n".join(ptx.split("\n")[:line])), line_files(ptx)
    for file, source_line, column in reversed(places):
        if int(source_line) and int(file) in files:
            return Position(files[int(file)], int(source_line), int(column))
    return None
