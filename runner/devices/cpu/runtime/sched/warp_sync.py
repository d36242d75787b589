"""Let lanes go on from warp operations, and from the points where they wait to run in step."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit
from specrun.devices.cpu.runtime.check.clocks import snapshot, tick
from specrun.devices.cpu.runtime.check.fences import gather, spread
from specrun.devices.cpu.runtime.state import LANE_SHIFT, Thread, Warp
from specrun.target import WARP_SIZE

# A meeting's purpose is one number: which instruction, whether it orders memory, and how many values it has.
ITEM_COUNT = 0xFF
ORDERS_MEMORY = 1 << 8
PURPOSE_SHIFT = 9


@native
def end_meetings(warp: Warp) -> None:
    waiting = warp.at_collective
    while waiting:
        first = warp.threads.after(lowest_bit(waiting))
        expected, group, others = first.mask & warp.live, 0, waiting
        while others:
            other = warp.threads.after(lowest_bit(others))
            others &= others - 1
            if other.mask & warp.live == expected and other.purpose == first.purpose:
                group |= 1 << other.lane
        waiting &= ~group
        if group == expected:
            _end_meeting(warp, first, group)


@inlined
def _end_meeting(warp: Warp, first: Thread, group: int) -> None:
    warp.at_collective &= ~group
    warp.ready |= group
    if first.purpose & ORDERS_MEMORY:
        order_lanes(warp, first, group)
    elif warp.has_news:
        # A lane often tells the others through a shuffle or a vote that its acquire has succeeded.
        gather(first, warp, group)
        spread(first, warp, group)
    lanes = group
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        warp.threads.after(lane).members = group
        for item in range(first.purpose & ITEM_COUNT):
            warp.inbox[item * WARP_SIZE + lane] = warp.outbox[item * WARP_SIZE + lane]


@native
def order_lanes(warp: Warp, first: Thread, group: int) -> None:
    """Put all that these lanes have done before all that they will do."""
    if group != warp.live:
        gather(first, warp, group)
        first.clock = snapshot(first, group)
        spread(first, warp, group)
        warp.has_news = first.block.has_news = True
    elif warp.has_news:
        gather(first, warp, group)
        spread(first, warp, group)
    stamp = tick(first.machine, first.block, warp)
    if group == warp.live:
        warp.stamp = warp.synced = stamp
    while group:
        lane = lowest_bit(group)
        group &= group - 1
        warp.threads.after(lane).stamp = stamp + (lane << LANE_SHIFT)


@native
def end_convergence(warp: Warp) -> None:
    """The lanes at the earliest instruction go first, so that those that branched catch up with the rest."""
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
