"""The loads and compare-and-swaps of whole words that libcu++ uses for atomics of one or two bytes.

The rest of the word belongs to other elements, or lies outside the buffer. So only the bytes that change
are checked, and those outside the buffer read as zero.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import U8Array, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, ult
from specrun.devices.cpu.runtime.check.fences import acquire, has_fenced, release
from specrun.devices.cpu.runtime.check.memory import allocation_for, locate, store
from specrun.devices.cpu.runtime.state import RELEASES, SIZE, Thread


@native
def load_word(thread: Thread, address: int, access: int) -> int:
    """Return the value of a word."""
    allocation, value, is_inside = allocation_for(thread, address, access), 0, False
    for index in range(access & SIZE):
        offset = address + index - allocation.start
        if ult(offset, allocation.size):
            value, is_inside = value | U8Array(allocation.data)[offset] << 8 * index, True
    if not is_inside or address & (access & SIZE) - 1:
        locate(thread, address, access)
    if thread.detector.published_count:
        acquire(thread, address, access)
    # Shadow memory does not see these loads, and so cannot tell.
    thread.launch.depends_on_order = True
    return value


@native
def store_changes(thread: Thread, address: int, access: int, old: int, new: int) -> None:
    """Store the smallest aligned part of a word that has all its changes."""
    changes = old ^ new
    if changes:
        first = lshr(lowest_bit(changes), 3)
        size = 1
        while lshr(changes, 8 * ((first & -size) + size)):
            size *= 2
        first &= -size
        store(thread, address + first, access & ~SIZE | size, lshr(new, 8 * first), 0)
    elif access & RELEASES or has_fenced(thread):
        release(thread, address, access)
