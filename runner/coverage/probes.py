"""Add probes to a module's PTX, so that the basic blocks which ran tell its lines and its branches.

The cpu device reports basic blocks. They do not show that an `if` without `else` was ever skipped, so each
condition gets two blocks of its own: one for each outcome.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from specrun.coverage.conditions import SourceCondition, compiled_conditions, guards_in
from specrun.coverage.source_map import KernelSources, SourceMap
from specrun.kernels.module import Module
from specrun.plan.ptx_edits import Edit, edited, with_ptx
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.analysis.constants import Number, compared_constants
from specrun.ptx.syntax import Function, Instruction
from specrun.results import Position

_MARK = re.compile(r"/\*side (\d+)\*/")


class BranchSide(NamedTuple):
    """One outcome of a condition. `number` counts the conditions of its line, from 0."""

    line: Position
    number: int
    outcome: bool


# Something that can be covered.
CoverageItem = Position | BranchSide


@dataclass(frozen=True)
class ProbedFunction:
    """A function's lines of code, and its branches with the constants that their conditions compare with."""

    lines: tuple[Position, ...]
    sides: dict[BranchSide, tuple[Number, ...]]


class ProbedModule:
    """A module with probes, and the meaning of its basic blocks. `functions` are keyed by symbol."""

    def __init__(self, module: Module, sources: KernelSources) -> None:
        source_map = SourceMap(module, sources)
        self._calls = CallGraph(source_map.program)
        self._is_compiled = not module.ptx_origin
        self.functions: dict[str, ProbedFunction] = {}
        self._edits: list[Edit] = []
        self._sides: list[BranchSide] = []
        lines: dict[int, tuple[str, Position]] = {}
        for symbol, function in source_map.program.functions.items():
            if own := dict(source_map.lines_of(function)):
                sides = dict(self._probe(function, own))
                self.functions[symbol] = ProbedFunction(tuple(dict.fromkeys(own.values())), sides)
                lines |= {each.span[0]: (symbol, line) for each, line in own.items()}
        text = edited(module.ptx or "", self._edits)
        self.module = with_ptx(module, text)
        self._side_at = {mark.end(): self._sides[int(mark[1])] for mark in _MARK.finditer(text)}
        self._starts, self._lines = list(self._moved(sorted(lines))), [lines[at] for at in sorted(lines)]

    def items_in(self, block: tuple[int, int]) -> tuple[set[str], set[CoverageItem]]:
        """The functions, lines and branches that a basic block of the probed PTX shows to have run."""
        inside = self._lines[bisect_left(self._starts, block[0]) : bisect_left(self._starts, block[1])]
        sides = {self._side_at[block[0]]} if block[0] in self._side_at else set()
        return {symbol for symbol, _ in inside}, {*sides, *(line for _, line in inside)}

    def reachable_from(self, kernels: Collection[str]) -> list[ProbedFunction]:
        called = (function.name for function in self._calls.referenced_from(sorted(kernels)))
        return [self.functions[symbol] for symbol in called if symbol in self.functions]

    def _probe(
        self, function: Function, lines: dict[Instruction, Position]
    ) -> Iterator[tuple[BranchSide, tuple[Number, ...]]]:
        counts = Counter[Position]()
        constants: dict[Position, list[Number]] = defaultdict(list)
        for instruction, number in compared_constants(function):
            if instruction in lines:
                constants[lines[instruction]].append(number)
        for condition in (compiled_conditions if self._is_compiled else guards_in)(function):
            if line := lines.get(condition.instruction):
                outcomes = (not condition.is_negated, condition.is_negated)
                pair = [BranchSide(line, counts[line], outcome) for outcome in outcomes]
                counts[line] += 1
                self._add_probe(condition, pair)
                yield from ((side, tuple(constants[line])) for side in pair)

    def _add_probe(self, condition: SourceCondition, pair: list[BranchSide]) -> None:
        # The suffix that the parser gives to the names of a nested block is not in the text.
        name, start = condition.predicate.name.partition("@")[0], condition.instruction.span[0]
        fails, first = f"@{'' if condition.predicate.negated else '!'}{name}", len(self._sides)
        text = (
            f"{{ .reg .pred %probe; {fails} bra $fails; /*side {first}*/bra $probed; "
            f"$fails: /*side {first + 1}*/mov.pred %probe, 0; $probed: }} "
        )
        self._sides += pair
        self._edits.append(Edit(start, start, text))

    def _moved(self, offsets: Iterable[int]) -> Iterator[int]:
        """Where these ascending offsets are once the probes have been inserted."""
        edits, shift = sorted(self._edits, reverse=True), 0
        for offset in offsets:
            while edits and edits[-1].start <= offset:
                shift += len(edits.pop().text)
            yield offset + shift
