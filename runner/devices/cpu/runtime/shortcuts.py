"""The commonest plain accesses, decided in a few instructions. Each hands any other case to `memory`.

Optimised code has these inlined with a constant `access`, so that their loops over cells unroll.
"""

from __future__ import annotations

from specrun.devices.cpu.addresses import SHARED_BASE, SHARED_SHIFT
from specrun.devices.cpu.native import inlined, native
from specrun.devices.cpu.primitives import below, rarely
from specrun.devices.cpu.runtime.memory import allocation_at, load, put, store
from specrun.devices.cpu.runtime.state import SETTLED, SIZE, Allocation, Thread


@inlined
def _is_in_words(allocation: Allocation, address: int, size: int) -> bool:
    return (
        size >= 4 and below(address - allocation.start, allocation.word_size) != 0 and not address & size - 1
    )


@inlined
def _read_word(thread: Thread, allocation: Allocation, cell: int) -> bool:
    machine, written, read = thread.machine, allocation.writes[cell], allocation.reads[cell]
    if written >= machine.floor:
        return written == thread.stamp
    if rarely(not (written | allocation.is_filled)):
        return False
    if read < machine.floor:
        allocation.reads[cell] = thread.stamp
        return True
    return read == thread.stamp or (read & SETTLED != 0 and not machine.published_count)


@inlined
def load_global(thread: Thread, address: int, access: int) -> int:
    allocation, size = allocation_at(thread, address), access & SIZE
    offset = address - allocation.start
    if below(offset, allocation.free_size) and not address & size - 1:
        return allocation.data + offset
    if rarely(not _is_in_words(allocation, address, size)):
        return load(thread, address, access)
    for word in range(size >> 2):
        if rarely(not _read_word(thread, allocation, (offset >> 2) + word)):
            return load(thread, address, access)
    return allocation.data + offset


@inlined
def _write_words(thread: Thread, allocation: Allocation, offset: int, size: int) -> bool:
    floor, stamp = thread.machine.floor, thread.stamp
    writes, reads = allocation.writes, allocation.reads
    for word in range(size >> 2):
        written, read = writes[(offset >> 2) + word], reads[(offset >> 2) + word]
        if rarely((written >= floor and written != stamp) or (read >= floor and read != stamp)):
            return False
    for word in range(size >> 2):
        writes[(offset >> 2) + word] = stamp
    return True


@inlined
def store_global(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    allocation, size = allocation_at(thread, address), access & SIZE
    offset = address - allocation.start
    if rarely(
        not _is_in_words(allocation, address, size) or not _write_words(thread, allocation, offset, size)
    ):
        store(thread, address, access, low, high)
    else:
        put(allocation.data + offset, size, low, high)


@inlined
def _shared_words(thread: Thread, address: int, size: int) -> Allocation:
    slot = (address >> SHARED_SHIFT) - 1
    if below(slot, thread.machine.shared_count):
        allocation = thread.block.variables.after(slot)
        if _is_in_words(allocation, SHARED_BASE + address, size):
            return allocation
    return Allocation(0)


@inlined
def _is_past(thread: Thread, stamp: int) -> bool:
    """Whether a shared cell's record holds nothing since the last barrier but this thread's own access."""
    return stamp < thread.block.epoch or stamp == thread.stamp


@native
def load_shared(thread: Thread, address: int, access: int) -> int:
    """For a 32-bit shared address that is not quiet."""
    allocation, block = _shared_words(thread, address, access & SIZE), thread.block
    if rarely(not allocation):
        return load(thread, SHARED_BASE + address, access)
    first = SHARED_BASE + address - allocation.start >> 2
    for word in range((access & SIZE) >> 2):
        cell = first + word
        written, read = allocation.writes[cell], allocation.reads[cell]
        if written == thread.stamp:
            continue
        if rarely(not below(written - 1, block.epoch - 1) or not _is_past(thread, read)):
            return load(thread, SHARED_BASE + address, access)
        allocation.reads[cell] = thread.stamp
        if not thread.machine.interleaves:
            block.quiet[(address >> 2) + word] = block.token
    return block.window + address


@native
def store_shared(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    allocation, block = _shared_words(thread, address, access & SIZE), thread.block
    if rarely(not allocation):
        store(thread, SHARED_BASE + address, access, low, high)
        return
    first = SHARED_BASE + address - allocation.start >> 2
    for word in range((access & SIZE) >> 2):
        cell = first + word
        if rarely(
            not _is_past(thread, allocation.writes[cell]) or not _is_past(thread, allocation.reads[cell])
        ):
            store(thread, SHARED_BASE + address, access, low, high)
            return
        allocation.writes[cell] = thread.stamp
        block.quiet[(address >> 2) + word] = 0
    put(block.window + address, access & SIZE, low, high)
