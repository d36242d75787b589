"""A block's sixteen barriers. As in the hardware, they count whole warps."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import count_bits, lowest_bit
from specrun.devices.cpu.runtime.check.clocks import join, snapshot, tick
from specrun.devices.cpu.runtime.check.fences import gather, spread
from specrun.devices.cpu.runtime.sched.warp_sync import order_lanes
from specrun.devices.cpu.runtime.state import Barrier, Block, Machine, Thread, VectorClock, Warp
from specrun.target import WARP_SIZE

# A thread's request is one number: the barrier, these flags, and the count of threads, or zero for all.
NAME = 0xF
ONLY_ARRIVES = 1 << 4
IS_ALIGNED = 1 << 5
COUNT_SHIFT = 8


@native
def arrive(machine: Machine, block: Block, warp: Warp) -> None:
    """All of a warp's live lanes have reached a barrier."""
    request = warp.request
    barrier = block.barriers.after(request & NAME)
    block.used_barriers |= 1 << (request & NAME)
    barrier.expected = request >> COUNT_SHIFT
    barrier.arrived += WARP_SIZE
    barrier.votes += warp.ballot
    barrier.voters += count_bits(warp.live)
    warp.has_arrived = True
    if barrier.expected:
        first = warp.threads.after(lowest_bit(warp.live))
        order_lanes(warp, first, warp.live)
        barrier.clock = join(machine, barrier.clock, snapshot(first, 0))
        barrier.fenced = join(machine, barrier.fenced, first.fenced)
    if request & ONLY_ARRIVES:
        warp.ready, warp.barred = warp.barred, 0
    else:
        barrier.waiting |= 1 << warp.number % WARP_SIZE
    if barrier.expected and barrier.arrived >= barrier.expected:
        _open(machine, block, barrier)


@inlined
def _live_warps(machine: Machine, block: Block) -> int:
    warps = 0
    for place in range(machine.warp_count):
        if block.warps.after(place).live:
            warps |= 1 << place
    return warps


@native
def open_full_barrier(machine: Machine, block: Block) -> None:
    """Open the barrier, if there is one, at which every thread waits that has not returned."""
    names, live = block.used_barriers, _live_warps(machine, block)
    while names and live:
        barrier = block.barriers.after(lowest_bit(names))
        names &= names - 1
        if barrier.waiting == live and barrier.expected <= machine.warp_count * WARP_SIZE:
            _open(machine, block, barrier)


@native
def _open(machine: Machine, block: Block, barrier: Barrier) -> None:
    warps = barrier.waiting
    if warps and warps == _live_warps(machine, block):
        block.epoch = machine.now
        if block.has_news:
            _share_news(machine, block, block.warps.after(lowest_bit(warps)))
    while warps:
        warp = block.warps.after(lowest_bit(warps))
        warps &= warps - 1
        if barrier.clock:
            first = _first_live(warp)
            first.clock = join(machine, first.clock, barrier.clock)
            first.fenced = join(machine, first.fenced, barrier.fenced)
            spread(first, warp, warp.live)
            block.has_news = True
        warp.stamp = warp.synced = tick(machine, block, warp)
        warp.ready, warp.barred = warp.barred, 0
        warp.votes, warp.voters = barrier.votes, barrier.voters
    barrier.arrived = barrier.waiting = barrier.votes = barrier.voters = 0
    barrier.clock = barrier.fenced = VectorClock(0)


@inlined
def _first_live(warp: Warp) -> Thread:
    return warp.threads.after(lowest_bit(warp.live))


@native
def _share_news(machine: Machine, block: Block, first_warp: Warp) -> None:
    first = _first_live(first_warp)
    for place in range(machine.warp_count):
        gather(first, block.warps.after(place), block.warps.after(place).live)
    for place in range(machine.warp_count):
        spread(first, block.warps.after(place), block.warps.after(place).live)
    block.has_news = False
