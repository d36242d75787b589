"""Find and read the user's headers, so that NVRTC opens none itself and the cache knows about all of them."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from specrun.confinement import is_confined, is_readable
from specrun.kernels.cache import FileDependencies
from specrun.kernels.compiler import cutlass, toolkit
from specrun.kernels.cpp import pytorch
from specrun.kernels.cpp.confined_includes import HEADER_NAME, require_readable_includes
from specrun.kernels.cpp.libraries import shipped
from specrun.kernels.cpp.macros import Macros
from specrun.kernels.cpp.tokens import Directive, TokenizedFile, scan, scan_macros_and_includes
from specrun.kernels.module import ModuleSource, source_text
from specrun.results import Position


@dataclass(frozen=True)
class Include:
    """A header's name in `#include` or `__has_include`. `path` is set if it is one of the user's files."""

    name: str
    quoted: bool
    start: int
    end: int
    path: str | None
    is_has_include: bool


@dataclass(eq=False)
class CppFile:
    """The main source or one of the user's headers.

    A header of CUTLASS `is_library`. Unless it has kernels it `is_verbatim`, and is not searched for host
    code, until it fails to compile.
    """

    path: str
    text: str
    is_library: bool = False
    is_verbatim: bool = False
    includes: list[Include] = field(default_factory=list)

    @cached_property
    def scan(self) -> TokenizedFile:
        return scan_macros_and_includes(self.text) if self.is_verbatim else scan(self.text)

    def scan_in_full(self) -> None:
        self.is_verbatim = False
        del self.scan

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, column: int) -> int:
        return self.line_starts[min(max(line, 1), len(self.line_starts)) - 1] + max(column - 1, 0)

    def position(self, offset: int, length: int = 0) -> Position:
        line = bisect_right(self.line_starts, offset)
        return Position(self.path, line, offset - self.line_starts[line - 1] + 1, length)


class TranslationUnit:
    """A source and all the headers of the user's that it may include."""

    def __init__(
        self, source: ModuleSource, defines: tuple[tuple[str, str], ...], reads: FileDependencies
    ) -> None:
        self._folders = source.include
        self._reads = reads
        self.defines = defines
        self.macros = Macros(defines)
        self.main = CppFile(source.origin.file, source_text(source.code, source.origin))
        self.files = {self.main.path: self.main}
        self._by_real_path = {os.path.realpath(self.main.path): self.main.path}
        # Headers that a macro names, as in `#include CONFIG`, by the name that the compiler asks for.
        self.computed: dict[str, str] = {}
        self._pending = [self.main]
        self._found: dict[tuple[Path, str], str | None] = {}
        self._present: dict[tuple[Path, str], bool] = {}
        self._scan_pending()
        if self.uses_pytorch:
            for directive in scan(shipped(pytorch.MACROS)).directives:
                if directive.name == "define":
                    self.macros.define("", directive)

    @property
    def included(self) -> set[str]:
        """The names of all headers that are included anywhere."""
        return {include.name for file in self.files.values() for include in file.includes}

    @property
    def uses_cutlass(self) -> bool:
        return any(file.is_library for file in self.files.values())

    @property
    def uses_pytorch(self) -> bool:
        return any(map(pytorch.is_header, self.included))

    @property
    def library_types(self) -> list[dict[str, str]]:
        """For each library in use, its C++ names for specrun's narrow floats."""
        return [cutlass.ELEMENT_TYPES] * self.uses_cutlass + [pytorch.ELEMENT_TYPES] * self.uses_pytorch

    def add_computed(self, name: str, asked_by: CppFile) -> bool:
        """Look for a header that the compiler could not open, and return whether it is newly found."""
        if name in self.computed or not (path := self._find(name, asked_by, quoted=True)):
            return False
        self.computed[name] = path
        self._scan_pending()
        return True

    def _scan_pending(self) -> None:
        while self._pending:
            file = self._pending.pop()
            for directive in file.scan.directives:
                if directive.name == "define" and directive.tokens:
                    self.macros.define(file.path, directive)
                file.includes += self._includes_in(directive, file)
        if is_confined():
            texts = {path: file.text for path, file in self.files.items() if not file.is_library}
            require_readable_includes(texts, self._folders, self.defines)

    def _includes_in(self, directive: Directive, file: CppFile) -> Iterator[Include]:
        tokens, is_has_include = directive.tokens, directive.name != "include"
        if is_has_include:
            asks = (at for at, token in enumerate(tokens[:-2]) if token.text == "__has_include")
            starts = [tokens[at + 2].start for at in asks]
        else:
            starts = [token.start for token in tokens[:1]]
        for start in starts:
            if match := HEADER_NAME.match(file.text, start):
                name, quoted = (match[1] or match[2]).replace("\\", "/"), bool(match[1])
                yield Include(
                    name, quoted, start, match.end(), self._find(name, file, quoted), is_has_include
                )

    def _find(self, name: str, beside: CppFile, quoted: bool) -> str | None:
        folders = [Path(beside.path).parent] * quoted + [Path(folder) for folder in self._folders]
        for folder in [*folders, *(cutlass.installed_folders() if cutlass.is_header(name) else ())]:
            if (folder, name) not in self._found:
                self._found[folder, name] = self._find_in(folder, name, beside)
            if path := self._found[folder, name]:
                return path
        return None

    def _find_in(self, folder: Path, name: str, beside: CppFile) -> str | None:
        # A toolkit among the include folders must not replace the headers that belong to this NVRTC.
        if toolkit.has_header(name) and self._contains(folder, "cuda_runtime_api.h"):
            return None
        if pytorch.is_always_replaced(name) and any(self._contains(folder, each) for each in pytorch.MARKERS):
            return None
        if not is_readable(folder / name) or (content := self._reads.read(str(folder / name))) is None:
            return None
        is_library = (cutlass.is_header(name) and self._contains(folder, cutlass.MARKER)) or (
            beside.is_library and folder == Path(beside.path).parent
        )
        return self._add(str(folder / name), content, is_library)

    def _contains(self, folder: Path, name: str) -> bool:
        if (folder, name) not in self._present:
            self._present[folder, name] = self._reads.read(str(folder / name)) is not None
        return self._present[folder, name]

    def _add(self, path: str, content: bytes, is_library: bool) -> str:
        real_path, short_path = os.path.realpath(path), os.path.normpath(path)
        if real_path not in self._by_real_path:
            path = short_path if short_path == path or os.path.realpath(short_path) == real_path else path
            self._by_real_path[real_path] = path
            is_verbatim = is_library and not cutlass.has_kernels(content)
            self.files[path] = CppFile(path, source_text(content, Position(path)), is_library, is_verbatim)
            self._pending.append(self.files[path])
        return self._by_real_path[real_path]
