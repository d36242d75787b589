"""Find the conditions of a function's source in its PTX.

Without optimization, `if (c)` becomes a jump on `not c`. In `a && b` and `a || b`, only `a` has a jump of its
own: `b` is copied to a predicate that both paths write, and the next jump tests that.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.ptx.analysis.def_use import written_by
from specrun.ptx.syntax import Function, Instruction, Integer, Name


@dataclass(frozen=True)
class SourceCondition:
    """A predicate to test just before an instruction. If it `is_negated`, the source has its opposite."""

    instruction: Instruction
    predicate: Name
    is_negated: bool = False


def guards_in(function: Function) -> Iterator[SourceCondition]:
    """The conditions of hand-written PTX."""
    return (SourceCondition(each, each.guard) for each in function.instructions if each.guard)


def compiled_conditions(function: Function) -> Iterator[SourceCondition]:
    writers: dict[str, list[Instruction]] = defaultdict(list)
    for instruction in function.instructions:
        for name in written_by(instruction):
            writers[name].append(instruction)

    def is_own(predicate: object) -> bool:
        """Whether it is neither a constant nor the result of a whole `&&` or `||`."""
        while isinstance(predicate, Name) and len(writers[predicate.name]) == 1:
            if (writer := writers[predicate.name][0]).opcode not in ("mov", "not"):
                return True
            predicate = writer.operands[1]
        return False

    def is_merged(copy: Instruction) -> bool:
        return any(len(writers[name]) > 1 for name in written_by(copy))

    begins_or = False
    for each in function.instructions:
        if each.guard and is_own(each.guard):
            is_negated = writers[each.guard.name][0].opcode == "not" and not begins_or
            yield SourceCondition(each, each.guard, is_negated)
        elif each.mnemonic == "mov.pred":
            source = each.operands[1]
            begins_or |= isinstance(source, Integer) and source.value != 0
            if isinstance(source, Name) and is_own(source) and is_merged(each):
                yield SourceCondition(each, source)
        begins_or &= each.opcode != "bra"
