"""Writes the text that NVRTC compiles. Host code turns into spaces, so that lines and columns survive."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import PurePosixPath

from specrun.kernels.cpp import libraries
from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.includes import File, Include, Unit
from specrun.kernels.cpp.selection import Fate, Selection
from specrun.kernels.cpp.tokens import Token
from specrun.kernels.module import Source
from specrun.kernels.nvrtc import Program, toolkit_has

Edit = tuple[int, int, str]

_ENDINGS: dict[Fate, str] = {"incomplete": ";", "deleted": "=delete;", "empty": "{}"}
# nvcc on Linux defines these. CUDA's own headers must not see them under NVRTC, so only the user's tests change.
_DEFINED_BY_NVCC = ("__NVCC__", "__linux__", "__unix__")
_DEVICE_SUFFIXES = (".cuh", ".cu", ".inc", ".inl")


def device_program(unit: Unit, selection: Selection) -> Program:
    """The device code, with the main file's own line numbers."""
    headers = libraries.stand_ins()
    texts = {path: _rewrite(file, selection, headers) for path, file in unit.files.items()}
    headers |= {name: f'#include "{path}"\n' for name, path in unit.computed.items()}
    headers |= texts
    included = {include.name for file in unit.files.values() for include in file.includes}
    headers[libraries.PRELUDE] = libraries.prelude(selection.words, included, selection.named)
    return Program(unit.main.path, texts[unit.main.path], headers)


def at_true_lines(text: str, source: Source, main: File) -> str:
    """Move the main file to where it lies in the spec or template, for line info and the text of `assert`."""
    lines = text.split("\n")
    indent = " " * max(source.origin.column - 1, 0)
    for number, start in enumerate(main.line_starts):
        if start not in main.scan.line_starts:
            continue
        if source.lines or number == 0:
            place = source.place(number + 1)
            name = place.file.replace("\\", "\\\\").replace('"', '\\"')
            lines[number] = f'#line {max(place.line, 1)} "{name}"\n{indent}{lines[number]}'
        else:
            lines[number] = indent + lines[number]
    return "\n".join(lines)


def _rewrite(file: File, selection: Selection, headers: dict[str, str]) -> str:
    tokens = sorted(file.scan.tokens + file.scan.alternatives, key=lambda token: token.start)
    edits: dict[int, Edit] = {}
    for include in file.includes:
        if not include.only_asks or include.path:
            edits[include.start] = (include.start, include.end, f'"{_header(include, selection, headers)}"')
    for directive in file.scan.directives:
        if directive.name in ("if", "elif", "ifdef", "ifndef"):
            asked = (token for token in directive.tokens if token.text in _DEFINED_BY_NVCC)
            edits |= {token.start: (token.start, token.end, "__CUDACC__") for token in asked}
        elif directive.name == "define":
            tokens += (
                directive.tokens if _lies_in_macro(file, selection, directive.start, directive.end) else []
            )
    tokens.sort(key=lambda token: token.start)
    for declaration, fate in selection.fates.items():
        if declaration.file is file and fate != "kept":
            edits |= {edit[0]: edit for edit in _removal(declaration, fate, tokens)}
    return _apply(file.text, sorted(edits.values()))


def _lies_in_macro(file: File, selection: Selection, start: int, end: int) -> bool:
    return any(found.file is file and start < found.start < end for found in selection.launchers)


def _removal(declaration: Declaration, fate: Fate, tokens: list[Token]) -> Iterator[Edit]:
    start = declaration.start if fate == "gone" else declaration.head_end or declaration.start
    first, last = (bisect_left(tokens, at, key=lambda token: token.start) for at in (start, declaration.end))
    for token in tokens[first:last]:
        ending = _ENDINGS.get(fate, "") if token.start == start else ""
        yield token.start, token.end, ending or re.sub(r"[^\n\\]|\\(?!\n)", " ", token.text)
    for include in declaration.file.includes:
        if start < include.start < declaration.end and not include.only_asks:
            yield include.start, include.end, f'"{libraries.NOTHING}"'


def _header(include: Include, selection: Selection, headers: dict[str, str]) -> str:
    """The name under which NVRTC finds what serves for this header."""
    if include.path:
        return include.path
    if toolkit_has(include.name):
        name, text = libraries.library_header(include.name, selection.words)
    elif include.quoted and PurePosixPath(include.name).suffix in _DEVICE_SUFFIXES:
        # This is device code by its name, so the compiler is left to miss it.
        return include.name
    else:
        name, text = libraries.absent_header(include.name)
    if text is not None:
        headers[name] = text
    return name


def _apply(text: str, edits: list[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:], "\n"])
