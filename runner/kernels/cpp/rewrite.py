"""Write the text that NVRTC compiles. Host code is replaced by spaces, which preserves lines and columns."""

from __future__ import annotations

import platform
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from specrun.kernels.cache import digest
from specrun.kernels.compiler import cutlass, toolkit
from specrun.kernels.compiler.nvrtc import NvrtcProgram
from specrun.kernels.cpp import conditionals, dialect, libraries, pytorch
from specrun.kernels.cpp.call_code import CallCode
from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.defines import hide_user_defines, own_definitions
from specrun.kernels.cpp.includes import CppFile, Include, TranslationUnit
from specrun.kernels.cpp.selection import DeviceCodeSelection, Disposition
from specrun.kernels.cpp.tokens import CppToken, Edit, line_directive
from specrun.kernels.module import ModuleSource
from specrun.results import Position

_ENDINGS: dict[Disposition, str] = {"incomplete": ";", "deleted": "=delete;", "empty": "{}"}
# nvcc defines these. CUDA's own headers must not see them under NVRTC, so only the user's `#if`s change.
_DEFINED_BY_NVCC = {
    **dict.fromkeys(("__NVCC__", "__linux__", "__linux", "__unix__", "__unix"), "__CUDACC__"),
    f"__{platform.machine()}__": "__CUDACC__",
    "__GNUC__": "SPECRUN_GNUC",
}
_DEVICE_SUFFIXES = (".cuh", ".cu", ".inc", ".inl")


class DevicePrograms:
    """Writes a translation unit's device code in the forms that the compiles need."""

    def __init__(
        self,
        source: ModuleSource,
        unit: TranslationUnit,
        selection: DeviceCodeSelection,
        standard_names: set[str],
        calls: CallCode,
    ) -> None:
        self._source, self._unit, self._selection, self._calls = source, unit, selection, calls
        self._undeclared = selection.undeclared
        self._stubs: dict[str, str] = {}
        self._texts = {path: self._text(file, selection) for path, file in unit.files.items()}
        self._headers = {name: hide_user_defines(text, unit) for name, text in self._stubs.items()}
        self._headers |= libraries.fixed_headers()
        self._headers |= {name: f'#include "{_alias(path)}"\n' for name, path in unit.computed.items()}
        math = {function for found in selection.kept for _, function in _constant_math(found, selection)}
        prelude = libraries.prelude(self._undeclared, unit.included, standard_names, math)
        self._headers[libraries.PRELUDE] = prelude + own_definitions(unit.defines)

    def real(self) -> NvrtcProgram:
        """Return the program to run. Its line numbers are those of the spec or the template."""
        main = self._unit.main
        placed = _with_line_directives(self._texts[main.path], self._source, main)
        return replace(self._program(self._texts), text=placed + self._calls.text + self._calls.values)

    @property
    def may_test_undefined_names(self) -> bool:
        """Whether the program for debugging can warn about a name that a skipped header may define."""
        own = (file for file in self._unit.files.values() if not file.is_library)
        edits = (edit for file in own for edit in conditionals.probes(file, self._selection))
        return self._is_probed and any("#warning" in text for _, _, text in edits)

    @property
    def _is_probed(self) -> bool:
        return any(map(conditionals.may_define_names, self._stubs))

    def for_debugging(self, only_signatures: bool = False) -> NvrtcProgram:
        """Return the program with the main file's own line numbers, and with warnings for undefined names."""
        selection = self._selection.with_empty_kernels() if only_signatures else self._selection
        is_probed, texts = self._is_probed, dict(self._texts)
        for path, file in self._unit.files.items():
            if is_probed and not file.is_library:
                texts[path] = self._text(file, selection, conditionals.probes(file, self._selection))
            elif only_signatures and not file.is_verbatim:
                texts[path] = self._text(file, selection)
        program = self._program(texts)
        return replace(
            program, text=program.text + self._calls.text + self._calls.values * (not only_signatures)
        )

    def _program(self, texts: dict[str, str]) -> NvrtcProgram:
        files = {_alias(path): line_directive(Position(path, 1)) + text for path, text in texts.items()}
        name = _alias(self._unit.main.path)
        return NvrtcProgram(name, files[name], self._source.place(1), self._headers | files)

    def _text(self, file: CppFile, selection: DeviceCodeSelection, more: Iterable[Edit] = ()) -> str:
        twins = (edit for found_in, edit in self._calls.twins if found_in is file)
        edits = [*twins, *more, *_as_under_nvcc(file, self._unit, selection)]
        return device_text(file, selection, lambda include, _: f'"{self._header(include, file)}"', edits)

    def _header(self, include: Include, file: CppFile) -> str:
        """Return the name under which NVRTC finds this header or its replacement."""
        words = self._selection.words
        if include.path:
            return _alias(include.path)
        if toolkit.has_header(include.name) or include.name in libraries.REPLACED:
            if file.is_library and include.name.startswith(("cuda/", "cooperative_groups")):
                return include.name
            name, text = libraries.library_header(include.name, words)
        elif _is_device_code(include, file, self._selection):
            return include.name
        else:
            name, text = libraries.absent_header(include.name, words, self._undeclared)
        self._stubs[name] = text
        return name


def uses_supplied_names(unit: TranslationUnit, selection: DeviceCodeSelection) -> bool:
    """Return whether the device code depends on specrun's stand-ins for a library that nvcc lacks too."""
    words = selection.undeclared | selection.tested
    kept = (found.file.text[found.start : found.end] for found in selection.kept)
    return (
        (unit.uses_pytorch and any(map(pytorch.is_supplied, words)))
        or any(word.startswith("XMFLOAT") for word in words)
        or ("cub" in words and any(map(libraries.OLD_CUB_NAME.search, kept)))
    )


def _alias(path: str) -> str:
    """Return a path in no real folder, so that NVRTC cannot open neighbouring files unknown to the cache."""
    return f"specrun/files/{digest(path)[:16]}"


def _with_line_directives(text: str, source: ModuleSource, main: CppFile) -> str:
    lines = text.split("\n")
    indent = " " * max(source.origin.column - 1, 0)
    for number, start in enumerate(main.line_starts):
        if start in main.scan.line_starts:
            directive = line_directive(source.place(number + 1)) if source.lines or number == 0 else ""
            lines[number] = directive + indent + lines[number]
    return "\n".join(lines)


def _as_under_nvcc(file: CppFile, unit: TranslationUnit, selection: DeviceCodeSelection) -> Iterator[Edit]:
    """Yield the edits that make NVRTC read the file as nvcc would. They use macros from prelude.h."""
    if file.is_library:
        return
    for directive in file.scan.directives:
        if directive.name in ("if", "elif", "ifdef", "ifndef"):
            asked = (token for token in directive.tokens if token.text in _DEFINED_BY_NVCC)
            yield from ((token.start, token.end, _DEFINED_BY_NVCC[token.text]) for token in asked)
        elif directive.name == "define":
            yield from dialect.statement_expressions(directive.tokens)
            yield from dialect.lambda_qualifiers(directive.tokens, unit.macros)
    yield from dialect.lambda_qualifiers(file.scan.tokens, unit.macros)
    yield from (
        edit for edit in dialect.statement_expressions(file.scan.tokens) if selection.keeps(file, edit[0])
    )
    for declaration in (found for found in selection.kept if found.file is file):
        yield from dialect.host_qualifiers_of_variable(declaration, unit.macros)
        yield from (
            (call.start, call.start, "__constant_") for call, _ in _constant_math(declaration, selection)
        )
        if const := dialect.const_of_number(declaration):
            yield const.start, const.end, "__cxp"


def _constant_math(declaration: Declaration, selection: DeviceCodeSelection) -> list[tuple[CppToken, str]]:
    """Return a constant's calls of the C library. A function of the user's may have such a name too."""
    return [found for found in dialect.constant_math_calls(declaration) if not selection.named(found[0].text)]


def device_text(
    file: CppFile,
    selection: DeviceCodeSelection,
    header: Callable[[Include, CppFile], str],
    more: Iterable[Edit] = (),
) -> str:
    """Return a file without its host code. `header` returns the new name, with quotes, for an include."""
    tokens = sorted(file.scan.tokens + file.scan.alternatives, key=lambda token: token.start)
    more = list(more)
    insertions = [edit for edit in more if edit[0] == edit[1]]
    edits = {edit[0]: edit for edit in more if edit[0] < edit[1]}
    for include in file.includes:
        if not include.is_has_include or include.path:
            edits[include.start] = (include.start, include.end, header(include, file))
    for directive in file.scan.directives:
        if directive.name == "define":
            tokens += (
                directive.tokens if _has_launcher(file, selection, directive.start, directive.end) else []
            )
    tokens.sort(key=lambda token: token.start)
    edits |= {
        token.start: (token.start, token.end, " ") for token in dialect.compound_literal_brackets(tokens)
    }
    for declaration, disposition in selection.dispositions.items():
        if declaration.file is file and disposition != "kept":
            edits |= {edit[0]: edit for edit in _removal(declaration, disposition, tokens)}
    return _apply(file.text, sorted([*insertions, *edits.values()], key=lambda edit: edit[:2]))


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


def _is_device_code(include: Include, file: CppFile, selection: DeviceCodeSelection) -> bool:
    """Return whether a missing header's name or position shows that it cannot be skipped."""
    if pytorch.is_header(include.name):
        return False
    if cutlass.is_header(include.name) and not include.name.startswith("cutlass/util/"):
        return not selection.words.isdisjoint(cutlass.NAMESPACES)
    return include.quoted and (
        PurePosixPath(include.name).suffix in _DEVICE_SUFFIXES or any(selection.around(file, include.start))
    )


def _apply(text: str, edits: list[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:], "\n"])
