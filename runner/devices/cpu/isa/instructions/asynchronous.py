"""`cp.async`, and the `mbarrier` objects in shared memory."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I1, I8, I32, I64, PTR, Type, Value, integer
from specrun.devices.cpu.isa.instructions.memory import PREFETCH_SIZES, SHARED, ignore_cache_hint, poll
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import in_flight
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    IS_ATOMIC,
    OPERATION_SHIFT,
    RELEASES,
    RESULT_UNUSED,
    WRITES,
    Operation,
)
from specrun.ptx.syntax import Integer, Name

# An mbarrier is one word: the arrivals still pending, those that each phase expects, and the phase.
_COUNT = (1 << 20) - 1
_EXPECTED_SHIFT, _PHASE_SHIFT = 20, 40
_BARRIER_ACCESS = IS_ATOMIC | Operation.BARRIER << OPERATION_SHIFT
_ORDER = "release|acquire|relaxed?.cta|cluster?"


def read_in_flight(op: Op, address: Value, type: Type, space: str) -> Value:
    """Like `op.load`, for the asynchronous operation that is being started."""
    described = access.describe(op.frame, type.bits // 8, space)
    host = op.frame.call(in_flight.read, op.frame.to_generic(address, space), described)
    return host.cast("inttoptr", PTR).load(type)


def write_in_flight(op: Op, address: Value, bits: Value, space: str, flags: int = 0) -> None:
    """Like `op.store`, for the asynchronous operation that is being started."""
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
    op.run(in_flight.enqueue, in_flight.COPIES)


@instruction("cp.async.commit_group")
def commit_copies(op: Op) -> None:
    op.run(in_flight.commit, in_flight.COPIES)


@instruction("cp.async.wait_group|wait_all")
def wait_for_copies(op: Op) -> None:
    op.run(in_flight.wait_for_groups, in_flight.COPIES, -1 if op.has("wait_all") else op.read(0, "u32"))


def _read(op: Op, address: Value, flags: int = RESULT_UNUSED) -> Value:
    """Read an mbarrier's state. By default that orders nothing."""
    return access.load(op.frame, address, 0, I64, 1, op.space, _BARRIER_ACCESS | flags)[0]


def _arrive(op: Op, address: Value, count: Value, flags: int) -> Value:
    """Count arrivals at an mbarrier, and return its state from before them."""
    op.frame.kernel.interleaves = True
    word = _read(op, address)
    op.fault(word & _COUNT < count, "barrier", "more threads arrive at an mbarrier than it waits for")
    counted = word - count - (count << _EXPECTED_SHIFT if op.has("arrive_drop") else 0)
    next_phase = counted + (1 << _PHASE_SHIFT) + (counted >> _EXPECTED_SHIFT & _COUNT)
    access.store(op.frame, address, 0, (counted & _COUNT).eq(0).select(next_phase, counted), op.space, flags)
    op.frame.refresh_token()
    return word


@instruction(f"mbarrier.init.{SHARED}?.b64")
def initialize(op: Op) -> None:
    count = op.read(1, "u32").resize(I64) & _COUNT
    op.store(op.address(0), count << _EXPECTED_SHIFT | count)


@instruction(f"mbarrier.inval.{SHARED}?.b64")
def invalidate(op: Op) -> None:
    _read(op, op.address(0))


@instruction(f"mbarrier.arrive|arrive_drop.noComplete?.{_ORDER}.{SHARED}?.b64")
def arrive(op: Op) -> None:
    count = op.read(2 if op.count > 2 else Integer(1), "u32").resize(I64)
    op.write(0, _arrive(op, op.address(1), count, _BARRIER_ACCESS | RELEASES * (not op.has("relaxed"))))


@instruction("cp.async.mbarrier.arrive.noinc?.shared|shared::cta?.b64")
def arrive_after_copies(op: Op) -> None:
    address = op.address(0)
    word = _arrive(op, address, op.code.constant(I64, op.has("noinc")), _BARRIER_ACCESS | RELEASES)
    op.run(in_flight.attach_copies, op.frame.to_generic(address, op.space), word >> _PHASE_SHIFT)


@instruction(f"mbarrier.test_wait|try_wait.parity?.{_ORDER}.{SHARED}?.b64")
def test_phase(op: Op) -> None:
    address = op.address(1)
    phase = _read(op, address) >> _PHASE_SHIFT
    op.run(in_flight.observe_phase, op.frame.to_generic(address, op.space), phase)
    _read(op, address, ACQUIRES)
    if op.has("parity"):
        op.write(0, (phase ^ op.read(2, "u32").resize(I64)).resize(I1))
    else:
        op.write(0, phase.ne(op.read(2) >> _PHASE_SHIFT))
    op.unread_operands.clear()
    poll(op, address, phase)


@instruction("mbarrier.pending_count.b64")
def pending_count(op: Op) -> None:
    op.write(0, (op.read(1) & _COUNT).resize(I32))
