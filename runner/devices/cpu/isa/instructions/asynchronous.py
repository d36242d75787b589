"""`cp.async`, and the accesses that every asynchronous operation makes."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I1, I8, I32, I64, PTR, Type, Value, integer
from specrun.devices.cpu.isa.instructions.memory import PREFETCH_SIZES, ignore_cache_hint
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import in_flight
from specrun.devices.cpu.runtime.state import IS_ASYNC, WRITES
from specrun.ptx.syntax import Integer, Name


def read_in_flight(op: Op, address: Value, type: Type, space: str) -> Value:
    """Like `op.load`, for the asynchronous operation that is being started."""
    if op.code.is_wide:
        return op.frame.load(address, 0, type, 1, space, IS_ASYNC)[0]
    described = access.describe(op.frame, type.bits // 8, space)
    host = op.frame.call(in_flight.read, op.frame.to_generic(address, space), described)
    return host.cast("inttoptr", PTR).load(type)


def write_in_flight(op: Op, address: Value, bits: Value, space: str, flags: int = 0) -> None:
    """Like `op.store`, for the asynchronous operation that is being started."""
    if op.code.is_wide:
        op.frame.store(address, 0, bits, space, IS_ASYNC)
        return
    described = access.describe(op.frame, bits.type.bits // 8, space, WRITES | flags)
    op.frame.call(in_flight.write, op.frame.to_generic(address, space), described, *access.halves(bits))


def _source_size(op: Op, size: int) -> Value | None:
    if op.count - op.has("L2::cache_hint") < 4:
        return None
    operand = op.operand(3)
    cell = op.frame.registers.cell(operand.name) if isinstance(operand, Name) else None
    if cell and cell.type == I1:
        return op.read(3, "pred").select(0, op.code.constant(I32, size))
    return op.read(3, "u32")


@instruction(f"cp.async.ca|cg.shared|shared::cta.global.L2::cache_hint?.{PREFETCH_SIZES}?")
def start_copy(op: Op) -> None:
    ignore_cache_hint(op)
    stated = op.operand(2)
    if not isinstance(stated, Integer) or stated.value not in (4, 8, 16):
        raise Unsupported("It copies 4, 8 or 16 bytes.")
    size, source = stated.value, op.address(1, "global")
    type, taken = integer(8 * size), _source_size(op, size)
    bits = op.code.cell(type, 0)
    op.frame.call(in_flight.begin)
    if taken is None:
        bits.set(read_in_flight(op, source, type, "global"))
    else:
        with op.code.when(taken >= size):
            bits.set(read_in_flight(op, source, type, "global"))
        with op.code.when(taken < size), op.code.repeat(taken) as index:
            byte = read_in_flight(op, source + index.resize(I64), I8, "global")
            bits.set(bits.get() | byte.resize(type) << index.resize(type) * 8)
    write_in_flight(op, op.address(0, "shared"), bits.get(), "shared")
    op.run(in_flight.enqueue_for, op.frame.thread, in_flight.COPIES)


@instruction("cp.async.commit_group")
def commit_copies(op: Op) -> None:
    op.run(in_flight.commit, in_flight.COPIES)


@instruction("cp.async.wait_group|wait_all")
def wait_for_copies(op: Op) -> None:
    op.run(in_flight.wait_for_groups, in_flight.COPIES, -1 if op.has("wait_all") else op.read(0, "u32"))
