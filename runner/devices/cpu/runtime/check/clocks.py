"""Which accesses are ordered before a thread.

Whole barriers only move a bound in the block or the warp. Every other order is a graph of clocks, in which
joining two sets of accesses takes one node, and which is searched only when two accesses conflict.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, rarely
from specrun.devices.cpu.runtime.exits import stop
from specrun.devices.cpu.runtime.state import (
    BARRIERS,
    FLAGS,
    LANE_SHIFT,
    TICK,
    TICK_SHIFT,
    Block,
    ClockTableEntry,
    ExitReason,
    Machine,
    Thread,
    VectorClock,
    Warp,
)
from specrun.target import WARP_SIZE

MOST_CLOCKS = 1 << 20
# The most that one operation, or the start of one block, takes of each.
SPARE_CLOCKS = 1 << 14
SPARE_STAMPS = TICK << 15
MEMO_PLACES = 1_048_573
MEMO_KINDS = 3
_BY_BLOCK, _BY_WARP, _BY_THREAD = range(MEMO_KINDS)
_SHORT_SEARCH = 4
PUBLISHED_BITS = 20


@inlined
def tick(machine: Machine, block: Block, warp: Warp) -> int:
    """A new time for some of a warp's lanes: the stamp of lane 0."""
    stamp = machine.now
    machine.ticks[stamp >> TICK_SHIFT] = warp.number
    machine.now = block.token = stamp + TICK
    return stamp


@inlined
def warp_of(machine: Machine, stamp: int) -> int:
    return machine.ticks[stamp >> TICK_SHIFT]


@inlined
def plainly_before(thread: Thread, flagged: int) -> bool:
    """Whether program order or a whole barrier puts an access before this thread's present."""
    stamp = flagged & ~FLAGS
    if stamp < thread.machine.floor or stamp == thread.stamp:
        return True
    warp = warp_of(thread.machine, stamp)
    if warp == thread.warp.number and (stamp < thread.warp.synced or stamp >> LANE_SHIFT & 31 == thread.lane):
        return True
    return warp >> 5 == thread.block.number and stamp < thread.block.epoch


@inlined
def before(thread: Thread, stamp: int) -> bool:
    if plainly_before(thread, stamp) or holds(thread.machine, thread.common, stamp):
        return True
    return thread.clock.address != thread.common.address and holds(thread.machine, thread.clock, stamp)


@inlined
def _covers(clock: VectorClock, warp: int, stamp: int) -> bool:
    if clock.warp == warp:
        bound = clock.time if clock.lanes >> (stamp >> LANE_SHIFT & 31) & 1 else clock.warp_bound
        if stamp < bound:
            return True
    return clock.warp >> 5 == warp >> 5 and stamp < clock.block_bound


@inlined
def _memo(machine: Machine, root: VectorClock, kind: int, key: int) -> ClockTableEntry:
    """Keys from one root fall in a row, round a prime number of places, so none evicts another."""
    start = (root.address - machine.clocks.address) * 31
    return machine.found.after(kind * MEMO_PLACES + (start + key) % MEMO_PLACES)


@inlined
def _is_for(machine: Machine, entry: ClockTableEntry, root: VectorClock, key: int) -> bool:
    return entry.era == machine.era and entry.key == root.address and entry.second_key == key


@inlined
def _remember(machine: Machine, root: VectorClock, kind: int, key: int, clock: VectorClock) -> None:
    entry = _memo(machine, root, kind, key)
    if not _is_for(machine, entry, root, key) or entry.clock.time < clock.time:
        entry.era, entry.key, entry.second_key, entry.clock = machine.era, root.address, key, clock


@inlined
def _recalls(machine: Machine, root: VectorClock, kind: int, key: int, stamp: int) -> bool:
    entry = _memo(machine, root, kind, key)
    return _is_for(machine, entry, root, key) and _covers(entry.clock, warp_of(machine, stamp), stamp)


@inlined
def _thread_key(machine: Machine, warp: int, lane: int) -> int:
    return ((warp >> 5) * machine.warp_count + (warp & 31)) * WARP_SIZE + lane


@native
def holds(machine: Machine, root: VectorClock, stamp: int) -> bool:
    if not root:
        return False
    warp = warp_of(machine, stamp)
    return (
        _covers(root, warp, stamp)
        or _recalls(machine, root, _BY_BLOCK, warp >> 5, stamp)
        or _recalls(machine, root, _BY_WARP, warp, stamp)
        or _recalls(machine, root, _BY_THREAD, _thread_key(machine, warp, stamp >> LANE_SHIFT & 31), stamp)
        or _search(machine, root, warp, stamp)
    )


@native
def _remember_all(machine: Machine, root: VectorClock, clock: VectorClock) -> None:
    _remember(machine, root, _BY_BLOCK, clock.warp >> 5, clock)
    _remember(machine, root, _BY_WARP, clock.warp, clock)
    lanes = clock.lanes
    while lanes:
        _remember(machine, root, _BY_THREAD, _thread_key(machine, clock.warp, lowest_bit(lanes)), clock)
        lanes &= lanes - 1


@native
def _search(machine: Machine, root: VectorClock, warp: int, stamp: int) -> bool:
    """It goes on for as long again after a hit, so that most later searches from this root are recalled."""
    machine.searches += 1
    machine.to_visit[0] = root.address
    count, steps, last_step = 1, 0, 0
    while count and (not last_step or steps < last_step):
        count -= 1
        clock = VectorClock(machine.to_visit[count])
        if not clock or clock.search == machine.searches or (clock.time <= stamp and not last_step):
            continue
        clock.search = machine.searches
        steps += 1
        if clock.warp >= 0:
            if steps > _SHORT_SEARCH:
                _remember_all(machine, root, clock)
            if not last_step and _covers(clock, warp, stamp):
                last_step = 2 * steps
        machine.to_visit[count] = clock.left.address
        machine.to_visit[count + 1] = clock.right.address
        count += 2
    machine.running.fuel = max(machine.running.fuel - steps, 1)
    return last_step != 0


@native
def _new_clock(machine: Machine, left: VectorClock, right: VectorClock) -> VectorClock:
    clock = machine.clocks.after(machine.clock_count)
    machine.clock_count += 1
    clock.left, clock.right, clock.time, clock.warp = left, right, machine.now, -1
    clock.lanes = clock.warp_bound = clock.block_bound = clock.search = 0
    return clock


@inlined
def _includes(clock: VectorClock, part: VectorClock) -> bool:
    if not part or clock.address == part.address:
        return True
    return clock.address != 0 and (clock.left.address == part.address or clock.right.address == part.address)


@native
def join(machine: Machine, older: VectorClock, newer: VectorClock) -> VectorClock:
    if _includes(older, newer):
        return older
    return newer if _includes(newer, older) else _new_clock(machine, older, newer)


@native
def snapshot(thread: Thread, lanes: int) -> VectorClock:
    """All that is before this thread, and all that these lanes have done. They must then take a new tick."""
    clock = _new_clock(thread.machine, thread.clock, VectorClock(0))
    clock.warp, clock.lanes = thread.warp.number, lanes
    clock.warp_bound, clock.block_bound = thread.warp.synced, thread.block.epoch
    return clock


@inlined
def make_room(thread: Thread) -> None:
    """Call before anything that takes ticks or clocks."""
    machine = thread.machine
    if rarely(machine.now > machine.last_stamp or machine.clock_count > machine.most_clocks):
        if machine.now > machine.last_stamp:
            stop(thread, ExitReason.OUT_OF_STAMPS, 0, 0, 0)
        else:
            forget(machine)


@native
def forget(machine: Machine) -> None:
    """Take every access so far as ordered. That can miss a race across this moment, and never invents one."""
    machine.floor = machine.now
    machine.clock_count = machine.published_count = 0
    machine.era += 1
    block = machine.made
    while block:
        block.epoch = machine.floor
        for place in range(BARRIERS):
            block.barriers.after(place).clock = block.barriers.after(place).fenced = VectorClock(0)
        for place in range(machine.warp_count):
            warp = block.warps.after(place)
            warp.stamp = warp.synced = tick(machine, block, warp)
        for place in range(machine.thread_count):
            thread = block.threads.after(place)
            thread.stamp = thread.warp.stamp + (thread.lane << LANE_SHIFT)
            thread.clock = thread.common = thread.pending = thread.fenced = thread.fenced_near = VectorClock(
                0
            )
        block = block.next_made
