"""The calling convention of device functions.

Each takes the thread, and a pointer to one block of memory with its results and then its arguments.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from specrun.devices.cpu.codegen.ir import Value, integer
from specrun.devices.cpu.lowering.frame import Frame
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.storage import copy
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.dtypes import round_up
from specrun.ptx.syntax import Function, Name, Operand, Variable


def symbol_for(function: Function) -> str:
    return f"ptx.{function.name}"


def slots(block: Value, variables: Sequence[Variable]) -> Iterator[Value]:
    """Yield a pointer to each variable's slot in the block."""
    offset = 0
    for variable in variables:
        yield block.at(offset)
        offset += round_up(variable.size, 8)


def block_size(variables: Sequence[Variable]) -> int:
    return sum(round_up(variable.size, 8) for variable in variables)


def put(frame: Frame, operand: Operand, variable: Variable, slot: Value) -> None:
    """Copy a `.param` variable, a register or a constant into the block."""
    if isinstance(operand, Name) and (storage := frame.storage.get(operand.name)):
        copy(slot, storage.host, min(variable.size, storage.variable.size))
        return
    for component, item in enumerate(frame.registers.components(operand)[: variable.components]):
        bits = _component_bits(variable)
        slot.at(component * bits // 8).store(
            frame.read(item, type_of(variable.type)).bits.resize(integer(bits))
        )


def take(frame: Frame, operand: Operand, variable: Variable, slot: Value) -> None:
    """Copy a value out of the block into a `.param` variable or a register."""
    if isinstance(operand, Name) and (storage := frame.storage.get(operand.name)):
        copy(storage.host, slot, min(variable.size, storage.variable.size))
        return
    for component, item in enumerate(frame.registers.components(operand)[: variable.components]):
        bits = _component_bits(variable)
        frame.registers.write(item, slot.at(component * bits // 8).load(integer(bits)))


def _component_bits(variable: Variable) -> int:
    if variable.shape:
        raise Unsupported(f"`{variable.name}` must be passed in a `.param` variable.")
    return 8 * variable.size // variable.components


def load_parameters(frame: Frame) -> None:
    function = frame.function
    if not function.is_kernel:
        block = frame.code.parameters[1].at(block_size(function.results))
        for parameter, slot in zip(function.parameters, slots(block, function.parameters), strict=True):
            take(frame, Name(parameter.name), parameter, slot)


def store_results(frame: Frame) -> None:
    results = frame.function.results
    for result, slot in zip(results, slots(frame.code.parameters[1], results), strict=True):
        put(frame, Name(result.name), result, slot)
