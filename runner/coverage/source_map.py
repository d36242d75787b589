"""Map the instructions of a module's PTX to the lines of the user's own code."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from specrun.encoding import decode_text
from specrun.execute.suite.discovery import SPEC_SUFFIXES
from specrun.kernels.compiler import cutlass, toolkit
from specrun.kernels.module import Module
from specrun.ptx.parser import parse
from specrun.ptx.syntax import Function, Instruction, Location
from specrun.resources import TEMPLATES
from specrun.results import Position

# Lines that do not count: an assertion is a check itself, and a brace is not code.
_NO_WORK = re.compile(r"\s*((assert|[A-Z_]*ASSERT)\b.*|[{}\s;]*(//.*)?)", re.DOTALL)


class KernelSources:
    """The source files of some modules, each under one name."""

    def __init__(self) -> None:
        self._spellings: dict[Path, str] = {}
        self._texts: dict[str, list[str]] = {}

    def spelling(self, file: str) -> str:
        """The one name used for a file that specs reach by different paths."""
        return self._spellings.setdefault(Path(file).resolve(), file)

    def text(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = decode_text(Path(file).read_bytes()).split("\n")
        return self._texts[file]


class SourceMap:
    """Maps the instructions of one module's PTX to the source that they came from."""

    def __init__(self, module: Module, sources: KernelSources) -> None:
        self._module, self._sources = module, sources
        self.program = parse(module.ptx or "")

    @cached_property
    def _own_files(self) -> dict[int, str]:
        files = self.program.files.items()
        return {number: self._sources.spelling(file) for number, file in files if self._is_own(Path(file))}

    def _is_own(self, file: Path) -> bool:
        """Whether a file has the user's code. Code that a template generated for a setting does not count."""
        if file.suffix.lower() in SPEC_SUFFIXES:
            return file.resolve() == Path(self._module.files[0]).resolve()
        libraries = (Path(folder).resolve() for folder in (TEMPLATES, *toolkit.include_folders()))
        is_library = any(map(file.resolve().is_relative_to, libraries)) or cutlass.contains(file)
        return file.is_file() and not is_library

    def lines_of(self, function: Function) -> Iterator[tuple[Instruction, Position]]:
        origin, location = self._module.ptx_origin, Location(0, 0, 0)
        for instruction in function.body.instructions if function.body else ():
            if origin:
                file = self._sources.spelling(origin.file)
                yield instruction, Position(file, max(origin.line, 1) + instruction.line - 1)
                continue
            # The compiler uses line 0 for "the same statement", and column 0 for a function's prologue.
            location = (
                instruction.location if instruction.location and instruction.location.line else location
            )
            if location.column and location.file in self._own_files:
                line = Position(self._own_files[location.file], location.line)
                if not _NO_WORK.fullmatch("".join(self._sources.text(line.file)[line.line - 1 : line.line])):
                    yield instruction, line
