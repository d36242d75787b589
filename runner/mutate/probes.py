"""Find out which values an operation saw. Each probe is an added branch, so coverage reveals its result."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from specrun.kernels.module import Module
from specrun.mutate.operations import SYNCHRONIZING, MutableOperation, Span
from specrun.plan.ptx_edits import Edit, edited

Fact = Literal[
    "less",
    "equal",
    "greater",
    "left not 0",
    "right not 0",
    "left not 1",
    "right not 1",
    "left negative",
    "right negative",
]

# The comparison that tests each fact, and its two sides: an operand's index, or a constant.
_TESTS: Mapping[Fact, tuple[str, int, int | str]] = {
    "less": ("lt", 0, 1),
    "equal": ("eq", 0, 1),
    "greater": ("gt", 0, 1),
    "left not 0": ("ne", 0, "0"),
    "right not 0": ("ne", 1, "0"),
    "left not 1": ("ne", 0, "1"),
    "right not 1": ("ne", 1, "1"),
    "left negative": ("lt", 0, "0"),
    "right negative": ("lt", 1, "0"),
}
_UNPROBED = ("store", "atomic", "call", "constant", "wide", "<<", ">>", *SYNCHRONIZING)
_MARK = re.compile(r"/\*probe (\d+) ([\w ]+)\*/")


def can_probe(operation: MutableOperation) -> bool:
    return operation.kind not in _UNPROBED and not operation.instruction.guard


class Probes:
    """The edits that add probes to some operations, and the facts that running them has shown."""

    def __init__(
        self, operations: Iterable[tuple[str, MutableOperation]], modules: Mapping[str, Module]
    ) -> None:
        self.edits: dict[str, list[Edit]] = defaultdict(list)
        for key, operation in operations:
            if can_probe(operation):
                start = operation.instruction.span[0]
                self.edits[key].append(Edit(start, start, _probe(operation)))
        self._marks = {
            (key, mark.end()): (int(mark[1]), mark[2])
            for key, edits in self.edits.items()
            for mark in _MARK.finditer(edited(modules[key].ptx or "", edits))
        }
        self._facts: dict[tuple[str, int], set[str]] = defaultdict(set)

    def learn(self, executed: Mapping[str, frozenset[Span]]) -> None:
        """Record the facts whose probe branches were executed."""
        for key, spans in executed.items():
            for start, _ in spans:
                if mark := self._marks.get((key, start)):
                    self._facts[key, mark[0]].add(mark[1])

    def facts(self, places: Iterable[tuple[str, int]]) -> set[str]:
        """The facts that were true at least once, at any of these (module key, PTX offset) places."""
        return {fact for place in places for fact in self._facts[place]}


def _probe(operation: MutableOperation) -> str:
    type, start, parts = operation.type.replace("b", "u"), operation.instruction.span[0], []
    for fact, (test, *sides) in _TESTS.items():
        if all(isinstance(side, str) or side < len(operation.operands) for side in sides):
            left, right = (
                operation.operands[side] if isinstance(side, int) else side + ".0" * operation.is_float
                for side in sides
            )
            parts.append(
                f"{{ .reg .pred %probe; setp.{test}.{type} %probe, {left}, {right}; @!%probe bra $probed; "
                f"/*probe {start} {fact}*/mov.pred %probe, 0; $probed: }} "
            )
    return "".join(parts)
