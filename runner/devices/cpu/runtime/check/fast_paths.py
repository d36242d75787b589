"""Fast paths for the most common non-atomic accesses. Each falls back to the full check in `memory`.

Optimized code inlines them with a constant `access`, so the tests of its size are folded away.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, prefetch, rarely, ult, urem
from specrun.devices.cpu.runtime.addresses import SHARED_BASE, WINDOW_SIZE
from specrun.devices.cpu.runtime.check.memory import allocation_at, load, put, store
from specrun.devices.cpu.runtime.check.rules import (
    fits_window,
    has_enough_readers,
    is_before_barrier,
    is_initialized,
    is_stale,
    reads_are_saturated,
    store_will_record,
    trivially_before,
)
from specrun.devices.cpu.runtime.state import SIZE, Allocation, Block, Thread

# The prefetch distance. The next threads, or the next block, usually access the bytes that follow.
_AHEAD = 512


@inlined
def _shift_for(size: int) -> int:
    return lowest_bit(size | 4)


@inlined
def _is_in_cells(allocation: Allocation, address: int, size: int) -> bool:
    """Whether an access is in bounds, aligned, of the allocation's cell size, and has no special check."""
    offset = address - allocation.start
    if size >= 4:
        return ult(offset, allocation.fast_size) != 0 and not address & size - 1
    is_plain = allocation.cell_shift == _shift_for(size) and allocation.allows_fast_path != 0
    return is_plain and ult(offset, allocation.size & -size) != 0 and not address & size - 1


@inlined
def _read_cell(thread: Thread, allocation: Allocation, cell: int, access: int) -> bool:
    """Record a read of one cell and return True, or return False if it needs the full check."""
    detector, written, read = thread.detector, allocation.writes[cell], allocation.reads[cell]
    floor, stamp = detector.floor, thread.stamp
    if rarely(not trivially_before(written, floor, stamp) or not is_initialized(allocation, written)):
        return False
    if rarely(is_stale(detector, written, access)):
        return False
    if written == stamp or store_will_record(access):
        return True
    if trivially_before(read, floor, stamp):
        allocation.reads[cell] = stamp
        return True
    return reads_are_saturated(detector, read)


@inlined
def load_global(thread: Thread, origin: int, address: int, access: int) -> int:
    """Check a load, and return its host address.

    `origin` is probably in the same allocation as `address`, and is known earlier, so that the lookup can be
    hoisted out of loops.
    """
    allocation, size = allocation_at(thread, origin), access & SIZE
    offset = address - allocation.start
    prefetch(allocation.data + offset + _AHEAD)
    if ult(offset, allocation.unchecked_size) and not address & size - 1:
        return allocation.data + offset
    if rarely(not _is_in_cells(allocation, address, size)):
        return load(thread, address, access)
    shift = _shift_for(size)
    for index in range(lshr(size, shift)):
        if rarely(not _read_cell(thread, allocation, lshr(offset, shift) + index, access)):
            return load(thread, address, access)
    return allocation.data + offset


@inlined
def _write_cells(thread: Thread, allocation: Allocation, offset: int, size: int) -> bool:
    """Record a write and return True, or return False if it needs the full check."""
    floor, stamp = thread.detector.floor, thread.stamp
    writes, reads = allocation.writes, allocation.reads
    shift = _shift_for(size)
    first = lshr(offset, shift)
    prefetch(writes.address + 4 * first + _AHEAD)
    for index in range(lshr(size, shift)):
        written, read = writes[first + index], reads[first + index]
        if rarely(not trivially_before(written, floor, stamp) or not trivially_before(read, floor, stamp)):
            return False
    for index in range(lshr(size, shift)):
        writes[first + index] = stamp
    return True


@inlined
def store_global(thread: Thread, origin: int, address: int, access: int, low: int, high: int) -> None:
    allocation, size = allocation_at(thread, origin), access & SIZE
    offset = address - allocation.start
    if rarely(
        not _is_in_cells(allocation, address, size) or not _write_cells(thread, allocation, offset, size)
    ):
        store(thread, address, access, low, high)
    else:
        put(allocation.data + offset, size, low, high)


@inlined
def _is_in_window(block: Block, address: int, size: int) -> bool:
    return size >= 4 and fits_window(address, block.window_size, size)


@inlined
def _has_no_other_reader(thread: Thread, word: int) -> bool:
    """Whether no other thread has read a shared word since the last barrier.

    This is also the bounds check. The window's read stamp is zero outside the arrays and in arrays with
    smaller cells, and the result is then False.
    """
    read = thread.block.reads[word]
    return is_before_barrier(thread.block, read) or read == thread.stamp


@native
def load_shared(thread: Thread, base: int, offset: int, access: int) -> int:
    """Check a load from a 32-bit shared address that is not yet verified. Return its host address."""
    return _load_shared(thread, urem(base + offset, WINDOW_SIZE), access, access & SIZE)


@native
def load_shared_word(thread: Thread, base: int, offset: int, access: int) -> int:
    return _load_shared(thread, urem(base + offset, WINDOW_SIZE), access, 4)


@inlined
def _load_shared(thread: Thread, address: int, access: int, size: int) -> int:
    block = thread.block
    if rarely(not _is_in_window(block, address, size)):
        return load(thread, SHARED_BASE + address, access)
    for index in range(lshr(size, 2)):
        word = lshr(address, 2) + index
        written = block.writes[word]
        if written == thread.stamp:
            continue
        if rarely(not is_before_barrier(block, written) or not _has_no_other_reader(thread, word)):
            return load(thread, SHARED_BASE + address, access)
        block.reads[word] = thread.stamp
        if has_enough_readers(thread, thread.stamp):
            block.verified[word] = block.token
    return block.window + address


@inlined
def store_shared(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    block, size = thread.block, access & SIZE
    if rarely(not _is_in_window(block, address, size)):
        store(thread, SHARED_BASE + address, access, low, high)
        return
    for index in range(lshr(size, 2)):
        written = block.writes[lshr(address, 2) + index]
        is_ordered = trivially_before(written, block.last_barrier, thread.stamp)
        if rarely(not is_ordered or not _has_no_other_reader(thread, lshr(address, 2) + index)):
            store(thread, SHARED_BASE + address, access, low, high)
            return
    stamp = thread.stamp
    for index in range(lshr(size, 2)):
        block.writes[lshr(address, 2) + index], block.verified[lshr(address, 2) + index] = stamp, 0
    put(block.window + address, size, low, high)
