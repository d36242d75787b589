"""Find every bug that can be planted in the user's own code, once however many copies of it were compiled."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from specrun.execute.suite.discovery import SPEC_SUFFIXES
from specrun.kernels.compiler import toolkit
from specrun.kernels.module import Module
from specrun.mutate.edits import Edit
from specrun.mutate.expressions import goes_on, is_complete
from specrun.mutate.mutations import mutations_of
from specrun.mutate.operations import MutableOperation, OperationFinder
from specrun.mutate.source_mapping import OperationText, in_ptx_terms, in_source_terms
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.parser import parse
from specrun.ptx.syntax import Function, Instruction, Location
from specrun.resources import TEMPLATES
from specrun.results import Position

# An assertion is a check itself, and a brace is no code.
_NO_WORK = re.compile(r"\s*(assert\b.*|[{}\s;]*(//.*)?)", re.DOTALL)
_MOST_STATEMENT_LINES = 12


@dataclass
class Bug:
    """One mistake in the source. Its `operations` and the `edits` that plant it are by module key."""

    mutation: str
    description: str
    words: OperationText
    operations: dict[str, list[MutableOperation]] = field(default_factory=lambda: defaultdict(list))
    edits: dict[str, list[Edit]] = field(default_factory=lambda: defaultdict(list))

    @property
    def places(self) -> list[tuple[str, int]]:
        return [(key, each.instruction.span[0]) for key, copies in self.operations.items() for each in copies]


class Catalogue:
    """`lines` has the places of each source line's instructions: a module's key and an offset in its PTX."""

    def __init__(self) -> None:
        self._bugs: dict[tuple[object, ...], Bug] = {}
        self._spellings: dict[Path, str] = {}
        self._texts: dict[str, list[str]] = {}
        self.lines: dict[Position, list[tuple[str, int]]] = defaultdict(list)

    @property
    def bugs(self) -> list[Bug]:
        def place(bug: Bug) -> tuple[str, int, int]:
            return bug.words.position.file, bug.words.position.line, bug.words.position.column

        return sorted(self._bugs.values(), key=place)

    def add(self, module: Module, kernels: Collection[str]) -> None:
        code = _Code(module, self)
        for function in CallGraph(code.program).referenced_from(sorted(kernels)):
            lines = dict(code.lines_of(function))
            for instruction, line in lines.items():
                self.lines[line].append((module.key, instruction.span[0]))
            for line, operation, words in code.operations_of(function, lines) if lines else ():
                for name, description, edits in mutations_of(operation, words):
                    bug = self._bugs.setdefault((line, words.key, name), Bug(name, description, words))
                    bug.operations[module.key].append(operation)
                    bug.edits[module.key] += edits

    def spelling(self, file: str) -> str:
        """One name for a file that specs reach by different paths."""
        return self._spellings.setdefault(Path(file).resolve(), file)

    def text(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = Path(file).read_text("utf-8-sig", "replace").split("\n")
        return self._texts[file]


class _Code:
    """One module's PTX, beside the source that it came from."""

    def __init__(self, module: Module, catalogue: Catalogue) -> None:
        self._module, self._catalogue = module, catalogue
        self.program = parse(module.ptx or "")

    @cached_property
    def _own_files(self) -> dict[int, str]:
        files = self.program.files.items()
        return {number: self._catalogue.spelling(file) for number, file in files if self._is_own(Path(file))}

    def _is_own(self, file: Path) -> bool:
        """Code that a template wrote for a setting is placed in the spec, where it cannot be read."""
        if file.suffix.lower() in SPEC_SUFFIXES:
            return file.resolve() == Path(self._module.files[0]).resolve()
        libraries = (Path(folder).resolve() for folder in (TEMPLATES, *toolkit.include_folders()))
        return file.is_file() and not any(map(file.resolve().is_relative_to, libraries))

    def lines_of(self, function: Function) -> Iterator[tuple[Instruction, Position]]:
        origin, location = self._module.ptx_origin, Location(0, 0, 0)
        for instruction in function.body.instructions if function.body else ():
            if origin:
                file = self._catalogue.spelling(origin.file)
                yield instruction, Position(file, max(origin.line, 1) + instruction.line - 1)
                continue
            # Line 0 is the compiler's word for "the same statement", and column 0 for a function's prologue.
            location = (
                instruction.location if instruction.location and instruction.location.line else location
            )
            if location.column and location.file in self._own_files:
                line = Position(self._own_files[location.file], location.line)
                if not _NO_WORK.fullmatch(self._source(line, 1)):
                    yield instruction, line

    def operations_of(
        self, function: Function, lines: dict[Instruction, Position]
    ) -> Iterator[tuple[Position, MutableOperation, OperationText]]:
        is_compiled = not self._module.ptx_origin
        statements: dict[Position, list[MutableOperation]] = defaultdict(list)
        own = list(lines)
        for operation in OperationFinder(self.program, function, is_compiled).operations():
            if line := lines.get(operation.instruction):
                statements[self._first_line(line)].append(operation)
            elif operation.kind == "barrier":
                # A group's `sync()` is inlined, and the last of the user's lines before it is its only trace.
                before = bisect_left(own, operation.instruction.span, key=lambda each: each.span)
                statements[lines[own[max(before - 1, 0)]]].append(replace(operation, callee="sync"))
        starts = set(map(self._first_line, set(lines.values())))
        for line, operations in statements.items():
            worded: Iterable[tuple[MutableOperation, OperationText]]
            if is_compiled:
                worded = in_source_terms(operations, self._statement(line, starts), line)
            else:
                worded = ((each, in_ptx_terms(each, self._module.ptx or "", line)) for each in operations)
            yield from ((line, operation, words) for operation, words in worded)

    def _source(self, first: Position, count: int) -> str:
        return "\n".join(self._catalogue.text(first.file)[first.line - 1 :][:count])

    def _first_line(self, line: Position) -> Position:
        """Where the statement begins that a line is part of."""
        text, number = self._catalogue.text(line.file), line.line
        while not self._module.ptx_origin and number > 1 and goes_on(text[number - 2], text[number - 1]):
            number -= 1
        return Position(line.file, number)

    def _statement(self, first: Position, starts: Collection[Position]) -> str:
        count = 1
        while count < _MOST_STATEMENT_LINES and Position(first.file, first.line + count) not in starts:
            text = self._source(first, count)
            if is_complete(text) and not re.search(r"=\s*\{\s*$", text):
                break
            count += 1
        return self._source(first, count)
