"""Find every mutant of the user's own code. Inlined or instantiated copies of one line share a mutant."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from specrun.coverage.source_map import KernelSources, SourceMap
from specrun.kernels.module import Module
from specrun.mutate.expressions import continues_on_next_line, is_complete
from specrun.mutate.mutations import mutations_of
from specrun.mutate.operations import MutableOperation, OperationFinder
from specrun.mutate.source_mapping import OperationText, in_ptx_terms, in_source_terms
from specrun.plan.ptx_edits import Edit
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.syntax import Function, Instruction
from specrun.results import Position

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
        self.sources = KernelSources()
        self.lines: dict[Position, list[tuple[str, int]]] = defaultdict(list)

    @property
    def mutants(self) -> list[Mutant]:
        def place(mutant: Mutant) -> tuple[str, int, int]:
            return mutant.wording.position.file, mutant.wording.position.line, mutant.wording.position.column

        return sorted(self._mutants.values(), key=place)

    def add(self, module: Module, kernels: Collection[str]) -> None:
        code = _OperationMap(module, self.sources)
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


class _OperationMap(SourceMap):
    """Maps the mutable operations of one module's PTX to the statements that they came from."""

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
        return "\n".join(self._sources.text(first.file)[first.line - 1 :][:count])

    def _first_line(self, line: Position) -> Position:
        """The first line of the statement that a line belongs to."""
        text, number = self._sources.text(line.file), line.line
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
