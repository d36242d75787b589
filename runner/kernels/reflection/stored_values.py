"""Read the value that a kernel stores at its first parameter, if it is made of constants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from specrun.dtypes import SCALARS
from specrun.kernels.module import ParameterValue
from specrun.ptx.syntax import (
    TYPE_BITS,
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Name,
    Operand,
    Vector,
)
from specrun.values import encode

# CUDA's headers convert to the 16-bit floats in inline assembly, which the optimizer leaves alone.
_NARROWING = {
    "cvt.rn.f16.f32": "f16",
    "cvt.rn.bf16.f32": "bf16",
    "cvt.rn.f16.f64": "f16",
    "cvt.rn.bf16.f64": "bf16",
}


class NotConstant(Exception):
    """The kernel does more than store constants and addresses within its buffers."""


@dataclass(frozen=True)
class _ParameterOffset:
    """An offset from the kernel's pointer parameter with this number."""

    parameter: int
    offset: int = 0


def stored_value(kernel: Function, size: int, buffers: Sequence[str]) -> ParameterValue:
    """Return the `size` bytes that a kernel stores. `buffers` name its second and later parameters."""
    machine = _StraightLineCode(kernel)
    for instruction in kernel.instructions:
        machine.run(instruction)
    content, pointers = bytearray(size), []
    for offset, (width, value) in machine.stores.items():
        if offset + width > size or (
            isinstance(value, _ParameterOffset) and (width != 8 or not value.parameter)
        ):
            raise NotConstant
        if isinstance(value, _ParameterOffset):
            pointers.append((offset, buffers[value.parameter - 1], value.offset))
        else:
            content[offset : offset + width] = (value % (1 << 8 * width)).to_bytes(width, "little")
    return ParameterValue(bytes(content), tuple(pointers))


class _StraightLineCode:
    """Interprets the few instructions that move constants and addresses."""

    def __init__(self, kernel: Function) -> None:
        self._parameters = [parameter.name for parameter in kernel.parameters]
        self._registers: dict[str, int | _ParameterOffset] = {}
        self.stores: dict[int, tuple[int, int | _ParameterOffset]] = {}

    def run(self, instruction: Instruction) -> None:
        if instruction.guard:
            raise NotConstant
        bits = TYPE_BITS.get(instruction.modifiers[-1], 0) if instruction.modifiers else 0
        match instruction.opcode, instruction.operands:
            case "ret", ():
                pass
            case "ld", (Name(target), Address(base, 0)) if base in self._parameters:
                self._registers[target] = _ParameterOffset(self._parameters.index(str(base)))
            case "mov", (Name(target), Vector(items)):
                width = bits // len(items)
                parts = (self._number(item) % (1 << width) << at * width for at, item in enumerate(items))
                self._registers[target] = sum(parts)
            case "mov" | "cvta", (Name(target), source):
                self._registers[target] = self._value(source)
            case "add", (Name(target), left, right) if isinstance(
                pointer := self._value(left), _ParameterOffset
            ):
                self._registers[target] = replace(pointer, offset=pointer.offset + self._number(right))
            case "cvt", (Name(target), source) if instruction.mnemonic in _NARROWING:
                wide = np.frombuffer(self._number(source).to_bytes(bits // 8, "little"), f"<f{bits // 8}")
                narrow = encode(SCALARS[_NARROWING[instruction.mnemonic]], wide)
                self._registers[target] = int.from_bytes(narrow.tobytes(), "little")
            case "st", (Address(base, offset), source):
                self._store(self._value(Name(str(base))), offset, source, bits // 8)
            case _:
                raise NotConstant

    def _store(self, base: int | _ParameterOffset, offset: int, source: Operand, width: int) -> None:
        if not isinstance(base, _ParameterOffset) or base.parameter:
            raise NotConstant
        for at, item in enumerate(source.items if isinstance(source, Vector) else (source,)):
            self.stores[base.offset + offset + at * width] = width, self._value(item)

    def _value(self, operand: Operand) -> int | _ParameterOffset:
        match operand:
            case Integer(value) | Float(value):
                return value
            case Name(name) if name.startswith(("%r", "%f")) or name in self._registers:
                # The optimizer fills padding from registers that it never sets.
                return self._registers.get(name, 0)
        raise NotConstant

    def _number(self, operand: Operand) -> int:
        value = self._value(operand)
        if isinstance(value, _ParameterOffset):
            raise NotConstant
        return value
