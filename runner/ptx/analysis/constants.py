"""The constants that a function compares its values with, or divides them by."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator

from specrun.ptx.syntax import Float, Function, Instruction, Integer, Name, Operand

Number = int | float

_COMPARING = ("setp", "set", "min", "max", "div", "rem")
_MAX_SHIFT = 32


def compared_constants(function: Function) -> Iterator[tuple[Instruction, Number]]:
    """Each constant, with its instruction. A shift or a mask counts as its power of two."""
    moved: dict[Operand, Number] = {}
    for instruction in function.instructions:
        opcode, operands = instruction.opcode, instruction.operands
        known = (moved.get(each) if isinstance(each, Name) else _number(each) for each in operands[1:])
        numbers = [number for number in known if number is not None and math.isfinite(number)]
        if opcode in ("mov", "cvt") and numbers:
            moved[operands[0]] = numbers[0]
        elif opcode in _COMPARING:
            yield from ((instruction, number) for number in numbers)
        elif opcode in ("shr", "and") and numbers and isinstance(number := numbers[-1], int):
            if opcode == "and":
                yield instruction, number + 1 if number > 0 else -number
            elif 0 < number < _MAX_SHIFT:
                yield instruction, 1 << number


def _number(operand: Operand) -> Number | None:
    if isinstance(operand, Float):
        content = operand.pattern.to_bytes(operand.bits // 8, "little")
        return float(struct.unpack("<f" if operand.bits == 32 else "<d", content)[0])
    return operand.value if isinstance(operand, Integer) else None
