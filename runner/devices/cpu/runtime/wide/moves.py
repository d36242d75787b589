"""Load and store for a warp with every check. The code that lowering emits does the simplest loads itself."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U8Array, U16Array, U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import copy, fill, has_bit, lowest_bit, lshr, rarely, ult, urem
from specrun.devices.cpu.runtime.addresses import LOCAL_ORIGIN, LOCAL_SHIFT, WINDOW_SIZE
from specrun.devices.cpu.runtime.check.memory import is_local, local_offset, local_window_of
from specrun.devices.cpu.runtime.state import IS_ASYNC, SIZE, WRITES
from specrun.devices.cpu.runtime.wide.cores import (
    AFTER_LOAD,
    COMPLETES_COPY,
    COPY_SIZE,
    MAX_ACCESS_SIZE,
    MAX_COPIES,
    SHARED_POISON,
    Core,
    PendingCopy,
    give_up,
)
from specrun.devices.cpu.runtime.wide.runs import check_run, is_equal
from specrun.target import WARP_SIZE

_ADDRESSES_SIZE = 8 * WARP_SIZE


@inlined
def _move(target: int, source: int, length: int) -> None:
    if length == 4:
        U32Array(target)[0] = U32Array(source)[0]
    elif length == 16:
        copy(target, source, 16)
    elif length == 2:
        U16Array(target)[0] = U16Array(source)[0]
    elif length == 1:
        U8Array(target)[0] = U8Array(source)[0]
    else:
        copy(target, source, length)


@native
def check_whole_load(core: Core, address: int, access: int) -> int:
    """Check a load of consecutive bytes by all 32 lanes, and return their host address."""
    return check_run(core, address, 0, WARP_SIZE, False, access & ~WRITES)


@native
def check_whole_store(core: Core, address: int, access: int) -> int:
    return check_run(core, address, 0, WARP_SIZE, False, access | WRITES)


@native
def check_uniform_load(core: Core, lanes: int, address: int, access: int) -> int:
    """Check a load of the same bytes by some lanes, and return their host address."""
    return check_run(core, address, lowest_bit(lanes), 1, lanes & lanes - 1, access & ~WRITES)


@inlined
def _run_length(continues: int, lane: int) -> int:
    return lowest_bit(~lshr(continues, lane + 1)) + 1


@native
def load_runs(core: Core, lanes: int, follows: int, repeats: int, access: int) -> None:
    """Load from `core.addresses` to `core.values`.

    A lane is in `follows` if its bytes follow those of the lane before it, and in `repeats` if they are the
    same.
    """
    size = access & SIZE
    while lanes:
        lane = lowest_bit(lanes)
        address, values = core.addresses[lane], core.values + lane * size
        if rarely(is_local(address, access)):
            _move(values, _local_bytes(core, lane, access), size)
            lanes &= lanes - 1
            continue
        count, sharers = _run_length(follows, lane), _run_length(repeats, lane)
        host = check_run(core, address, lane, count, sharers > 1, access & ~WRITES)
        for index in range(sharers):
            _move(values + index * size, host, count * size)
        lanes &= -1 << lane + max(count, sharers)


@native
def store_runs(core: Core, lanes: int, follows: int, repeats: int, access: int) -> None:
    """Store from `core.values` to `core.addresses`. Lanes may store to one place if their bytes are equal."""
    size = access & SIZE
    while lanes:
        lane = lowest_bit(lanes)
        address, values = core.addresses[lane], core.values + lane * size
        if rarely(is_local(address, access)):
            _move(_local_bytes(core, lane, access), values, size)
            lanes &= lanes - 1
            continue
        count, sharers = _run_length(follows, lane), _run_length(repeats, lane)
        if sharers > 1 and (
            access & (AFTER_LOAD | IS_ASYNC) or not is_equal(values, values + size, (sharers - 1) * size)
        ):
            give_up(core)
        host = check_run(core, address, lane, count, sharers > 1, access | WRITES)
        if rarely(access & IS_ASYNC):
            fill(host, SHARED_POISON, count * size)
        else:
            _move(host, values, count * size)
        lanes &= -1 << lane + max(count, sharers)


@native
def declare_warp_local(core: Core, data: int, written: int, low: int, high: int, name: int) -> int:
    """Like `declare_local`, for an array of each lane. They are interleaved, 16 bytes at a time."""
    warp = core.warp
    local = warp.locals.after(warp.local_count)
    warp.local_count += 1
    local.data, local.written, local.low, local.high = data, U8Array(written), low, high
    return (warp.local_count << LOCAL_SHIFT) + LOCAL_ORIGIN


@native
def _local_bytes(core: Core, lane: int, access: int) -> int:
    """Check a lane's access to its own local memory, and return the host address."""
    warp, address, size = core.warp, core.addresses[lane], access & SIZE
    slot, offset = lshr(urem(address, WINDOW_SIZE), LOCAL_SHIFT) - 1, local_offset(address)
    is_own = address & -WINDOW_SIZE == local_window_of(warp.first_thread + lane, core.block.number)
    if not is_own or not ult(slot, warp.local_count) or address & size - 1:
        give_up(core)
    local = warp.locals.after(slot)
    if offset < local.low or offset + size > local.high:
        give_up(core)
    place = (offset & -MAX_ACCESS_SIZE) * WARP_SIZE + lane * MAX_ACCESS_SIZE + urem(offset, MAX_ACCESS_SIZE)
    for index in range(place, place + size):
        if access & WRITES:
            local.written[index] = True
        elif not local.written[index]:
            give_up(core)
    return local.data + place


@inlined
def _pending(core: Core, number: int) -> PendingCopy:
    return PendingCopy(core.warp.copies + urem(number, MAX_COPIES) * COPY_SIZE)


@native
def start_copy(core: Core, lanes: int, follows: int, repeats: int, access: int) -> None:
    """Start the store of a `cp.async`. Until it completes, its target is poisoned and may not be accessed."""
    warp = core.warp
    if warp.started_copies - warp.completed_copies == MAX_COPIES:
        give_up(core)
    store_runs(core, lanes, follows, repeats, access)
    pending = _pending(core, warp.started_copies)
    warp.started_copies += 1
    pending.group, pending.lanes, pending.access = warp.open_group, lanes, access & ~IS_ASYNC | COMPLETES_COPY
    copy(pending.after(1), core.addresses, _ADDRESSES_SIZE)
    copy(pending.after(1).address + _ADDRESSES_SIZE, core.values, WARP_SIZE * (access & SIZE))


@native
def commit_copies(core: Core) -> None:
    core.warp.open_group += 1


@native
def complete_copies(core: Core, lanes: int, groups_left: int) -> None:
    """Complete all but the newest `groups_left` groups of copies. With -1, also complete the open group."""
    warp = core.warp
    while warp.completed_copies < warp.started_copies:
        pending = _pending(core, warp.completed_copies)
        if pending.group >= warp.open_group - groups_left:
            return
        if pending.lanes & ~lanes:
            give_up(core)
        warp.completed_copies += 1
        size, addresses, follows = pending.access & SIZE, I64Array(pending.after(1).address), 0
        for lane in range(1, WARP_SIZE):
            if has_bit(pending.lanes, lane - 1) and addresses[lane] == addresses[lane - 1] + size:
                follows |= 1 << lane
        copy(core.addresses, addresses, _ADDRESSES_SIZE)
        copy(core.values, addresses.address + _ADDRESSES_SIZE, WARP_SIZE * size)
        store_runs(core, pending.lanes, follows & pending.lanes, 0, pending.access)
