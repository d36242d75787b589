"""The registers of a warp: a vector for each one that varies between lanes, and a scalar for the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from specrun.devices.cpu.codegen.builder import Cell, FunctionBuilder
from specrun.devices.cpu.codegen.ir import I1, Type, Value
from specrun.devices.cpu.lowering.registers import Registers
from specrun.ptx.syntax import Variable


class MaskedRegisters(Registers):
    """Registers that are set only in the active lanes, where other lanes still need their old values.

    `step_lanes` are the lanes that run the current basic block, and the others need the registers in `kept`.
    """

    def __init__(
        self,
        code: FunctionBuilder,
        declared: Mapping[str, Variable],
        maybe_uninitialized: set[str],
        bitwise: set[str],
        varying: set[str],
    ) -> None:
        self._varying = varying
        self.step_lanes: Value | None = None
        self.kept: set[str] = set()
        super().__init__(code, declared, maybe_uninitialized, bitwise)

    def _new_cell(self, name: str, type: Type, initial: int | None = None) -> Cell:
        return replace(self._code.cell(type, initial, is_uniform=name not in self._varying), lanes=None)

    def _set(self, name: str, cell: Cell, value: Value) -> None:
        if not cell.type.is_wide and value.type.is_wide:
            value = value.in_lane(self._code.active.intrinsic("cttz", self._code.constant(I1, 1)))
        (cell if name in self.kept else replace(cell, lanes=self.step_lanes)).set(value)
