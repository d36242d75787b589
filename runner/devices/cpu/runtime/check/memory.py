"""Loads and stores with every check. The fast paths fall back to these for anything unusual."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U8Array, U16Array, U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import has_bit, lowest_bit, lshr, rarely, udiv, ult, urem
from specrun.devices.cpu.runtime.addresses import (
    LOCAL,
    LOCAL_BASE,
    LOCAL_ORIGIN,
    LOCAL_SHIFT,
    MAX_ALLOCATIONS,
    NUMBER_SHIFT,
    SHARED,
    SHARED_BASE,
    SHARED_SHIFT,
    WINDOW_SIZE,
)
from specrun.devices.cpu.runtime.check.atomic_rules import check_atomic
from specrun.devices.cpu.runtime.check.distributed import locate_in_cluster
from specrun.devices.cpu.runtime.check.fences import acquire, has_fenced, release
from specrun.devices.cpu.runtime.check.rules import is_in_one_block, is_initialized, is_verified
from specrun.devices.cpu.runtime.check.shadow import (
    mark_verified,
    narrow_cells,
    record_owner,
    record_read,
    record_write,
)
from specrun.devices.cpu.runtime.exits import exit_to_python, fault, log_event
from specrun.devices.cpu.runtime.state import (
    FLAGS,
    GLOBAL_ONLY,
    IN_FLIGHT,
    IS_ASYNC,
    IS_ATOMIC,
    IS_VOLATILE,
    NON_COHERENT,
    RELEASES,
    RESULT_UNUSED,
    SITE_SHIFT,
    SIZE,
    TOLERATED,
    WRITES,
    AccessEvent,
    Allocation,
    Block,
    ExitReason,
    LocalArray,
    Thread,
)

# Pseudo-addresses for uninitialized values that are not in memory.
REGISTER, INACTIVE_LANE = 0, 1
# Loads and stores are compiled twice, so that plain ones have none of the tests for these flags.
_UNUSUAL = IS_ATOMIC | IS_VOLATILE | IS_ASYNC | NON_COHERENT | TOLERATED


@inlined
def allocation_at(thread: Thread, address: int) -> Allocation:
    return thread.launch.allocations.after(urem(lshr(address, NUMBER_SHIFT), MAX_ALLOCATIONS))


@inlined
def allocation_for(thread: Thread, address: int, access: int) -> Allocation:
    """Return the allocation or the shared array in whose range an address is, perhaps out of its bounds."""
    if (
        rarely(thread.launch.rank_shift)
        and lshr(address, NUMBER_SHIFT) == SHARED
        and not access & GLOBAL_ONLY
    ):
        return locate_in_cluster(thread, address, access)
    slot = lshr(address - SHARED_BASE, SHARED_SHIFT) - 1
    if ult(slot, thread.launch.shared_count) and not access & GLOBAL_ONLY:
        return thread.block.shared_arrays.after(slot)
    return allocation_at(thread, address)


@native
def touches_gap(runs: I64Array, offset: int, size: int) -> int:
    rest = offset - runs[0]
    if rest < 0:
        return 1
    for axis in range(runs[2]):
        stride = runs[3 + 2 * axis]
        rest -= min(udiv(rest, stride), runs[4 + 2 * axis] - 1) * stride
    return 1 if rest + size > runs[1] else 0


@inlined
def locate(thread: Thread, address: int, access: int) -> Allocation:
    """Return the allocation at an address, after checking the access's bounds and alignment."""
    allocation, size = allocation_for(thread, address, access), access & SIZE
    offset = address - allocation.start
    if not ult(offset, allocation.size) or offset + size > allocation.size:
        exit_to_python(thread, ExitReason.OUT_OF_BOUNDS, access, address, 0)
    if address & size - 1:
        exit_to_python(thread, ExitReason.MISALIGNED, access, address, 0)
    if allocation.runs and touches_gap(allocation.runs, offset, size):
        exit_to_python(thread, ExitReason.OUT_OF_BOUNDS, access, address, 0)
    return allocation


@inlined
def local_window_of(thread: int, block: int) -> int:
    """Return the generic address of a thread's local address 0, which tells it from most other threads."""
    tag = thread + 37 * lshr(thread, 8) + 67 * block
    return LOCAL_BASE + urem(tag * WINDOW_SIZE, 1 << NUMBER_SHIFT)


@inlined
def local_window(thread: Thread) -> int:
    return local_window_of(thread.index, thread.block.number)


@inlined
def _locate_local(thread: Thread, address: int, access: int) -> LocalArray:
    slot, offset = lshr(urem(address, WINDOW_SIZE), LOCAL_SHIFT) - 1, local_offset(address)
    local = thread.locals.after(slot)
    if address & -WINDOW_SIZE != local_window(thread):
        exit_to_python(thread, ExitReason.FOREIGN_LOCAL, access, address, 0)
    if not ult(slot, thread.local_count) or offset < local.low or offset + (access & SIZE) > local.high:
        exit_to_python(thread, ExitReason.OUT_OF_BOUNDS, access, address, 0)
    if address & (access & SIZE) - 1:
        exit_to_python(thread, ExitReason.MISALIGNED, access, address, 0)
    return local


@inlined
def local_offset(address: int) -> int:
    return urem(address, 1 << LOCAL_SHIFT) - LOCAL_ORIGIN


@inlined
def is_local(address: int, access: int) -> bool:
    return lshr(address, NUMBER_SHIFT) == LOCAL and not access & GLOBAL_ONLY


@native
def declare_local(thread: Thread, data: int, written: int, low: int, high: int, name: int) -> int:
    """Register a local array, and return the local address of `data` in that array's address range."""
    if thread.local_count == thread.launch.max_locals:
        fault(thread, ExitReason.STACK_OVERFLOW, thread.caller, 0)
    local = thread.locals.after(thread.local_count)
    thread.local_count += 1
    local.data, local.written, local.low, local.high, local.name = data, U8Array(written), low, high, name
    return (thread.local_count << LOCAL_SHIFT) + LOCAL_ORIGIN


@native
def _name_writer_in_flight(block: Block, event: AccessEvent) -> None:
    """If an operation in flight writes the bytes that an event reads, make it the event's other site."""
    for index in range(-1, block.worker.launch.thread_count):
        operation = block.awaited if index < 0 else block.threads.after(index).queues.first
        while operation:
            part = operation.accesses
            while part:
                reach = (part.access & SIZE) + (event.access & SIZE) - 1
                is_over = ult(event.device_address + (event.access & SIZE) - 1 - part.device_address, reach)
                if part.access & WRITES and is_over:
                    event.other_site, event.other_caller = lshr(part.access, SITE_SHIFT), operation.caller
                part = part.next
            operation = operation.next


@native
def log_uninitialized(thread: Thread, address: int, access: int) -> int:
    """Log a load of uninitialized bytes, and return the byte to read instead.

    That is -1, which makes a NaN of every float type, unless the session substitutes this load.
    """
    launch, site = thread.launch, lshr(access, SITE_SHIFT)
    if not launch.is_logged[site]:
        launch.is_logged[site] = True
        event = launch.uninitialized_loads.after(launch.uninitialized_count)
        log_event(thread, event, access, address)
        if thread.block.has_operations:
            _name_writer_in_flight(thread.block, event)
        launch.uninitialized_count += 1
    return launch.substitute_byte if launch.is_substituted[site] else -1


@native
def uninitialized_value(thread: Thread, site: int) -> int:
    """Log a read of an uninitialized register, and return its value."""
    return urem(log_uninitialized(thread, REGISTER, site << SITE_SHIFT), 256) * 0x0101010101010101


@native
def inactive_lane_value(thread: Thread, site: int) -> int:
    """Log a shuffle from an inactive lane, whose result CUDA leaves undefined, and return a value."""
    return max(log_uninitialized(thread, INACTIVE_LANE, site << SITE_SHIFT), 0) * 0x01010101


@native
def _substituted_copy(thread: Thread, data: int, size: int, uninitialized: int, byte: int) -> int:
    """Return the address of a copy of some bytes, with `byte` wherever the mask `uninitialized` is set."""
    scratch = thread.block.worker.scratch
    for index in range(size):
        scratch[index] = byte if has_bit(uninitialized, index) else U8Array(data)[index]
    return scratch.address


@inlined
def _load_local(thread: Thread, address: int, access: int) -> int:
    local, offset, uninitialized = _locate_local(thread, address, access), local_offset(address), 0
    for index in range(access & SIZE):
        if not local.written[offset + index]:
            uninitialized |= 1 << index
    if not uninitialized:
        return local.data + offset
    return _substituted_copy(
        thread, local.data + offset, access & SIZE, uninitialized, log_uninitialized(thread, address, access)
    )


@inlined
def prepare_cells(thread: Thread, allocation: Allocation, address: int, access: int) -> None:
    """Narrow the shadow cells if necessary, enable the fast path if possible, and test the watchpoint."""
    size, detector = access & SIZE, thread.detector
    if size < 1 << allocation.cell_shift:
        narrow_cells(allocation, lowest_bit(size))
    allocation.is_touched = True
    if not allocation.fast_size and allocation.cell_shift == 2 and allocation.allows_fast_path:
        allocation.fast_size = allocation.size & ~15
    is_watched = thread.stamp == detector.watched_stamp & ~FLAGS and access & WRITES == detector.watched_kind
    if is_watched and address < detector.watched_end and address + size > detector.watched_start:
        log_event(thread, detector.watch_hit, access, address)


@inlined
def _is_all_verified(thread: Thread, address: int, access: int) -> bool:
    for word in range(lshr(address - SHARED_BASE, 2), lshr(address - SHARED_BASE + (access & SIZE) + 3, 2)):
        if not is_verified(thread.block.verified[word], thread.block.token):
            return False
    return not access & IS_ATOMIC


@native
def load(thread: Thread, address: int, access: int) -> int:
    """Check a load, and return the host address of its bytes.

    That is valid until the thread's next access.
    """
    if access & _UNUSUAL:
        return _load_unusual(thread, address, access)
    return _load(thread, address, access & ~_UNUSUAL)


@native
def _load_unusual(thread: Thread, address: int, access: int) -> int:
    return _load(thread, address, access)


@inlined
def _load(thread: Thread, address: int, access: int) -> int:
    if is_local(address, access):
        return _load_local(thread, address, access)
    allocation = locate(thread, address, access)
    offset, size = address - allocation.start, access & SIZE
    if offset < allocation.unchecked_size or (
        is_in_one_block(allocation) and _is_all_verified(thread, address, access)
    ):
        return allocation.data + offset
    if access & (IS_ATOMIC | RESULT_UNUSED) == IS_ATOMIC and thread.detector.published_count:
        acquire(thread, address, access)
    prepare_cells(thread, allocation, address, access)
    shift, uninitialized = allocation.cell_shift, 0
    for cell in range(lshr(offset, shift), lshr(offset + size, shift)):
        if access & IS_ATOMIC:
            check_atomic(thread, allocation, cell, access, False)
        record_read(thread, allocation, cell, access)
        if not is_initialized(allocation, allocation.writes[cell]) or allocation.writes[cell] == IN_FLIGHT:
            uninitialized |= (1 << (1 << shift)) - 1 << (cell << shift) - offset
    if is_in_one_block(allocation):
        for word in range(lshr(offset, 2), lshr(offset + size + 3, 2)):
            mark_verified(thread, allocation, word << 2)
    if not uninitialized:
        return allocation.data + offset
    byte = -1 if allocation.allows_uninitialized else log_uninitialized(thread, address, access)
    # An output already contains its poison value, but shared memory contains what an earlier block left.
    if byte < 0 and not allocation.is_shared:
        return allocation.data + offset
    return _substituted_copy(thread, allocation.data + offset, size, uninitialized, byte)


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
def _contains_bits(data: int, shift: int, bits: int) -> bool:
    if shift == 2:
        return U32Array(data)[0] == urem(bits, 1 << 32)
    return U16Array(data)[0] == urem(bits, 1 << 16) if shift else U8Array(data)[0] == urem(bits, 1 << 8)


@native
def _log_change(thread: Thread, allocation: Allocation, address: int, access: int) -> None:
    launch = thread.launch
    log_event(thread, launch.changes.after(launch.change_count), access, address)
    launch.change_count += 1
    allocation.is_read_only = allocation.unchecked_size = 0


@native
def store(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    """Check and perform a store of up to 16 bytes, given as two 64-bit halves."""
    if access & _UNUSUAL:
        _store_unusual(thread, address, access, low, high)
    else:
        _store(thread, address, access & ~_UNUSUAL, low, high)


@native
def _store_unusual(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    _store(thread, address, access, low, high)


@inlined
def _store(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    size = access & SIZE
    if is_local(address, access):
        local = _locate_local(thread, address, access)
        put(local.written.address + local_offset(address), size, -1, -1)
        put(local.data + local_offset(address), size, low, high)
        return
    allocation = locate(thread, address, access)
    if allocation.is_constant:
        exit_to_python(thread, ExitReason.WRITE_TO_CONSTANT, access, address, 0)
    prepare_cells(thread, allocation, address, access)
    offset, shift = address - allocation.start, allocation.cell_shift
    if allocation.owners:
        record_owner(thread, allocation, offset, access)
    for cell in range(lshr(offset, shift), lshr(offset + size, shift)):
        index = (cell << shift) - offset
        bits = lshr(high if index >= 8 else low, urem(index, 8) * 8)
        is_same = _contains_bits(allocation.data + offset + index, shift, bits)
        if not is_same:
            thread.block.worker.progress = True
            if allocation.is_read_only:
                _log_change(thread, allocation, address + index, access)
        if access & IS_ATOMIC:
            check_atomic(thread, allocation, cell, access, is_same)
        record_write(thread, allocation, cell, access, is_same)
    put(allocation.data + offset, size, low, high)
    if is_in_one_block(allocation):
        _clear_verified(thread, address, size)
    if access & IS_ATOMIC and (access & RELEASES or has_fenced(thread)):
        release(thread, address, access)


@inlined
def _clear_verified(thread: Thread, address: int, size: int) -> None:
    for word in range(lshr(address - SHARED_BASE, 2), lshr(address - SHARED_BASE + size + 3, 2)):
        thread.block.verified[word] = 0


@native
def is_constant(thread: Thread, address: int) -> int:
    return allocation_at(thread, address).is_constant
