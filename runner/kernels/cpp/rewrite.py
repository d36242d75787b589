"""Write the text that NVRTC compiles. Host code is replaced by spaces, which preserves lines and columns."""

from __future__ import annotations

import platform
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from specrun.kernels.cache import digest
from specrun.kernels.compiler import toolkit
from specrun.kernels.compiler.nvrtc import NvrtcProgram
from specrun.kernels.cpp import libraries
from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.defines import hide_user_defines, own_definitions
from specrun.kernels.cpp.dialect import compound_literal_brackets, const_of_number
from specrun.kernels.cpp.includes import CppFile, Include, TranslationUnit
from specrun.kernels.cpp.selection import DeviceCodeSelection, Disposition
from specrun.kernels.cpp.tokens import CppToken
from specrun.kernels.module import ModuleSource
from specrun.results import Position

Edit = tuple[int, int, str]

_ENDINGS: dict[Disposition, str] = {"incomplete": ";", "deleted": "=delete;", "empty": "{}"}
# nvcc defines these. CUDA's own headers must not see them under NVRTC, so only the user's `#if`s change.
_DEFINED_BY_NVCC = {
    **dict.fromkeys(("__NVCC__", "__linux__", "__linux", "__unix__", "__unix"), "__CUDACC__"),
    f"__{platform.machine()}__": "__CUDACC__",
    "__GNUC__": "SPECRUN_GNUC",
}
_DEVICE_SUFFIXES = (".cuh", ".cu", ".inc", ".inl")


def device_programs(
    source: ModuleSource, unit: TranslationUnit, selection: DeviceCodeSelection, standard_names: set[str]
) -> tuple[NvrtcProgram, NvrtcProgram]:
    """Return the device code twice: with the main file's line numbers, and the spec's or template's."""
    headers: dict[str, str] = {}

    def header(include: Include, file: CppFile) -> str:
        return f'"{_header(include, file, selection, headers)}"'

    texts = {
        path: device_text(file, selection, header, _as_under_nvcc(file, selection))
        for path, file in unit.files.items()
    }
    headers = {
        name: hide_user_defines(text, unit) for name, text in headers.items()
    } | libraries.empty_headers()
    headers |= {_alias(path): _line(Position(path, 1)) + text for path, text in texts.items()}
    headers |= {name: f'#include "{_alias(path)}"\n' for name, path in unit.computed.items()}
    included = {include.name for file in unit.files.values() for include in file.includes}
    undeclared = {word for word in selection.words if not selection.named(word)}
    headers[libraries.PRELUDE] = libraries.prelude(undeclared, included, standard_names)
    headers[libraries.PRELUDE] += own_definitions(unit.defines)
    name = _alias(unit.main.path)
    placed = _with_line_directives(texts[unit.main.path], source, unit.main)
    program = NvrtcProgram(name, headers[name], source.place(1), headers)
    return program, replace(program, text=placed)


def _alias(path: str) -> str:
    """Return a path in no real folder, so that NVRTC cannot open neighbouring files unknown to the cache."""
    return f"specrun/files/{digest(path)[:16]}"


def _line(place: Position) -> str:
    name = place.file.replace("\\", "\\\\").replace('"', '\\"')
    return f'#line {max(place.line, 1)} "{name}"\n'


def _with_line_directives(text: str, source: ModuleSource, main: CppFile) -> str:
    lines = text.split("\n")
    indent = " " * max(source.origin.column - 1, 0)
    for number, start in enumerate(main.line_starts):
        if start in main.scan.line_starts:
            directive = _line(source.place(number + 1)) if source.lines or number == 0 else ""
            lines[number] = directive + indent + lines[number]
    return "\n".join(lines)


def _as_under_nvcc(file: CppFile, selection: DeviceCodeSelection) -> Iterator[Edit]:
    """Yield the edits that make NVRTC read the file as nvcc would. They use macros from prelude.h."""
    for directive in file.scan.directives:
        if directive.name in ("if", "elif", "ifdef", "ifndef"):
            asked = (token for token in directive.tokens if token.text in _DEFINED_BY_NVCC)
            yield from ((token.start, token.end, _DEFINED_BY_NVCC[token.text]) for token in asked)
    for declaration, disposition in selection.dispositions.items():
        if declaration.file is file and disposition == "kept" and (const := const_of_number(declaration)):
            yield const.start, const.end, "__cxp"


def device_text(
    file: CppFile,
    selection: DeviceCodeSelection,
    header: Callable[[Include, CppFile], str],
    more: Iterable[Edit] = (),
) -> str:
    """Return a file without its host code. `header` returns the new name, with quotes, for an include."""
    tokens = sorted(file.scan.tokens + file.scan.alternatives, key=lambda token: token.start)
    edits = {edit[0]: edit for edit in more}
    for include in file.includes:
        if not include.is_has_include or include.path:
            edits[include.start] = (include.start, include.end, header(include, file))
    for directive in file.scan.directives:
        if directive.name == "define":
            tokens += (
                directive.tokens if _has_launcher(file, selection, directive.start, directive.end) else []
            )
    tokens.sort(key=lambda token: token.start)
    edits |= {token.start: (token.start, token.end, " ") for token in compound_literal_brackets(tokens)}
    for declaration, disposition in selection.dispositions.items():
        if declaration.file is file and disposition != "kept":
            edits |= {edit[0]: edit for edit in _removal(declaration, disposition, tokens)}
    return _apply(file.text, sorted(edits.values()))


def _has_launcher(file: CppFile, selection: DeviceCodeSelection, start: int, end: int) -> bool:
    return any(found.file is file and start < found.start < end for found in selection.launchers)


def _removal(declaration: Declaration, disposition: Disposition, tokens: list[CppToken]) -> Iterator[Edit]:
    start = declaration.start if disposition == "gone" else declaration.head_end or declaration.start
    first, last = (bisect_left(tokens, at, key=lambda token: token.start) for at in (start, declaration.end))
    for token in tokens[first:last]:
        ending = _ENDINGS.get(disposition, "") if token.start == start else ""
        yield token.start, token.end, ending or re.sub(r"[^\n\\]|\\(?!\n)", " ", token.text)
    for include in declaration.file.includes:
        if start < include.start < declaration.end and not include.is_has_include:
            yield include.start, include.end, f'"{libraries.EMPTY_HEADER}"'


def _header(include: Include, file: CppFile, selection: DeviceCodeSelection, headers: dict[str, str]) -> str:
    """Return the name under which NVRTC finds this header or its replacement."""
    if include.path:
        return _alias(include.path)
    if toolkit.has_header(include.name) or include.name in libraries.REPLACED:
        name, text = libraries.library_header(include.name, selection.words)
    elif include.quoted and (
        PurePosixPath(include.name).suffix in _DEVICE_SUFFIXES or any(selection.around(file, include.start))
    ):
        # Its suffix or its position shows that this is device code, so the compiler must report it missing.
        return include.name
    else:
        name, text = libraries.absent_header(include.name)
    headers[name] = text
    return name


def _apply(text: str, edits: list[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:], "\n"])
