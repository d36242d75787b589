"""A function's registers, and the conversion of constant operands to register values."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from specrun.devices.cpu.codegen.builder import Cell, FunctionBuilder
from specrun.devices.cpu.codegen.ir import F32, F64, I1, Type, Value, integer
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.ptx.syntax import TYPE_BITS, Float, Integer, Name, Operand, Variable
from specrun.ptx.tokens import number_of

_COMPONENTS = {**dict(zip("xyzw", range(4), strict=True)), **dict(zip("rgba", range(4), strict=True))}


def type_of(name: str) -> Type:
    """The IR type in which values of a PTX type are read."""
    return {"f32": F32, "f64": F64}.get(name) or integer(TYPE_BITS[name])


def bits_of(constant: Integer | Float, type: Type) -> int:
    """A constant's bit pattern where it is used as `type`."""
    if isinstance(constant, Integer) and not type.is_float:
        return int(constant.value != 0) if type == I1 else constant.value % (1 << type.bits)
    if isinstance(constant, Float) and (constant.bits <= type.bits or type.bits not in (16, 32, 64)):
        return constant.pattern % (1 << type.bits)
    with np.errstate(all="ignore"):
        return int(np.array(float(number_of(constant)), f"<f{type.bits // 8}").view(f"<u{type.bits // 8}"))


def convert(value: Value, type: Type, signed: bool = False) -> Value:
    """Reinterpret a value's bits as another type, truncated or extended to its width."""
    return value if value.type == type else value.bits.resize(integer(type.bits), signed).bitcast(type)


class Registers:
    """The registers of one function, each an IR variable.

    Those in `maybe_uninitialized` may be read before they are written, so each has a flag that writes set.
    Only those in `bitwise` have their bits inspected, so the others need no exact NaN payload.
    """

    def __init__(
        self,
        code: FunctionBuilder,
        declared: Mapping[str, Variable],
        maybe_uninitialized: set[str],
        bitwise: set[str],
    ) -> None:
        self._code, self._declared, self._bitwise = code, declared, bitwise
        self._cells: dict[tuple[str, int], Cell] = {}
        self._flags: dict[str, Cell] = {}
        self.carry = code.cell(I1, 0)
        for name, variable in declared.items():
            if name in maybe_uninitialized or variable.components > 1:
                for component in range(variable.components):
                    self._cells[name, component] = self._new_cell(name, type_of(variable.type), 0)
            if name in maybe_uninitialized and variable.components == 1:
                self._flags[name] = self._new_cell(name, I1, 0)

    def _new_cell(self, name: str, type: Type, initial: int | None = None) -> Cell:
        return self._code.cell(type, initial)

    def _set(self, name: str, cell: Cell, value: Value) -> None:
        cell.set(value)

    def cell(self, written: str) -> Cell | None:
        name, _, selector = written.partition(".")
        if name not in self._declared:
            return None
        variable = self._declared[name]
        component = _COMPONENTS.get(selector, variable.components) if variable.components > 1 else 0
        if component >= variable.components:
            raise Unsupported(f"It takes one value where the vector `{name}` is given.")
        if (name, component) not in self._cells:
            self._cells[name, component] = self._new_cell(name, type_of(variable.type))
        return self._cells[name, component]

    def written_flag(self, written: str) -> Cell | None:
        return self._flags.get(written.partition(".")[0])

    def components(self, operand: Operand) -> tuple[Operand, ...]:
        variable = self._declared.get(operand.name) if isinstance(operand, Name) else None
        if variable and variable.components > 1:
            return tuple(Name(f"{variable.name}.{component}") for component in "xyzw"[: variable.components])
        return (operand,)

    def write(self, operand: Operand, value: Value, signed: bool = False) -> None:
        if operand == Name("_"):
            return
        if not isinstance(operand, Name) or not (cell := self.cell(operand.name)):
            raise Unsupported("Its result must go to a declared register.")
        name = operand.name.partition(".")[0]
        if value.any_nan is not None and name not in self._bitwise:
            value = value.any_nan
        self._set(name, cell, convert(value, cell.type, signed))
        if flag := self.written_flag(name):
            self._set(name, flag, self._code.constant(I1, 1))
