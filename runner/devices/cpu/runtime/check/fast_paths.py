"""The commonest plain accesses, decided in a few instructions. Each hands any other case to `memory`.

Optimised code has these inlined with a constant `access`, so that the tests of its size fall away.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import below, lowest_bit, prefetch, rarely
from specrun.devices.cpu.runtime.addresses import SHARED_BASE, WINDOW_SIZE
from specrun.devices.cpu.runtime.check.memory import allocation_at, load, put, store
from specrun.devices.cpu.runtime.state import BEFORE_STORE, SETTLED, SIZE, Allocation, Block, Thread

# The next threads, or the next block, mostly want the bytes that follow.
_AHEAD = 512


@inlined
def _shift_for(size: int) -> int:
    return lowest_bit(size | 4)


@inlined
def _is_in_cells(allocation: Allocation, address: int, size: int) -> bool:
    """Whether the cells are of the size that suits an access, with nothing else to check."""
    offset = address - allocation.start
    if size >= 4:
        return below(offset, allocation.word_size) != 0 and not address & size - 1
    is_plain = allocation.shift == _shift_for(size) and allocation.is_ordinary != 0
    return is_plain and below(offset, allocation.size & -size) != 0 and not address & size - 1


@inlined
def _read_cell(thread: Thread, allocation: Allocation, cell: int, access: int) -> bool:
    machine, written, read = thread.machine, allocation.writes[cell], allocation.reads[cell]
    if written >= machine.floor:
        return written == thread.stamp
    if rarely(not (written | allocation.is_filled)):
        return False
    if access & BEFORE_STORE:
        return True
    if read < machine.floor:
        allocation.reads[cell] = thread.stamp
        return True
    return read == thread.stamp or (read & SETTLED != 0 and not machine.published_count)


@inlined
def load_global(thread: Thread, origin: int, address: int, access: int) -> int:
    """`origin` is a guess at another address in the same allocation, and is known sooner."""
    allocation, size = allocation_at(thread, origin), access & SIZE
    offset = address - allocation.start
    prefetch(allocation.data + offset + _AHEAD)
    if below(offset, allocation.free_size) and not address & size - 1:
        return allocation.data + offset
    if rarely(not _is_in_cells(allocation, address, size)):
        return load(thread, address, access)
    shift = _shift_for(size)
    for place in range(size >> shift):
        if rarely(not _read_cell(thread, allocation, (offset >> shift) + place, access)):
            return load(thread, address, access)
    return allocation.data + offset


@inlined
def _write_cells(thread: Thread, allocation: Allocation, offset: int, size: int) -> bool:
    floor, stamp = thread.machine.floor, thread.stamp
    writes, reads = allocation.writes, allocation.reads
    shift = _shift_for(size)
    first = offset >> shift
    prefetch(writes.address + 4 * first + _AHEAD)
    for place in range(size >> shift):
        written, read = writes[first + place], reads[first + place]
        if rarely((written >= floor and written != stamp) or (read >= floor and read != stamp)):
            return False
    for place in range(size >> shift):
        writes[first + place] = stamp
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
    return size >= 4 and not address & (-block.window_size | size - 1)


@inlined
def _has_no_other_reader(thread: Thread, word: int) -> bool:
    """Outside the arrays, and in those with smaller cells, the window's reads are zero, and this is false."""
    read = thread.block.reads[word]
    return below(read - 1, thread.block.epoch - 1) != 0 or read == thread.stamp


@native
def load_shared(thread: Thread, base: int, offset: int, access: int) -> int:
    """For a 32-bit shared address that is not quiet."""
    return _load_shared(thread, (base + offset) % WINDOW_SIZE, access, access & SIZE)


@native
def load_shared_word(thread: Thread, base: int, offset: int, access: int) -> int:
    return _load_shared(thread, (base + offset) % WINDOW_SIZE, access, 4)


@inlined
def _load_shared(thread: Thread, address: int, access: int, size: int) -> int:
    block = thread.block
    if rarely(not _is_in_window(block, address, size)):
        return load(thread, SHARED_BASE + address, access)
    for place in range(size >> 2):
        word = (address >> 2) + place
        written = block.writes[word]
        if written == thread.stamp:
            continue
        if rarely(not below(written - 1, block.epoch - 1) or not _has_no_other_reader(thread, word)):
            return load(thread, SHARED_BASE + address, access)
        block.reads[word] = thread.stamp
        if not thread.machine.interleaves:
            block.quiet[word] = block.token
    return block.window + address


@inlined
def store_shared(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    block, size = thread.block, access & SIZE
    if rarely(not _is_in_window(block, address, size)):
        store(thread, SHARED_BASE + address, access, low, high)
        return
    for place in range(size >> 2):
        written = block.writes[(address >> 2) + place]
        is_taken = written >= block.epoch and written != thread.stamp
        if rarely(is_taken or not _has_no_other_reader(thread, (address >> 2) + place)):
            store(thread, SHARED_BASE + address, access, low, high)
            return
    stamp = thread.stamp
    for place in range(size >> 2):
        block.writes[(address >> 2) + place], block.quiet[(address >> 2) + place] = stamp, 0
    put(block.window + address, size, low, high)
