"""What a thread calls to wait: for its warp, for its block, or for memory to change."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import has_bit, nanoseconds, rarely, udiv, urem
from specrun.devices.cpu.runtime.check.clocks import ensure_capacity
from specrun.devices.cpu.runtime.exits import exit_to_python, fault, log_thread
from specrun.devices.cpu.runtime.sched.barriers import IS_ALIGNED
from specrun.devices.cpu.runtime.sched.scheduler import preempt, wait
from specrun.devices.cpu.runtime.sched.warp_sync import ORDERS_MEMORY
from specrun.devices.cpu.runtime.state import FUEL, LANE_SHIFT, SITE_SHIFT, ExitReason, Thread

# A thread yields after this many atomic loads. A load that repeats the previous one counts as half of them.
_MAX_POLLS = 64
REFILLS_BETWEEN_YIELDS = 64
_FAILED_WAIT = 0x7A17ED << 32


@inlined
def warp_collective(thread: Thread, mask: int, collective: int, site: int) -> int:
    """Wait for the lanes in `mask` to reach the same collective. Return those that have not exited."""
    if rarely(not has_bit(mask, thread.lane)):
        fault(thread, ExitReason.NOT_IN_MASK, site, mask)
    if collective & ORDERS_MEMORY or rarely(thread.warp.has_new_clocks):
        ensure_capacity(thread)
    thread.mask, thread.collective, thread.site = mask, collective, site
    thread.warp.at_collective |= 1 << thread.lane
    wait(thread)
    return thread.members


@native
def converge(thread: Thread, site: int) -> int:
    """Let the rest of the warp catch up. Return the lanes that are then at this instruction."""
    thread.site = site
    thread.warp.converging |= 1 << thread.lane
    wait(thread)
    return thread.warp.converged


@inlined
def barrier(thread: Thread, request: int, vote: int, site: int) -> None:
    """Wait at a block barrier. `vote` is the thread's predicate, for `bar.red`."""
    warp, barrier_site = thread.warp, thread.caller << 32 | site
    if rarely(not warp.at_barrier):
        _begin_barrier(thread, request, barrier_site)
    elif rarely(barrier_site != warp.barrier_site or request != warp.request):
        _check_same_barrier(thread, request, site)
    warp.at_barrier |= 1 << thread.lane
    warp.ballot += vote
    wait(thread)
    thread.stamp = warp.stamp + (thread.lane << LANE_SHIFT)


@native
def _begin_barrier(thread: Thread, request: int, barrier_site: int) -> None:
    ensure_capacity(thread)
    warp = thread.warp
    warp.request, warp.barrier_site, warp.ballot, warp.has_arrived = request, barrier_site, 0, False


@native
def _check_same_barrier(thread: Thread, request: int, site: int) -> None:
    """Only `barrier` without `.aligned` lets a warp's lanes wait at different instructions."""
    if request != thread.warp.request or request & IS_ALIGNED:
        fault(thread, ExitReason.SPLIT_BARRIER, site, 0)


@native
def yield_thread(thread: Thread, site: int) -> None:
    """Let every other thread that has started run first."""
    log_thread(thread, thread.block.worker.last_yield, site << SITE_SHIFT, 0)
    if thread.polls or thread.last_poll != _FAILED_WAIT:
        thread.block.is_busy = True
    thread.polls = thread.last_poll = 0
    thread.warp.spinning |= 1 << thread.lane
    wait(thread)


@native
def wait_in_vain(thread: Thread, site: int) -> None:
    """Yield after finding that a barrier's phase is not over. Nor does one sleep after it count as work."""
    thread.block.cluster.failed_waits += 1
    thread.last_poll = _FAILED_WAIT
    yield_thread(thread, site)
    thread.last_poll = _FAILED_WAIT


@inlined
def poll(thread: Thread, seen: int, site: int) -> None:
    """Count an atomic load, and yield if the thread seems to spin.

    `seen` is a hash of the address and the value.
    """
    thread.polls += udiv(_MAX_POLLS, 2) if thread.polls and seen == thread.last_poll else 1
    thread.last_poll = seen
    if rarely(thread.polls >= _MAX_POLLS):
        yield_thread(thread, site)
    else:
        preempt(thread)


@native
def refuel(thread: Thread, site: int) -> None:
    """Refill a block's fuel, which loops and recursive calls use up.

    This is where an endless loop checks the deadline and yields to other threads.
    """
    block = thread.block
    block.fuel = FUEL
    block.refills += 1
    if nanoseconds() > thread.launch.deadline:
        exit_to_python(thread, ExitReason.TIME_SLICE, site << SITE_SHIFT, 0, 0)
    if urem(block.refills, REFILLS_BETWEEN_YIELDS) == 0:
        yield_thread(thread, site)
