"""Shadow memory: the last writes and reads of each cell, checked for races and for ownership."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import fill, lshr, udiv
from specrun.devices.cpu.runtime.check.clocks import (
    assumed_by,
    block_of,
    lane_of,
    warp_of,
)
from specrun.devices.cpu.runtime.check.fences import has_fenced
from specrun.devices.cpu.runtime.check.rules import (
    conflicts,
    happens_before,
    has_been_made,
    has_enough_readers,
    is_before_barrier,
    is_in_one_block,
    is_narrow,
    is_stale,
    ordered_by_barrier,
    reads_are_saturated,
    store_will_record,
)
from specrun.devices.cpu.runtime.check.scopes import scope_of
from specrun.devices.cpu.runtime.exits import exit_to_python, warn
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    ATOMIC,
    FLAGS,
    HAS_SECOND,
    IN_FLIGHT,
    IS_ASYNC,
    IS_ATOMIC,
    IS_POLLED,
    IS_VOLATILE,
    LONG_AGO,
    NARROW,
    SATURATED,
    SIZE,
    TOLERATED,
    UNDECIDED,
    UPDATES,
    WRITES,
    Allocation,
    ExitReason,
    Hazard,
    RaceDetector,
    Thread,
)

_SAME_THREAD, _SAME_WARP, _SAME_BLOCK, _OTHER_BLOCK = range(4)


@native
def _split_cells(cells: U32Array, into: U32Array, count: int, factor: int) -> None:
    # Only changed values are stored, so that unused pages are not committed.
    for index in range(count * factor):
        target = count * factor - 1 - index
        if into[target] != cells[udiv(target, factor)]:
            into[target] = cells[udiv(target, factor)]
    if into.address != cells.address:
        fill(cells, 0, 4 * count)


@native
def narrow_cells(allocation: Allocation, shift: int) -> None:
    """Split an allocation's shadow cells into cells of `1 << shift` bytes, to suit a smaller access."""
    if allocation.is_touched:
        count = lshr(allocation.size, allocation.cell_shift) + 1
        factor = 1 << allocation.cell_shift - shift
        _split_cells(allocation.writes, allocation.narrow_writes, count, factor)
        _split_cells(allocation.reads, allocation.narrow_reads, count, factor)
        _split_cells(allocation.second_writes, allocation.second_writes, count, factor)
        _split_cells(allocation.second_reads, allocation.second_reads, count, factor)
    allocation.writes, allocation.reads = allocation.narrow_writes, allocation.narrow_reads
    allocation.cell_shift, allocation.fast_size = shift, 0


@inlined
def _distance(detector: RaceDetector, stamp: int, other: int) -> int:
    """Return how far apart the threads of two stamps are, from `_SAME_THREAD` to `_OTHER_BLOCK`."""
    apart = warp_of(detector, stamp) ^ warp_of(detector, other)
    if apart:
        return _OTHER_BLOCK if block_of(apart) else _SAME_BLOCK
    return _SAME_WARP if lane_of(stamp ^ other) else _SAME_THREAD


@inlined
def _stamp(thread: Thread, allocation: Allocation, access: int) -> int:
    if not access & IS_ATOMIC:
        return thread.stamp
    if not is_narrow(allocation, access):
        return thread.stamp | ATOMIC
    allocation.narrow_scope = max(allocation.narrow_scope, scope_of(access))
    return thread.stamp | ATOMIC | NARROW


@inlined
def address_of(allocation: Allocation, cell: int) -> int:
    return allocation.start + (cell << allocation.cell_shift)


@native
def report(
    thread: Thread, allocation: Allocation, cell: int, access: int, reason: int, earlier: int, kind: int
) -> None:
    """Report a fault that involves an earlier access to a cell, unless races are allowed there."""
    if not allocation.allows_races and not access & TOLERATED:
        earlier = allocation.second_writes[cell] if earlier == IN_FLIGHT else earlier
        exit_to_python(thread, reason, access, address_of(allocation, cell), earlier << 32 | kind)


@native
def _report_race(
    thread: Thread, allocation: Allocation, cell: int, access: int, earlier: int, kind: int
) -> None:
    """Report a race, or only a hazard if the order of the two accesses is assumed."""
    if has_been_made(thread, earlier, access):
        return
    index = assumed_by(thread, earlier)
    if not index:
        report(thread, allocation, cell, access, ExitReason.RACE, earlier, kind)
    # An atomic or volatile access goes past the reader's cache, so it does not need the fence as much.
    elif not allocation.allows_races and (index == UNDECIDED or not access & IS_ATOMIC):
        hazard = Hazard.UNCOMPARED_TICKET if index == UNDECIDED else Hazard.NO_READER_FENCE
        warn(thread, hazard, access, address_of(allocation, cell), thread.block.acquire_site)


@inlined
def _check_lanes(thread: Thread, allocation: Allocation, cell: int, access: int, written: int) -> None:
    """Warn of a read of another lane's write that is ordered only if the warp's lanes move in step."""
    warp = thread.warp
    if written < warp.last_ordered or _distance(thread.detector, written, thread.stamp) != _SAME_WARP:
        return
    if allocation.allows_races:
        return
    if written < warp.last_sync:
        warn(thread, Hazard.WMMA_LANES, access, address_of(allocation, cell), 0)
    elif access & (IS_VOLATILE | IS_POLLED) == IS_VOLATILE and written & ATOMIC:
        was_volatile = not allocation.atomics[cell << allocation.cell_shift]
        if was_volatile and not happens_before(thread, written) and not assumed_by(thread, written):
            warn(thread, Hazard.VOLATILE_LANES, access, address_of(allocation, cell), 0)


@inlined
def _equal_store_is_before(thread: Thread, allocation: Allocation, cell: int) -> bool:
    """Whether a cell's second write stored the same bytes as its first, and happens before this thread.

    Two plain stores are on record together only if they stored the same bytes, so a read needs to be ordered
    after just one of them.
    """
    if allocation.writes[cell] & FLAGS != HAS_SECOND:
        return False
    second = allocation.second_writes[cell]
    return not second & ATOMIC and (happens_before(thread, second) or assumed_by(thread, second) != 0)


@inlined
def record_read(thread: Thread, allocation: Allocation, cell: int, access: int) -> None:
    """Check a read against a cell's writes, and record it.

    Of concurrent readers, keep the two furthest apart.
    """
    detector, written = thread.detector, allocation.writes[cell]
    if access & TOLERATED:
        return
    if is_stale(detector, written, access):
        report(thread, allocation, cell, access, ExitReason.STALE_READ, written, WRITES)
    # What a thread reads from the target of an operation in flight is uninitialized, and may not matter.
    if written >= detector.floor and (written != IN_FLIGHT or access & IS_ASYNC):
        if not conflicts(thread, allocation, written, access):
            _check_lanes(thread, allocation, cell, access, written)
        elif not _equal_store_is_before(thread, allocation, cell):
            _report_race(thread, allocation, cell, access, written, WRITES)
        if written & (ATOMIC | HAS_SECOND) == ATOMIC | HAS_SECOND and conflicts(
            thread, allocation, allocation.second_writes[cell], access
        ):
            _report_race(thread, allocation, cell, access, allocation.second_writes[cell], WRITES)
    first, stamp = allocation.reads[cell], _stamp(thread, allocation, access)
    if store_will_record(access) or reads_are_saturated(detector, first):
        return
    second = allocation.second_reads[cell] if first & HAS_SECOND else 0
    if ordered_by_barrier(thread, second):
        second = 0
    if ordered_by_barrier(thread, first):
        allocation.reads[cell] = stamp | HAS_SECOND if second else stamp
        return
    distance = _distance(detector, first, stamp)
    if not second or distance >= _distance(detector, first, second):
        allocation.second_reads[cell] = stamp
        is_saturated = distance == _OTHER_BLOCK and not (first | stamp) & ATOMIC
        first = first if first & ATOMIC else first & ~SATURATED
        allocation.reads[cell] = first | (HAS_SECOND | SATURATED if is_saturated else HAS_SECOND)


@inlined
def record_write(thread: Thread, allocation: Allocation, cell: int, access: int, is_same: int) -> None:
    """Check a write against a cell's writes and reads, and record it.

    `is_same` says that the cell already contains the bytes being stored, so that the write does not race with
    another write.
    """
    first, stamp = allocation.writes[cell], _stamp(thread, allocation, access)
    if access & TOLERATED or (first == IN_FLIGHT and is_same):
        allocation.writes[cell] = max(first, LONG_AGO)
        return
    second = allocation.second_writes[cell] if first & HAS_SECOND else 0
    if conflicts(thread, allocation, first, access):
        if is_same:
            allocation.second_writes[cell], allocation.writes[cell] = first & ~HAS_SECOND, stamp | HAS_SECOND
            return
        _report_race(thread, allocation, cell, access, first, WRITES)
    if second and conflicts(thread, allocation, second, access):
        if is_same:
            return
        _report_race(thread, allocation, cell, access, second, WRITES)
    read = allocation.reads[cell]
    if conflicts(thread, allocation, read, access):
        _report_race(thread, allocation, cell, access, read, 0)
    if read & HAS_SECOND and conflicts(thread, allocation, allocation.second_reads[cell], access):
        _report_race(thread, allocation, cell, access, allocation.second_reads[cell], 0)
    if access & IS_ATOMIC:
        if access & UPDATES and (has_fenced(thread) or access & ACQUIRES):
            # A thread that takes a ticket has seen the counter's earlier updates, so the last one may reset
            # it.
            first, second = 0 if first & ATOMIC else first, 0 if second & ATOMIC else second
        _record_atomic_write(thread, allocation, cell, stamp, first, second)
        return
    allocation.writes[cell] = stamp
    if read > LONG_AGO:
        allocation.reads[cell] = LONG_AGO


@inlined
def _record_atomic_write(
    thread: Thread, allocation: Allocation, cell: int, stamp: int, first: int, second: int
) -> None:
    """Record an atomic write. Of the earlier writes, keep the one most likely to race with a later access."""
    detector = thread.detector
    floor = thread.block.last_barrier if is_in_one_block(allocation) else detector.floor
    if second < floor:
        second = 0
    if first >= floor:
        if not first & ATOMIC:
            second = first
        elif not second:
            second = 0 if ordered_by_barrier(thread, first) else first
        elif second & ATOMIC and not ordered_by_barrier(thread, first):
            is_further = _distance(detector, first, thread.stamp) >= _distance(detector, second, thread.stamp)
            second = first if is_further else second
    if second:
        allocation.second_writes[cell] = second & ~HAS_SECOND
    allocation.writes[cell] = stamp | HAS_SECOND if second else stamp


@native
def record_owner(thread: Thread, allocation: Allocation, offset: int, access: int) -> None:
    """Check a write against the buffer's `owner`.

    An element belongs to the first thread, warp or block to write it.
    """
    detector, size = thread.detector, allocation.element_size
    for element in range(udiv(offset, size), udiv(offset + (access & SIZE) - 1, size) + 1):
        owner = allocation.owners[element]
        if owner < detector.launch_start:
            allocation.owners[element] = thread.stamp
        elif _distance(detector, owner, thread.stamp) > allocation.owner_scope:
            exit_to_python(
                thread, ExitReason.OWNERSHIP, access, allocation.start + element * size, owner << 32 | WRITES
            )


@native
def mark_verified(thread: Thread, allocation: Allocation, offset: int) -> None:
    """Mark a shared word as initialized and free of races, so that loads skip the shadow memory.

    The mark lasts until the word is stored to, or the block's token changes at its next synchronization.
    """
    block, word = thread.block, offset & ~3
    if word + 4 > allocation.size or allocation.start & 3:
        return
    for cell in range(lshr(word, allocation.cell_shift), lshr(word + 4, allocation.cell_shift)):
        written, read = allocation.writes[cell], allocation.reads[cell]
        if not is_before_barrier(block, written) or not has_enough_readers(thread, read):
            return
    block.verified[lshr(allocation.data + word - block.window, 2)] = block.token
