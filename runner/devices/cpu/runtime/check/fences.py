"""Synchronization through memory: fences, releases and acquires, and how barriers pass their clocks on."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, urem
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.clocks import (
    PUBLISHED_BITS,
    ensure_capacity,
    forget_history,
    join,
    snapshot,
    tick,
)
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    BLOCK_SCOPE,
    LANE_SHIFT,
    RELEASES,
    ClockTableEntry,
    RaceDetector,
    Thread,
    VectorClock,
    Warp,
)

# A clock is published at an address for an audience: a block's number, or one of these. After a fence, any
# atomic load acquires it, as CUDA's threadFenceReduction sample assumes. After a release, the reader needs an
# acquire or a fence.
_ANY_ATOMIC_LOAD = -1
_ACQUIRERS = -2


@native
def _entry(detector: RaceDetector, address: int, audience: int) -> ClockTableEntry:
    """Return the hash table entry for an address and an audience, or the empty slot where it belongs."""
    index = lshr((lshr(address, 2) * 0x2545F4914F6CDD1D + audience) * 0x1E3779B97F4A7C15, 64 - PUBLISHED_BITS)
    while True:
        entry = detector.published.after(index)
        if entry.generation != detector.generation or (
            entry.key == lshr(address, 2) and entry.second_key == audience
        ):
            return entry
        index = urem(index + 1, 1 << PUBLISHED_BITS)


@native
def _publish(thread: Thread, address: int, audience: int, clock: VectorClock) -> None:
    detector = thread.detector
    entry = _entry(
        detector, address, thread.block.number if lshr(address, NUMBER_SHIFT) == SHARED else audience
    )
    if entry.generation != detector.generation:
        entry.generation, entry.key, entry.clock = detector.generation, lshr(address, 2), VectorClock(0)
        entry.second_key = thread.block.number if lshr(address, NUMBER_SHIFT) == SHARED else audience
        detector.published_count += 1
    entry.clock = join(detector, entry.clock, clock)


@native
def _acquire_from(thread: Thread, known: VectorClock, address: int, audience: int) -> VectorClock:
    """Return `known` joined with the clock published at an address for an audience."""
    entry = _entry(thread.detector, address, audience)
    if entry.generation != thread.detector.generation:
        return known
    _flag_new_clocks(thread)
    return join(thread.detector, known, entry.clock)


@inlined
def _flag_new_clocks(thread: Thread) -> None:
    thread.warp.has_new_clocks = thread.block.has_new_clocks = True


@native
def _end_interval(thread: Thread) -> VectorClock:
    """Return a clock of all that this thread has done and seen, and give it a new stamp for what follows."""
    clock = snapshot(thread, 1 << thread.lane)
    thread.stamp = tick(thread.detector, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)
    return clock


@native
def fence(thread: Thread, is_block_scope: int) -> None:
    ensure_capacity(thread)
    thread.clock = join(thread.detector, thread.clock, thread.pending_acquire)
    thread.pending_acquire = VectorClock(0)
    _flag_new_clocks(thread)
    if is_block_scope:
        thread.block_release = _end_interval(thread)
    else:
        thread.device_release = _end_interval(thread)


@native
def acquire(thread: Thread, address: int, access: int) -> None:
    """Apply the synchronization of an atomic load."""
    ensure_capacity(thread)
    thread.clock = _acquire_from(thread, thread.clock, address, thread.block.number)
    thread.clock = _acquire_from(thread, thread.clock, address, _ANY_ATOMIC_LOAD)
    if access & ACQUIRES:
        thread.clock = _acquire_from(thread, thread.clock, address, _ACQUIRERS)
    else:
        thread.pending_acquire = _acquire_from(thread, thread.pending_acquire, address, _ACQUIRERS)


@native
def release(thread: Thread, address: int, access: int) -> None:
    """Apply the synchronization of an atomic store."""
    ensure_capacity(thread)
    if thread.detector.published_count > 1 << PUBLISHED_BITS - 1:
        forget_history(thread.block.worker)
    if thread.device_release:
        _publish(thread, address, _ANY_ATOMIC_LOAD, thread.device_release)
    if thread.block_release:
        _publish(thread, address, thread.block.number, thread.block_release)
    if access & RELEASES:
        _publish(
            thread,
            address,
            thread.block.number if access & BLOCK_SCOPE else _ACQUIRERS,
            _end_interval(thread),
        )


@native
def merge_clocks(into: Thread, warp: Warp, lanes: int) -> None:
    """Join the clocks of some lanes into those of one thread."""
    detector, previous = into.detector, into
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        if other.clock.address != previous.clock.address:
            into.clock = join(detector, into.clock, other.clock)
        if other.pending_acquire.address != previous.pending_acquire.address:
            into.pending_acquire = join(detector, into.pending_acquire, other.pending_acquire)
        if other.device_release.address != previous.device_release.address:
            into.device_release = join(detector, into.device_release, other.device_release)
        if other.block_release.address != previous.block_release.address:
            into.block_release = join(detector, into.block_release, other.block_release)
        previous = other


@native
def copy_clocks(source: Thread, warp: Warp, lanes: int) -> None:
    """Copy one thread's clocks to some lanes."""
    if lanes == warp.live:
        warp.has_new_clocks = False
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        other.clock, other.shared_clock, other.pending_acquire = (
            source.clock,
            source.clock,
            source.pending_acquire,
        )
        other.device_release, other.block_release = source.device_release, source.block_release
