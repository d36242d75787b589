"""Warp synchronization: complete collectives such as shuffles and votes, and reconverge diverged lanes."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit
from specrun.devices.cpu.runtime.check.clocks import snapshot, tick
from specrun.devices.cpu.runtime.check.fences import copy_clocks, merge_clocks
from specrun.devices.cpu.runtime.state import LANE_SHIFT, Thread, Warp
from specrun.target import WARP_SIZE

# A collective is described by one number: its instruction, whether it orders memory, and its count of values.
VALUE_COUNT = 0xFF
ORDERS_MEMORY = 1 << 8
ONLY_IN_STEP = 1 << 9  # The order is not promised, and code that needs it is warned.
COLLECTIVE_SHIFT = 10


@native
def complete_collectives(warp: Warp) -> None:
    """Release each group of lanes whose members have all reached the same collective."""
    waiting = warp.at_collective
    while waiting:
        first = warp.threads.after(lowest_bit(waiting))
        expected, group, others = first.mask & warp.live, 0, waiting
        while others:
            other = warp.threads.after(lowest_bit(others))
            others &= others - 1
            if other.mask & warp.live == expected and other.collective == first.collective:
                group |= 1 << other.lane
        waiting &= ~group
        if group == expected:
            _complete_collective(warp, first, group)


@inlined
def _complete_collective(warp: Warp, first: Thread, group: int) -> None:
    warp.at_collective &= ~group
    warp.ready |= group
    if first.collective & ORDERS_MEMORY:
        order_lanes(warp, first, group, not first.collective & ONLY_IN_STEP)
    elif warp.has_new_clocks:
        # A lane often tells the others through a shuffle or a vote that its acquire has succeeded.
        merge_clocks(first, warp, group)
        copy_clocks(first, warp, group)
    lanes = group
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        warp.threads.after(lane).members = group
        for item in range(first.collective & VALUE_COUNT):
            warp.inbox[item * WARP_SIZE + lane] = warp.outbox[item * WARP_SIZE + lane]


@native
def order_lanes(warp: Warp, first: Thread, group: int, is_promised: int) -> None:
    """Make all that these lanes have done happen before all that they will do, as `__syncwarp` does."""
    if group != warp.live:
        merge_clocks(first, warp, group)
        first.clock = snapshot(first, group)
        copy_clocks(first, warp, group)
        warp.has_new_clocks = first.block.has_new_clocks = True
    elif warp.has_new_clocks:
        merge_clocks(first, warp, group)
        copy_clocks(first, warp, group)
    stamp = tick(first.detector, first.block, warp)
    if group == warp.live:
        warp.stamp = warp.last_sync = stamp
        warp.last_ordered = stamp if is_promised else warp.last_ordered
    while group:
        lane = lowest_bit(group)
        group &= group - 1
        warp.threads.after(lane).stamp = stamp + (lane << LANE_SHIFT)


@native
def release_converged(warp: Warp) -> None:
    """Release the lanes that wait at the earliest instruction, so that they catch up with the others."""
    lanes, group, site = warp.converging, 0, 0
    while lanes:
        thread = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        if not group or thread.site < site:
            group, site = 0, thread.site
        if thread.site == site:
            group |= 1 << thread.lane
    warp.converging &= ~group
    warp.ready = warp.converged = group
