"""The record of who last wrote and read each cell of memory, and the races and owners that it shows."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import fill
from specrun.devices.cpu.runtime.check.clocks import before, plainly_before, warp_of
from specrun.devices.cpu.runtime.exits import stop
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    ATOMIC,
    BEFORE_STORE,
    FLAGS,
    HAS_SECOND,
    IS_ATOMIC,
    LANE_SHIFT,
    LONG_AGO,
    SETTLED,
    SIZE,
    UPDATES,
    WRITES,
    Allocation,
    ExitReason,
    Machine,
    Thread,
)

_SAME_THREAD, _SAME_WARP, _SAME_BLOCK, _OTHER_BLOCK = range(4)


@native
def _split_cells(cells: U32Array, into: U32Array, count: int, factor: int) -> None:
    # Zeros are only written over something else, to leave unused pages untouched.
    for place in range(count * factor):
        target = count * factor - 1 - place
        if into[target] != cells[target // factor]:
            into[target] = cells[target // factor]
    if into.address != cells.address:
        fill(cells, 0, 4 * count)


@native
def narrow(allocation: Allocation, shift: int) -> None:
    """Make the cells smaller, for an access that is smaller than they are."""
    if allocation.is_touched:
        count = (allocation.size >> allocation.shift) + 1
        factor = 1 << allocation.shift - shift
        _split_cells(allocation.writes, allocation.narrow_writes, count, factor)
        _split_cells(allocation.reads, allocation.narrow_reads, count, factor)
        _split_cells(allocation.second_writes, allocation.second_writes, count, factor)
        _split_cells(allocation.second_reads, allocation.second_reads, count, factor)
    allocation.writes, allocation.reads = allocation.narrow_writes, allocation.narrow_reads
    allocation.shift, allocation.word_size = shift, 0


@inlined
def _distance(machine: Machine, stamp: int, other: int) -> int:
    apart = warp_of(machine, stamp) ^ warp_of(machine, other)
    if apart:
        return _OTHER_BLOCK if apart >> 5 else _SAME_BLOCK
    return _SAME_WARP if (stamp ^ other) >> LANE_SHIFT & 31 else _SAME_THREAD


@inlined
def _stamp(thread: Thread, access: int) -> int:
    return thread.stamp | ATOMIC if access & IS_ATOMIC else thread.stamp


@inlined
def _conflicts(thread: Thread, earlier: int, access: int) -> bool:
    return not (earlier & ATOMIC and access & IS_ATOMIC) and not before(thread, earlier)


@native
def _race(thread: Thread, allocation: Allocation, cell: int, access: int, earlier: int, kind: int) -> None:
    if not allocation.may_race:
        place = allocation.start + (cell << allocation.shift)
        stop(thread, ExitReason.RACE, access, place, earlier << 32 | kind)


@inlined
def _twin_is_before(thread: Thread, allocation: Allocation, cell: int) -> bool:
    """Two plain stores stay on record together only if they stored the same bytes. Either one will do."""
    if allocation.writes[cell] & FLAGS != HAS_SECOND:
        return False
    return not allocation.second_writes[cell] & ATOMIC and before(thread, allocation.second_writes[cell])


@inlined
def record_read(thread: Thread, allocation: Allocation, cell: int, access: int) -> None:
    machine, written = thread.machine, allocation.writes[cell]
    if written >= machine.floor:
        if _conflicts(thread, written, access) and not _twin_is_before(thread, allocation, cell):
            _race(thread, allocation, cell, access, written, WRITES)
        if written & FLAGS == ATOMIC | HAS_SECOND and _conflicts(
            thread, allocation.second_writes[cell], access
        ):
            _race(thread, allocation, cell, access, allocation.second_writes[cell], WRITES)
    first, stamp = allocation.reads[cell], _stamp(thread, access)
    if access & BEFORE_STORE or (first & SETTLED and first >= machine.floor and not machine.published_count):
        return
    second = allocation.second_reads[cell] if first & HAS_SECOND else 0
    if plainly_before(thread, second):
        second = 0
    if plainly_before(thread, first):
        allocation.reads[cell] = stamp | HAS_SECOND if second else stamp
        return
    distance = _distance(machine, first, stamp)
    if not second or distance >= _distance(machine, first, second):
        allocation.second_reads[cell] = stamp
        is_settled = distance == _OTHER_BLOCK and not (first | stamp) & ATOMIC
        allocation.reads[cell] = first & ~SETTLED | (HAS_SECOND | SETTLED if is_settled else HAS_SECOND)


@inlined
def record_write(thread: Thread, allocation: Allocation, cell: int, access: int, is_same: int) -> None:
    """`is_same` says that the cell already holds the bytes being stored."""
    first, stamp = allocation.writes[cell], _stamp(thread, access)
    second = allocation.second_writes[cell] if first & HAS_SECOND else 0
    if _conflicts(thread, first, access):
        if is_same:
            allocation.second_writes[cell], allocation.writes[cell] = first & ~HAS_SECOND, stamp | HAS_SECOND
            return
        _race(thread, allocation, cell, access, first, WRITES)
    if second and _conflicts(thread, second, access):
        if is_same:
            return
        _race(thread, allocation, cell, access, second, WRITES)
    read = allocation.reads[cell]
    if _conflicts(thread, read, access):
        _race(thread, allocation, cell, access, read, 0)
    if read & HAS_SECOND and _conflicts(thread, allocation.second_reads[cell], access):
        _race(thread, allocation, cell, access, allocation.second_reads[cell], 0)
    if access & IS_ATOMIC:
        if access & UPDATES and (thread.fenced or thread.fenced_near or access & ACQUIRES):
            # A ticket has seen the earlier updates of its counter, so whoever draws the last may reset it.
            first, second = 0 if first & ATOMIC else first, 0 if second & ATOMIC else second
        _record_atomic_write(thread, allocation, cell, first, second)
        return
    allocation.writes[cell] = stamp
    if read > LONG_AGO:
        allocation.reads[cell] = LONG_AGO


@inlined
def _record_atomic_write(thread: Thread, allocation: Allocation, cell: int, first: int, second: int) -> None:
    """Of the earlier writes, keep the one that is likeliest to race with an access yet to come."""
    machine = thread.machine
    floor = thread.block.epoch if allocation.is_shared else machine.floor
    if second < floor:
        second = 0
    if first >= floor:
        if not first & ATOMIC:
            second = first
        elif not second:
            second = 0 if plainly_before(thread, first) else first
        elif second & ATOMIC and not plainly_before(thread, first):
            is_further = _distance(machine, first, thread.stamp) >= _distance(machine, second, thread.stamp)
            second = first if is_further else second
    if second:
        allocation.second_writes[cell] = second & ~HAS_SECOND
    allocation.writes[cell] = thread.stamp | (ATOMIC | HAS_SECOND if second else ATOMIC)


@native
def record_owner(thread: Thread, allocation: Allocation, offset: int, access: int) -> None:
    machine, size = thread.machine, allocation.element_size
    for element in range(offset // size, (offset + (access & SIZE) - 1) // size + 1):
        owner = allocation.owners[element]
        if owner < machine.launch_start:
            allocation.owners[element] = thread.stamp
        elif _distance(machine, owner, thread.stamp) > allocation.owner_reach:
            stop(
                thread, ExitReason.OWNERSHIP, access, allocation.start + element * size, owner << 32 | WRITES
            )


@native
def quieten(thread: Thread, allocation: Allocation, offset: int) -> None:
    """Let later loads of a shared word skip their checks, if they could add nothing to its record.

    Threads that run one at a time from barrier to barrier need one reader on record, and others need two.
    """
    block, word = thread.block, offset & ~3
    if word + 4 > allocation.size:
        return
    for cell in range(word >> allocation.shift, word + 4 >> allocation.shift):
        written, read = allocation.writes[cell], allocation.reads[cell]
        if not written or written >= block.epoch or read < block.epoch or read & ATOMIC:
            return
        if thread.machine.interleaves and not read & HAS_SECOND:
            return
    block.quiet[allocation.data + word - block.window >> 2] = block.token
