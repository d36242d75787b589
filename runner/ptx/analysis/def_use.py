"""The names that an instruction defines (writes) and uses (reads)."""

from __future__ import annotations

from specrun.ptx.syntax import Address, Instruction, Operand, Vector, names_in

# The result of these may point into the same allocation as one of their operands.
POINTER_ARITHMETIC = ("mov", "cvta", "add", "sub", "selp")
# The first operand of these looks like a destination, but is read.
_WRITES_NOTHING = ("bra", "brx", "nanosleep", "stackrestore")


def _has_destination(instruction: Instruction) -> bool:
    if not instruction.operands or instruction.opcode in _WRITES_NOTHING:
        return False
    if instruction.opcode in ("bar", "barrier"):
        return "red" in instruction.modifiers
    if instruction.opcode == "call":
        return isinstance(instruction.operands[0], Vector)
    return not isinstance(instruction.operands[0], Address)


def source_operands(instruction: Instruction) -> tuple[Operand, ...]:
    """Return every operand except the destination. The address of a store is a source too."""
    # The accumulators of a `wgmma` are both.
    return instruction.operands[_has_destination(instruction) and instruction.opcode != "wgmma" :]


def written_by(instruction: Instruction) -> list[str]:
    return list(names_in(instruction.operands[0])) if _has_destination(instruction) else []


def read_by(instruction: Instruction) -> list[str]:
    """Return the names that are read, including the guard predicate. `%tid.x` counts as `%tid`."""
    names = [name.partition(".")[0] for name in names_in(*source_operands(instruction))]
    return [*names, instruction.guard.name] if instruction.guard else names
