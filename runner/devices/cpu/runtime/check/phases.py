"""What the arrivals at one phase of an mbarrier, or of a cluster's barrier, tell those who wait for it.

An arrival that is relaxed, or too narrow for the block that waits, publishes no values. It still shows that
the thread's earlier accesses have been made, which is how CUTLASS frees a stage for another block.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.runtime.check.clocks import add_clock, clock_at, join
from specrun.devices.cpu.runtime.state import (
    EXECUTED,
    RELEASED,
    SEEN,
    PhaseClocks,
    RaceDetector,
    Thread,
    ThreadScope,
    VectorClock,
)


@inlined
def clocks_of(detector: RaceDetector, pair: PhaseClocks, phase: int) -> PhaseClocks:
    """Return the clocks of a phase. Even and odd phases have one each, and keep adding to it."""
    clocks = pair.after(phase & 1)
    if clocks.generation != detector.generation:
        clocks.generation = detector.generation
        clocks.in_block = clocks.in_cluster = clocks.executed = VectorClock(0)
    return clocks


@native
def publish_arrival(thread: Thread, clocks: PhaseClocks, own: VectorClock, scope: int, needed: int) -> None:
    """Add an arrival, which releases the clock `own` to `scope`. To reach the waiters it takes `needed`."""
    detector, released = thread.detector, own
    if scope < needed:
        released = VectorClock(0)
        for fenced in range(needed, ThreadScope.GPU + 1):
            released = join(detector, released, clock_at(thread, RELEASED + fenced - ThreadScope.BLOCK))
    if needed == ThreadScope.BLOCK:
        clocks.in_block = join(detector, clocks.in_block, released)
    else:
        clocks.in_cluster = join(detector, clocks.in_cluster, released)
    if scope < needed or needed != ThreadScope.BLOCK:
        clocks.executed = join(detector, clocks.executed, own)
    clocks.executed = join(detector, clocks.executed, clock_at(thread, EXECUTED))


@native
def end_phase(detector: RaceDetector, pair: PhaseClocks, phase: int) -> None:
    """Let a wait for the next phase include this one."""
    ended, following = clocks_of(detector, pair, phase), clocks_of(detector, pair, phase + 1)
    following.in_block = join(detector, following.in_block, ended.in_block)
    following.in_cluster = join(detector, following.in_cluster, ended.in_cluster)
    following.executed = join(detector, following.executed, ended.executed)


@inlined
def _take(thread: Thread, clock: VectorClock, scope: int, needed: int, site: int) -> None:
    if scope >= needed:
        thread.clock = join(thread.detector, thread.clock, clock)
    elif clock:
        add_clock(thread, SEEN + needed - ThreadScope.BLOCK, clock)
        thread.block.acquire_site = thread.caller << 32 | site


@native
def acquire_phase(thread: Thread, clocks: PhaseClocks, scope: int, site: int) -> None:
    """Apply a successful wait that acquires at `scope`."""
    _take(thread, clocks.in_block, scope, ThreadScope.BLOCK, site)
    _take(thread, clocks.in_cluster, scope, ThreadScope.CLUSTER, site)
    add_clock(thread, EXECUTED, clocks.executed)
    thread.warp.has_new_clocks = thread.block.has_new_clocks = True
