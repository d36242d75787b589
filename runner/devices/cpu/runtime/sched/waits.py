"""What a thread calls to wait: for its warp, for its block, or for memory to change."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import nanoseconds, rarely
from specrun.devices.cpu.runtime.check.clocks import make_room
from specrun.devices.cpu.runtime.exits import fault, note, stop
from specrun.devices.cpu.runtime.sched.barriers import IS_ALIGNED
from specrun.devices.cpu.runtime.sched.scheduler import wait
from specrun.devices.cpu.runtime.sched.warp_sync import ORDERS_MEMORY
from specrun.devices.cpu.runtime.state import FUEL, LANE_SHIFT, SITE_SHIFT, ExitReason, Thread

# A thread is taken to spin when it has polled this often, and a poll that sees nothing new counts for half.
_MOST_POLLS = 64
_REFILLS_BETWEEN_TURNS = 64


@inlined
def warp_collective(thread: Thread, mask: int, purpose: int, site: int) -> int:
    """Wait for the lanes in `mask`. Gives those of them that have not returned."""
    if rarely(not mask >> thread.lane & 1):
        fault(thread, ExitReason.NOT_IN_MASK, site, mask)
    if purpose & ORDERS_MEMORY or rarely(thread.warp.has_news):
        make_room(thread)
    thread.mask, thread.purpose, thread.site = mask, purpose, site
    thread.warp.at_collective |= 1 << thread.lane
    wait(thread)
    return thread.members


@native
def converge(thread: Thread, site: int) -> int:
    """Let the rest of the warp catch up. Gives the lanes that are then at this instruction."""
    thread.site = site
    thread.warp.converging |= 1 << thread.lane
    wait(thread)
    return thread.warp.converged


@inlined
def barrier(thread: Thread, request: int, vote: int, site: int) -> None:
    warp, place = thread.warp, thread.caller << 32 | site
    if rarely(not warp.barred):
        _begin_barrier(thread, request, place)
    elif rarely(place != warp.barrier_site or request != warp.request):
        _check_same_barrier(thread, request, site)
    warp.barred |= 1 << thread.lane
    warp.ballot += vote
    wait(thread)
    thread.stamp = warp.stamp + (thread.lane << LANE_SHIFT)


@native
def _begin_barrier(thread: Thread, request: int, place: int) -> None:
    make_room(thread)
    warp = thread.warp
    warp.request, warp.barrier_site, warp.ballot, warp.has_arrived = request, place, 0, False


@native
def _check_same_barrier(thread: Thread, request: int, site: int) -> None:
    """Only `barrier` without `.aligned` lets a warp's lanes wait at different instructions."""
    if request != thread.warp.request or request & IS_ALIGNED:
        fault(thread, ExitReason.SPLIT_BARRIER, site, 0)


@native
def give_way(thread: Thread, site: int) -> None:
    """Let every other thread that has started run first."""
    note(thread, thread.machine.busy, site << SITE_SHIFT, 0)
    thread.polls = 0
    thread.warp.spinning |= 1 << thread.lane
    wait(thread)


@inlined
def poll(thread: Thread, seen: int, site: int) -> None:
    """Follows an atomic load. `seen` mixes its address and its value."""
    thread.polls += _MOST_POLLS // 2 if thread.polls and seen == thread.last_poll else 1
    thread.last_poll = seen
    if rarely(thread.polls >= _MOST_POLLS):
        give_way(thread, site)


@native
def refuel(thread: Thread, site: int) -> None:
    """Loops and calls use up a block's fuel, so that even an endless one looks at the clock."""
    block = thread.block
    block.fuel = FUEL
    block.refills += 1
    if nanoseconds() > thread.machine.deadline:
        stop(thread, ExitReason.CLOCK, site << SITE_SHIFT, 0, 0)
    if block.refills % _REFILLS_BETWEEN_TURNS == 0:
        give_way(thread, site)
