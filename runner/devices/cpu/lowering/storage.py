"""Allocate the host memory of a function's parameters and local variables."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from specrun.devices.cpu.codegen.ir import I1, I8, I64, PTR, VOID, Value
from specrun.devices.cpu.lowering.frame import Frame, VariableStorage
from specrun.devices.cpu.runtime.addresses import LOCAL_ORIGIN, LOCAL_SHIFT, PARAMETERS, start_of
from specrun.devices.cpu.runtime.check.memory import declare_local
from specrun.devices.cpu.runtime.state import LaunchState
from specrun.ptx.syntax import Address, Instruction, Integer, Name, PtxError, Variable

MAX_LOCAL_BYTES = (1 << LOCAL_SHIFT) - 2 * LOCAL_ORIGIN
# NVCC puts all of a function's arrays in one variable, the depot, and addresses each from a stack pointer.
_DEPOT = "__local_depot"
STACK_POINTERS = ("%SP", "%SPL")


def fill(host: Value, byte: int, size: Value | int) -> None:
    code = host.code
    count = size if isinstance(size, Value) else code.constant(I64, size)
    code.call("llvm.memset.p0.i64", VOID, host, code.constant(I8, byte), count, code.constant(I1, 0))


def copy(target: Value, source: Value, size: int) -> None:
    code = target.code
    code.call("llvm.memcpy.p0.p0.i64", VOID, target, source, code.constant(I64, size), code.constant(I1, 0))


def declare(frame: Frame, name: str, host: Value, written: Value, low: int, high: Value | int) -> Value:
    frame.kernel.local_names.append(name)
    data, flags = (pointer.cast("ptrtoint", I64) for pointer in (host, written))
    return frame.call(declare_local, data, flags, low, high, len(frame.kernel.local_names) - 1)


def set_up_storage(frame: Frame, instructions: Sequence[Instruction]) -> None:
    function = frame.function
    assert function.body
    if function.is_kernel:
        block = frame.field(LaunchState, "parameters").get().cast("inttoptr", PTR)
        for parameter, offset in zip(function.parameters, frame.kernel.parameter_offsets, strict=True):
            address = frame.code.constant(I64, start_of(PARAMETERS) + offset)
            frame.storage[parameter.name] = VariableStorage(
                parameter, block.at(offset), address, is_fixed=True
            )
    taken = _addresses_taken(instructions)
    for variable in (*function.results, *function.parameters, *function.body.variables.values()):
        if variable.name not in frame.storage and variable.space in ("param", "local"):
            frame.storage[variable.name] = _reserved(frame, variable, variable.name in taken)
            if variable.name.startswith(_DEPOT):
                _split_depot(frame, frame.storage[variable.name], instructions)


def _addresses_taken(instructions: Sequence[Instruction]) -> set[str | None]:
    return {
        operand.name if isinstance(operand, Name) else operand.base
        for instruction in instructions
        for operand in instruction.operands
        if isinstance(operand, Name)
        or (
            isinstance(operand, Address)
            and not any(word.startswith("param") for word in instruction.modifiers)
        )
    }


def _reserved(frame: Frame, variable: Variable, is_taken: bool) -> VariableStorage:
    if variable.size > MAX_LOCAL_BYTES:
        raise PtxError(f"`{variable.name}` is larger than a thread's 512 KiB of local memory", variable.line)
    size = frame.local_size(variable.size)
    host = frame.code.reserve(size)
    if variable.space == "param":
        fill(host, 0, size)
        if not is_taken:
            return VariableStorage(variable, host)
    written = frame.code.reserve(size)
    fill(written, variable.space == "param", size)
    name = "" if variable.name.startswith(_DEPOT) else variable.name
    return VariableStorage(variable, host, declare(frame, name, host, written, 0, variable.size), written)


def _split_depot(frame: Frame, depot: VariableStorage, instructions: Sequence[Instruction]) -> None:
    """Give each array in the depot its own bounds: it ends where the next one starts."""
    assert depot.written is not None
    starts = set()
    for instruction in instructions:
        match instruction:
            case Instruction("add", _, (_, Name(pointer), Integer(offset))) if pointer in STACK_POINTERS:
                starts.add(offset)
    if len(starts) < 2 or not all(0 <= start < depot.variable.size for start in starts):
        return
    for low, high in pairwise([*sorted(starts), depot.variable.size]):
        address = declare(frame, "", depot.host, depot.written, low, high) + low
        frame.local_arrays["%SPL", low] = address
        frame.local_arrays["%SP", low] = frame.to_generic(address, "local")
