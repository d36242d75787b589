"""`fence.proxy.async`, without which bulk copies and `wgmma` may not see what threads have stored.

They go through the async proxy, and ordinary stores through the generic one. A fence must come after the
store and before the operation, in the thread that stores or in any thread that it has synchronized with.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, udiv, urem
from specrun.devices.cpu.runtime.check.clocks import (
    assumed_by,
    block_of,
    clock_contains,
    ensure_capacity,
    lane_of,
    new_clock,
    warp_of,
)
from specrun.devices.cpu.runtime.check.fences import claim_entry, end_interval, ensure_entries, find_entry
from specrun.devices.cpu.runtime.check.memory import locate
from specrun.devices.cpu.runtime.check.rules import happens_before
from specrun.devices.cpu.runtime.check.shadow import address_of, report
from specrun.devices.cpu.runtime.exits import warn
from specrun.devices.cpu.runtime.state import (
    IN_FLIGHT,
    LANE_SHIFT,
    SIZE,
    TICK_SHIFT,
    WARPS_PER_BLOCK,
    WRITES,
    ExitReason,
    Hazard,
    RaceDetector,
    Thread,
)
from specrun.target import WARP_SIZE

# Each thread has a list of its fences for each state space, kept in the table of published clocks.
SHARED_FENCES, GLOBAL_FENCES = -2, -3


@inlined
def _key(warp: int, lane: int) -> int:
    return 4 * (warp * WARP_SIZE + lane)


@native
def fence(thread: Thread, space: int) -> None:
    """Add a fence to the thread's list. A node of it has the older fences on its left."""
    ensure_capacity(thread)
    ensure_entries(thread)
    entry = claim_entry(thread.detector, _key(thread.warp.number, thread.lane), space)
    entry.clock = new_clock(thread.detector, entry.clock, end_interval(thread))


@inlined
def _is_ordered(thread: Thread, stamp: int) -> bool:
    return happens_before(thread, stamp) or assumed_by(thread, stamp) != 0


@native
def _has_fence_between(thread: Thread, written: int, space: int, warp: int, lane: int) -> bool:
    """Whether one lane of a warp has fenced after a write, and before what `thread` does next."""
    entry = find_entry(thread.detector, _key(warp, lane), space)
    if entry.generation != thread.detector.generation:
        return False
    node = entry.clock
    while node and node.right.time > written:
        stamp = node.right.time + (lowest_bit(node.right.lanes) << LANE_SHIFT)
        if _is_ordered(thread, stamp) and clock_contains(thread, node.right, written):
            return True
        node = node.left
    return False


@native
def _is_fenced(thread: Thread, written: int, space: int) -> bool:
    writer = warp_of(thread.detector, written)
    if _has_fence_between(thread, written, space, writer, lane_of(written)):
        return True
    if _has_fence_between(thread, written, space, thread.warp.number, thread.lane):
        return True
    for index in range(2 * thread.launch.thread_count):
        block = block_of(writer) if index & 1 else thread.block.number
        warp = block * WARPS_PER_BLOCK + udiv(index, 2 * WARP_SIZE)
        if _has_fence_between(thread, written, space, warp, urem(lshr(index, 1), WARP_SIZE)):
            return True
    return False


@inlined
def _is_generic(detector: RaceDetector, written: int) -> bool:
    """Whether a stamp is that of a thread's own store in this launch.

    What `cp.async` writes is left out. PTX asks for a fence after it too, but CUTLASS and Triton have none.
    """
    if written < detector.floor or written == IN_FLIGHT:
        return False
    return detector.completions[lshr(written, TICK_SHIFT)] != detector.generation


@inlined
def has_stores(thread: Thread, address: int, access: int) -> bool:
    """Whether a thread's own store is the last write to any byte of an access."""
    allocation = locate(thread, address, access)
    first = lshr(address - allocation.start, allocation.cell_shift)
    for cell in range(first, first + lshr(access & SIZE, allocation.cell_shift)):
        if _is_generic(thread.detector, allocation.writes[cell]):
            return True
    return False


@native
def check(thread: Thread, observer: Thread, address: int, access: int) -> None:
    """Check an access through the async proxy, which `observer` starts, against the stores before it.

    A read that may miss a store is a fault. A write that a late store may overwrite is only a hazard.
    """
    allocation, checked = locate(thread, address, access), 0
    offset, space = address - allocation.start, SHARED_FENCES if allocation.is_shared else GLOBAL_FENCES
    if offset < allocation.unchecked_size or allocation.allows_races:
        return
    shift = allocation.cell_shift
    for cell in range(lshr(offset, shift), lshr(offset + (access & SIZE) - 1, shift) + 1):
        written = allocation.writes[cell]
        if written != checked and _is_generic(thread.detector, written):
            if _is_fenced(observer, written, space):
                checked = written
            elif access & WRITES:
                warn(thread, Hazard.NO_PROXY_FENCE, access, address_of(allocation, cell), 0)
            else:
                report(thread, allocation, cell, access, ExitReason.NO_PROXY_FENCE, written, WRITES)
