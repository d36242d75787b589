"""Order that passes through memory: fences, releases and acquires, and how barriers hand it on."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.clocks import (
    PUBLISHED_BITS,
    forget,
    join,
    make_room,
    snapshot,
    tick,
)
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    LANE_SHIFT,
    RELEASES,
    WITHIN_BLOCK,
    ClockTableEntry,
    Machine,
    Thread,
    VectorClock,
    Warp,
)

# Who may take up what is published at an address, if not one block by its number. After a fence, any atomic
# load will do, as in CUDA's own example of a last block. After a release, it takes an acquire or a fence.
_ANYONE = -1
_ACQUIRERS = -2


@native
def _entry(machine: Machine, address: int, audience: int) -> ClockTableEntry:
    place = ((address >> 2) * 0x2545F4914F6CDD1D + audience) * 0x1E3779B97F4A7C15 >> 64 - PUBLISHED_BITS
    while True:
        entry = machine.published.after(place)
        if entry.era != machine.era or (entry.key == address >> 2 and entry.second_key == audience):
            return entry
        place = (place + 1) % (1 << PUBLISHED_BITS)


@native
def _publish(thread: Thread, address: int, audience: int, clock: VectorClock) -> None:
    machine = thread.machine
    entry = _entry(machine, address, thread.block.number if address >> NUMBER_SHIFT == SHARED else audience)
    if entry.era != machine.era:
        entry.era, entry.key, entry.clock = machine.era, address >> 2, VectorClock(0)
        entry.second_key = thread.block.number if address >> NUMBER_SHIFT == SHARED else audience
        machine.published_count += 1
    entry.clock = join(machine, entry.clock, clock)


@native
def _take_up(thread: Thread, known: VectorClock, address: int, audience: int) -> VectorClock:
    entry = _entry(thread.machine, address, audience)
    if entry.era != thread.machine.era:
        return known
    _announce(thread)
    return join(thread.machine, known, entry.clock)


@inlined
def _announce(thread: Thread) -> None:
    thread.warp.has_news = thread.block.has_news = True


@native
def _close(thread: Thread) -> VectorClock:
    """All that this thread has done and seen, and nothing that it does from now on."""
    clock = snapshot(thread, 1 << thread.lane)
    thread.stamp = tick(thread.machine, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)
    return clock


@native
def fence(thread: Thread, within_block: int) -> None:
    make_room(thread)
    thread.clock = join(thread.machine, thread.clock, thread.pending)
    thread.pending = VectorClock(0)
    _announce(thread)
    if within_block:
        thread.fenced_near = _close(thread)
    else:
        thread.fenced = _close(thread)


@native
def acquire(thread: Thread, address: int, access: int) -> None:
    """The part of an atomic load."""
    make_room(thread)
    thread.clock = _take_up(thread, thread.clock, address, thread.block.number)
    thread.clock = _take_up(thread, thread.clock, address, _ANYONE)
    if access & ACQUIRES:
        thread.clock = _take_up(thread, thread.clock, address, _ACQUIRERS)
    else:
        thread.pending = _take_up(thread, thread.pending, address, _ACQUIRERS)


@native
def release(thread: Thread, address: int, access: int) -> None:
    """The part of an atomic store."""
    make_room(thread)
    if thread.machine.published_count > 1 << PUBLISHED_BITS - 1:
        forget(thread.machine)
    if thread.fenced:
        _publish(thread, address, _ANYONE, thread.fenced)
    if thread.fenced_near:
        _publish(thread, address, thread.block.number, thread.fenced_near)
    if access & RELEASES:
        _publish(
            thread, address, thread.block.number if access & WITHIN_BLOCK else _ACQUIRERS, _close(thread)
        )


@native
def gather(into: Thread, warp: Warp, lanes: int) -> None:
    """Add to one thread's clocks those of some lanes."""
    machine, previous = into.machine, into
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        if other.clock.address != previous.clock.address:
            into.clock = join(machine, into.clock, other.clock)
        if other.pending.address != previous.pending.address:
            into.pending = join(machine, into.pending, other.pending)
        if other.fenced.address != previous.fenced.address:
            into.fenced = join(machine, into.fenced, other.fenced)
        if other.fenced_near.address != previous.fenced_near.address:
            into.fenced_near = join(machine, into.fenced_near, other.fenced_near)
        previous = other


@native
def spread(source: Thread, warp: Warp, lanes: int) -> None:
    """Give some lanes one thread's clocks."""
    if lanes == warp.live:
        warp.has_news = False
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        other.clock, other.common, other.pending = source.clock, source.clock, source.pending
        other.fenced, other.fenced_near = source.fenced, source.fenced_near
