"""What is checked only for atomic accesses: that their sizes agree, and whether their order matters."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined
from specrun.devices.cpu.codegen.primitives import lshr
from specrun.devices.cpu.runtime.check.rules import happens_before, ordered_by_barrier
from specrun.devices.cpu.runtime.check.shadow import report
from specrun.devices.cpu.runtime.state import (
    ATOMIC,
    FIELD,
    HAS_SECOND,
    OPERATION_SHIFT,
    WIDTH_SHIFT,
    WRITES,
    Allocation,
    ExitReason,
    Operation,
    Thread,
)

_FIELDS = (FIELD << WIDTH_SHIFT - OPERATION_SHIFT) | FIELD


@inlined
def _is_concurrent(thread: Thread, earlier: int) -> bool:
    """Whether an atomic access could come after this one in another order. A lock does not prevent that."""
    return earlier & ATOMIC != 0 and not ordered_by_barrier(thread, earlier)


@inlined
def _has_concurrent(thread: Thread, first: int, second: int) -> bool:
    return _is_concurrent(thread, first) or (first & HAS_SECOND != 0 and _is_concurrent(thread, second))


@inlined
def _order_matters(thread: Thread, allocation: Allocation, cell: int, access: int, last: int) -> bool:
    operation = lshr(access, OPERATION_SHIFT) & FIELD
    if operation == Operation.BARRIER or allocation.is_reserved:
        return False
    commutes = operation != Operation.OBSERVE and operation == last & FIELD
    if not commutes and _has_concurrent(thread, allocation.writes[cell], allocation.second_writes[cell]):
        return True
    return access & WRITES != 0 and _has_concurrent(
        thread, allocation.reads[cell], allocation.second_reads[cell]
    )


@inlined
def check_atomic(thread: Thread, allocation: Allocation, cell: int, access: int, is_same: int) -> None:
    """Check an atomic access to a cell before it is recorded. `is_same` marks a store of equal bytes."""
    offset, written = cell << allocation.cell_shift, allocation.writes[cell]
    fields, last = lshr(access, OPERATION_SHIFT) & _FIELDS, allocation.atomics[offset]
    is_mixed = fields > FIELD and last > FIELD and fields ^ last > FIELD and written & ATOMIC
    if is_mixed and not happens_before(thread, written):
        report(thread, allocation, cell, access, ExitReason.MIXED_SIZES, written, WRITES)
    if not thread.launch.depends_on_order and not is_same:
        thread.launch.depends_on_order = _order_matters(thread, allocation, cell, access, last)
    if access & WRITES and fields != last:
        for index in range(1 << allocation.cell_shift):
            allocation.atomics[offset + index] = fields
