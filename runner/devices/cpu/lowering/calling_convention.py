"""How device functions are called: with the thread, and one block of the results and the arguments."""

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


def places(block: Value, variables: Sequence[Variable]) -> Iterator[Value]:
    offset = 0
    for variable in variables:
        yield block.at(offset)
        offset += round_up(variable.size, 8)


def block_size(variables: Sequence[Variable]) -> int:
    return sum(round_up(variable.size, 8) for variable in variables)


def put(frame: Frame, operand: Operand, variable: Variable, place: Value) -> None:
    """Copy a `.param` variable, a register or a constant into the block."""
    if isinstance(operand, Name) and (storage := frame.storage.get(operand.name)):
        copy(place, storage.host, min(variable.size, storage.variable.size))
        return
    for lane, item in enumerate(frame.registers.lanes(operand)[: variable.lanes]):
        bits = _lane_bits(variable)
        place.at(lane * bits // 8).store(frame.read(item, type_of(variable.type)).bits.resize(integer(bits)))


def take(frame: Frame, operand: Operand, variable: Variable, place: Value) -> None:
    if isinstance(operand, Name) and (storage := frame.storage.get(operand.name)):
        copy(storage.host, place, min(variable.size, storage.variable.size))
        return
    for lane, item in enumerate(frame.registers.lanes(operand)[: variable.lanes]):
        bits = _lane_bits(variable)
        frame.registers.write(item, place.at(lane * bits // 8).load(integer(bits)))


def _lane_bits(variable: Variable) -> int:
    if variable.shape:
        raise Unsupported(f"`{variable.name}` must be passed in a `.param` variable.")
    return 8 * variable.size // variable.lanes


def take_parameters(frame: Frame) -> None:
    function = frame.function
    if not function.is_kernel:
        block = frame.code.parameters[1].at(block_size(function.results))
        for parameter, place in zip(function.parameters, places(block, function.parameters), strict=True):
            take(frame, Name(parameter.name), parameter, place)


def give_results(frame: Frame) -> None:
    results = frame.function.results
    for result, place in zip(results, places(frame.code.parameters[1], results), strict=True):
        put(frame, Name(result.name), result, place)
