"""Loads and stores with every check. No device address reaches the host's memory but through these."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U8Array, U16Array, U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import below, fill, lowest_bit
from specrun.devices.cpu.runtime.addresses import (
    LOCAL,
    LOCAL_BASE,
    LOCAL_ORIGIN,
    LOCAL_SHIFT,
    MOST_ALLOCATIONS,
    NUMBER_SHIFT,
    SHARED,
    SHARED_BASE,
    SHARED_SHIFT,
)
from specrun.devices.cpu.runtime.check.fences import acquire, release
from specrun.devices.cpu.runtime.check.shadow import narrow, quieten, record_owner, record_read, record_write
from specrun.devices.cpu.runtime.exits import fault, note, stop
from specrun.devices.cpu.runtime.state import (
    FLAGS,
    GLOBAL_ONLY,
    IS_ATOMIC,
    IS_BLIND,
    RELEASES,
    SITE_SHIFT,
    SIZE,
    WRITES,
    Allocation,
    ExitReason,
    LocalArray,
    Thread,
)

# The places of unset values that are not in memory.
REGISTER, ABSENT_LANE = 0, 1


@inlined
def allocation_at(thread: Thread, address: int) -> Allocation:
    return thread.machine.allocations.after((address >> NUMBER_SHIFT) % MOST_ALLOCATIONS)


@inlined
def _locate(thread: Thread, address: int, access: int) -> Allocation:
    allocation, size = allocation_at(thread, address), access & SIZE
    slot = (address - SHARED_BASE >> SHARED_SHIFT) - 1
    if below(slot, thread.machine.shared_count) and not access & GLOBAL_ONLY:
        allocation = thread.block.variables.after(slot)
    offset = address - allocation.start
    if not below(offset, allocation.size) or offset + size > allocation.size:
        stop(thread, ExitReason.OUT_OF_BOUNDS, access, address, 0)
    if address & size - 1:
        stop(thread, ExitReason.MISALIGNED, access, address, 0)
    return allocation


@inlined
def _locate_local(thread: Thread, address: int, access: int) -> LocalArray:
    slot, offset = (address - LOCAL_BASE >> LOCAL_SHIFT) - 1, _local_offset(address)
    local = thread.locals.after(slot)
    if not below(slot, thread.local_count) or offset < local.low or offset + (access & SIZE) > local.high:
        stop(thread, ExitReason.OUT_OF_BOUNDS, access, address, 0)
    if address & (access & SIZE) - 1:
        stop(thread, ExitReason.MISALIGNED, access, address, 0)
    return local


@inlined
def _local_offset(address: int) -> int:
    return address % (1 << LOCAL_SHIFT) - LOCAL_ORIGIN


@inlined
def _is_local(address: int, access: int) -> bool:
    return address >> NUMBER_SHIFT == LOCAL and not access & GLOBAL_ONLY


@native
def declare_local(thread: Thread, data: int, written: int, low: int, high: int, name: int) -> int:
    """The local address of the storage's first byte, as reached from this array."""
    if thread.local_count == thread.machine.most_locals:
        fault(thread, ExitReason.STACK, thread.caller, 0)
    local = thread.locals.after(thread.local_count)
    thread.local_count += 1
    local.data, local.written, local.low, local.high, local.name = data, U8Array(written), low, high, name
    return (thread.local_count << LOCAL_SHIFT) + LOCAL_ORIGIN


@native
def note_unset(thread: Thread, address: int, access: int) -> int:
    """Note a load of bytes never written. Gives the byte to read in their place.

    Unless the load is swapped, that is -1, which makes a NaN of every float type.
    """
    machine, site = thread.machine, access >> SITE_SHIFT
    if not machine.noted[site]:
        machine.noted[site] = True
        note(thread, machine.unset.after(machine.unset_count), access, address)
        machine.unset_count += 1
    return machine.swap_byte if machine.swapped[site] else -1


@native
def unset_value(thread: Thread, site: int) -> int:
    """What a register holds that nothing has set."""
    return note_unset(thread, REGISTER, site << SITE_SHIFT) % 256 * 0x0101010101010101


@native
def absent_value(thread: Thread, site: int) -> int:
    """What a shuffle gets from a lane that takes no part, which CUDA leaves undefined."""
    return max(note_unset(thread, ABSENT_LANE, site << SITE_SHIFT), 0) * 0x01010101


@native
def _patched(thread: Thread, data: int, size: int, unset: int, byte: int) -> int:
    """A copy of some bytes, with another in place of those in the mask `unset`."""
    scratch = thread.machine.scratch
    for place in range(size):
        scratch[place] = byte if unset >> place & 1 else U8Array(data)[place]
    return scratch.address


@inlined
def _load_local(thread: Thread, address: int, access: int) -> int:
    local, offset, unset = _locate_local(thread, address, access), _local_offset(address), 0
    for place in range(access & SIZE):
        if not local.written[offset + place]:
            unset |= 1 << place
    if not unset:
        return local.data + offset
    return _patched(thread, local.data + offset, access & SIZE, unset, note_unset(thread, address, access))


@inlined
def _open_cells(thread: Thread, allocation: Allocation, address: int, access: int) -> None:
    size, machine = access & SIZE, thread.machine
    if size < 1 << allocation.shift:
        narrow(allocation, lowest_bit(size))
    allocation.is_touched = True
    if not allocation.word_size and allocation.shift == 2 and allocation.is_ordinary:
        allocation.word_size = allocation.size & ~15
    is_watched = thread.stamp == machine.watched_stamp & ~FLAGS and access & WRITES == machine.watched_kind
    if is_watched and address < machine.watched_end and address + size > machine.watched:
        note(thread, machine.witness, access, address)


@inlined
def _is_quiet(thread: Thread, address: int, access: int) -> bool:
    for word in range(address - SHARED_BASE >> 2, address - SHARED_BASE + (access & SIZE) + 3 >> 2):
        if thread.block.quiet[word] != thread.block.token:
            return False
    return not access & IS_ATOMIC


@native
def load(thread: Thread, address: int, access: int) -> int:
    """The host address of the bytes that the thread reads. It holds until the thread's next access."""
    if _is_local(address, access):
        return _load_local(thread, address, access)
    allocation = _locate(thread, address, access)
    offset, size = address - allocation.start, access & SIZE
    if offset < allocation.free_size or (allocation.is_shared and _is_quiet(thread, address, access)):
        return allocation.data + offset
    if access & (IS_ATOMIC | IS_BLIND) == IS_ATOMIC and thread.machine.published_count:
        acquire(thread, address, access)
    _open_cells(thread, allocation, address, access)
    shift, unset = allocation.shift, 0
    for cell in range(offset >> shift, offset + size >> shift):
        record_read(thread, allocation, cell, access)
        if not allocation.writes[cell] and not allocation.is_filled:
            unset |= (1 << (1 << shift)) - 1 << (cell << shift) - offset
    if allocation.is_shared:
        for word in range(offset >> 2, offset + size + 3 >> 2):
            quieten(thread, allocation, word << 2)
    if not unset:
        return allocation.data + offset
    byte = -1 if allocation.may_be_unset else note_unset(thread, address, access)
    # An output holds its type's poison, but shared memory holds what an earlier block left.
    if byte < 0 and not allocation.is_shared:
        return allocation.data + offset
    return _patched(thread, allocation.data + offset, size, unset, byte)


@inlined
def put(data: int, size: int, low: int, high: int) -> None:
    if size == 4:
        U32Array(data)[0] = low
    elif size == 1:
        U8Array(data)[0] = low
    elif size == 2:
        U16Array(data)[0] = low
    else:
        I64Array(data)[0] = low
        if size == 16:
            I64Array(data)[1] = high


@inlined
def _holds(data: int, shift: int, bits: int) -> bool:
    if shift == 2:
        return U32Array(data)[0] == bits % (1 << 32)
    return U16Array(data)[0] == bits % (1 << 16) if shift else U8Array(data)[0] == bits % (1 << 8)


@native
def _note_change(thread: Thread, allocation: Allocation, address: int, access: int) -> None:
    machine = thread.machine
    note(thread, machine.changes.after(machine.change_count), access, address)
    machine.change_count += 1
    allocation.is_read_only = allocation.free_size = 0


@native
def store(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    """Store up to 16 bytes, given as two halves."""
    size = access & SIZE
    if _is_local(address, access):
        local = _locate_local(thread, address, access)
        put(local.written.address + _local_offset(address), size, -1, -1)
        put(local.data + _local_offset(address), size, low, high)
        return
    allocation = _locate(thread, address, access)
    if allocation.is_constant:
        stop(thread, ExitReason.CONSTANT, access, address, 0)
    _open_cells(thread, allocation, address, access)
    offset, shift = address - allocation.start, allocation.shift
    if allocation.owners:
        record_owner(thread, allocation, offset, access)
    for cell in range(offset >> shift, offset + size >> shift):
        place = (cell << shift) - offset
        bits = (high if place >= 8 else low) >> place % 8 * 8
        is_same = _holds(allocation.data + offset + place, shift, bits)
        if not is_same:
            thread.machine.progress = True
            if allocation.is_read_only:
                _note_change(thread, allocation, address + place, access)
        record_write(thread, allocation, cell, access, is_same)
    put(allocation.data + offset, size, low, high)
    if allocation.is_shared:
        _disquiet(thread, address, size)
    if access & IS_ATOMIC and (access & RELEASES or thread.fenced or thread.fenced_near):
        release(thread, address, access)


@inlined
def _disquiet(thread: Thread, address: int, size: int) -> None:
    for word in range(address - SHARED_BASE >> 2, address - SHARED_BASE + size + 3 >> 2):
        thread.block.quiet[word] = 0


@native
def unwrite(thread: Thread, address: int, size: int) -> None:
    """Make shared bytes that have just been stored count as never written."""
    if address >> NUMBER_SHIFT == SHARED:
        allocation = _locate(thread, address, size)
        cells = allocation.writes.address + 4 * (address - allocation.start >> allocation.shift)
        fill(cells, 0, 4 * (size >> allocation.shift))


@native
def is_constant(thread: Thread, address: int) -> int:
    return allocation_at(thread, address).is_constant
