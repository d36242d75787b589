"""A block's sixteen barriers. As in the hardware, they count whole warps."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import count_bits, lowest_bit, lshr, urem
from specrun.devices.cpu.runtime.check.clocks import add_clock, clock_at, join, snapshot, tick
from specrun.devices.cpu.runtime.check.fences import copy_clocks, merge_clocks
from specrun.devices.cpu.runtime.exits import warn
from specrun.devices.cpu.runtime.sched.warp_sync import order_lanes
from specrun.devices.cpu.runtime.state import (
    RELEASED,
    SITE_SHIFT,
    WARPS_PER_BLOCK,
    Barrier,
    Block,
    Hazard,
    Thread,
    ThreadScope,
    VectorClock,
    Warp,
    WorkerState,
)
from specrun.target import WARP_SIZE

# A barrier request is one number: the barrier's ID, these flags, and the thread count (zero for all).
BARRIER_ID = 0xF
ONLY_ARRIVES = 1 << 4
IS_ALIGNED = 1 << 5
COUNT_SHIFT = 8
_DEVICE = RELEASED + ThreadScope.GPU - ThreadScope.BLOCK


@native
def arrive(worker: WorkerState, block: Block, warp: Warp) -> None:
    """Count a warp's arrival at a barrier, once all its live lanes have reached it."""
    request = warp.request
    barrier = block.barriers.after(request & BARRIER_ID)
    block.used_barriers |= 1 << (request & BARRIER_ID)
    if not barrier.arrived:
        barrier.site = warp.barrier_site
    elif barrier.site != warp.barrier_site and request == IS_ALIGNED:
        site = urem(warp.barrier_site, 1 << 32)
        warn(_first_live(warp), Hazard.DIFFERENT_BARRIERS, site << SITE_SHIFT, 0, barrier.site)
    barrier.expected = lshr(request, COUNT_SHIFT)
    barrier.arrived += WARP_SIZE
    barrier.votes += warp.ballot
    barrier.voters += count_bits(warp.live)
    warp.has_arrived = True
    if barrier.expected:
        first = warp.threads.after(lowest_bit(warp.live))
        order_lanes(warp, first, warp.live, True)
        barrier.clock = join(worker.detector, barrier.clock, snapshot(first, 0))
        barrier.device_release = join(worker.detector, barrier.device_release, clock_at(first, _DEVICE))
    if request & ONLY_ARRIVES:
        warp.ready, warp.at_barrier = warp.at_barrier, 0
    else:
        barrier.waiting |= 1 << urem(warp.number, WARPS_PER_BLOCK)
    if barrier.expected and barrier.arrived >= barrier.expected:
        _release(worker, block, barrier)


@inlined
def live_warps(worker: WorkerState, block: Block) -> int:
    warps = 0
    for index in range(worker.launch.warp_count):
        if block.warps.after(index).live:
            warps |= 1 << index
    return warps


@native
def release_full_barrier(worker: WorkerState, block: Block) -> None:
    """Release the barrier at which all the block's live threads wait, if there is one."""
    names, live = block.used_barriers, live_warps(worker, block)
    while names and live:
        barrier = block.barriers.after(lowest_bit(names))
        names &= names - 1
        if barrier.waiting == live and barrier.expected <= worker.launch.warp_count * WARP_SIZE:
            _release(worker, block, barrier)


@native
def _release(worker: WorkerState, block: Block, barrier: Barrier) -> None:
    warps = barrier.waiting
    if warps and warps == live_warps(worker, block):
        block.last_barrier = worker.detector.now
        if block.has_new_clocks:
            _merge_block_clocks(worker, block, block.warps.after(lowest_bit(warps)))
    while warps:
        warp = block.warps.after(lowest_bit(warps))
        warps &= warps - 1
        if barrier.clock:
            first = _first_live(warp)
            first.clock = join(worker.detector, first.clock, barrier.clock)
            add_clock(first, _DEVICE, barrier.device_release)
            copy_clocks(first, warp, warp.live)
            block.has_new_clocks = True
        warp.stamp = warp.last_sync = warp.last_ordered = tick(worker.detector, block, warp)
        warp.ready, warp.at_barrier = warp.at_barrier, 0
        warp.votes, warp.voters = barrier.votes, barrier.voters
    barrier.arrived = barrier.waiting = barrier.votes = barrier.voters = 0
    barrier.clock = barrier.device_release = VectorClock(0)


@inlined
def _first_live(warp: Warp) -> Thread:
    return warp.threads.after(lowest_bit(warp.live))


@native
def _merge_block_clocks(worker: WorkerState, block: Block, first_warp: Warp) -> None:
    """Give every thread of a block the union of all their clocks."""
    first = _first_live(first_warp)
    for index in range(worker.launch.warp_count):
        merge_clocks(first, block.warps.after(index), block.warps.after(index).live)
    for index in range(worker.launch.warp_count):
        copy_clocks(first, block.warps.after(index), block.warps.after(index).live)
    block.has_new_clocks = False
