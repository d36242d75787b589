"""Find every mutant of the user's own code. Inlined or instantiated copies of one line share a mutant."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from specrun.encoding import decode_text
from specrun.execute.suite.discovery import SPEC_SUFFIXES
from specrun.kernels.compiler import cutlass, toolkit
from specrun.kernels.module import Module
from specrun.mutate.edits import Edit
from specrun.mutate.expressions import continues_on_next_line, is_complete
from specrun.mutate.mutations import mutations_of
from specrun.mutate.operations import MutableOperation, OperationFinder
from specrun.mutate.source_mapping import OperationText, in_ptx_terms, in_source_terms
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.parser import parse
from specrun.ptx.syntax import Function, Instruction, Location
from specrun.resources import TEMPLATES
from specrun.results import Position

# Lines that are not mutated: an assertion is a check itself, and a brace is not code.
_NO_WORK = re.compile(r"\s*(assert\b.*|[{}\s;]*(//.*)?)", re.DOTALL)
_MAX_STATEMENT_LINES = 12


@dataclass
class Mutant:
    """One mutation at one place in the source. `operations` and `edits` are keyed by module."""

    mutation: str
    description: str
    wording: OperationText
    operations: dict[str, list[MutableOperation]] = field(default_factory=lambda: defaultdict(list))
    edits: dict[str, list[Edit]] = field(default_factory=lambda: defaultdict(list))

    @property
    def places(self) -> list[tuple[str, int]]:
        """The module key and PTX offset of each copy of the mutated operation."""
        return [(key, each.instruction.span[0]) for key, copies in self.operations.items() for each in copies]


class MutantCatalog:
    """The mutants of some modules.

    `lines` maps a source line to its instructions' modules and PTX offsets.
    """

    def __init__(self) -> None:
        self._mutants: dict[tuple[object, ...], Mutant] = {}
        self._spellings: dict[Path, str] = {}
        self._texts: dict[str, list[str]] = {}
        self.lines: dict[Position, list[tuple[str, int]]] = defaultdict(list)

    @property
    def mutants(self) -> list[Mutant]:
        def place(mutant: Mutant) -> tuple[str, int, int]:
            return mutant.wording.position.file, mutant.wording.position.line, mutant.wording.position.column

        return sorted(self._mutants.values(), key=place)

    def add(self, module: Module, kernels: Collection[str]) -> None:
        code = _ModuleSourceMap(module, self)
        for function in CallGraph(code.program).referenced_from(sorted(kernels)):
            lines = dict(code.lines_of(function))
            for instruction, line in lines.items():
                self.lines[line].append((module.key, instruction.span[0]))
            for line, operation, wording in code.operations_of(function, lines) if lines else ():
                for name, description, edits in mutations_of(operation, wording):
                    mutant = self._mutants.setdefault(
                        (line, wording.key, name), Mutant(name, description, wording)
                    )
                    mutant.operations[module.key].append(operation)
                    mutant.edits[module.key] += edits

    def spelling(self, file: str) -> str:
        """The one name used for a file that specs reach by different paths."""
        return self._spellings.setdefault(Path(file).resolve(), file)

    def text(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = decode_text(Path(file).read_bytes()).split("\n")
        return self._texts[file]


class _ModuleSourceMap:
    """Maps the instructions of one module's PTX to the source that they came from."""

    def __init__(self, module: Module, catalog: MutantCatalog) -> None:
        self._module, self._catalog = module, catalog
        self.program = parse(module.ptx or "")

    @cached_property
    def _own_files(self) -> dict[int, str]:
        files = self.program.files.items()
        return {number: self._catalog.spelling(file) for number, file in files if self._is_own(Path(file))}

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
                file = self._catalog.spelling(origin.file)
                yield instruction, Position(file, max(origin.line, 1) + instruction.line - 1)
                continue
            # The compiler uses line 0 for "the same statement", and column 0 for a function's prologue.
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
                # A group's `sync()` is inlined, so it is attributed to the last of the user's lines before
                # it.
                before = bisect_left(own, operation.instruction.span, key=lambda each: each.span)
                statements[lines[own[max(before - 1, 0)]]].append(replace(operation, callee="sync"))
        starts = set(map(self._first_line, set(lines.values())))
        for line, operations in statements.items():
            described: Iterable[tuple[MutableOperation, OperationText]]
            if is_compiled:
                described = in_source_terms(operations, self._statement(line, starts), line)
            else:
                described = ((each, in_ptx_terms(each, self._module.ptx or "", line)) for each in operations)
            yield from ((line, operation, wording) for operation, wording in described)

    def _source(self, first: Position, count: int) -> str:
        return "\n".join(self._catalog.text(first.file)[first.line - 1 :][:count])

    def _first_line(self, line: Position) -> Position:
        """The first line of the statement that a line belongs to."""
        text, number = self._catalog.text(line.file), line.line
        while (
            not self._module.ptx_origin
            and number > 1
            and continues_on_next_line(text[number - 2], text[number - 1])
        ):
            number -= 1
        return Position(line.file, number)

    def _statement(self, first: Position, starts: Collection[Position]) -> str:
        count = 1
        while count < _MAX_STATEMENT_LINES and Position(first.file, first.line + count) not in starts:
            text = self._source(first, count)
            if is_complete(text) and not re.search(r"=\s*\{\s*$", text):
                break
            count += 1
        return self._source(first, count)
