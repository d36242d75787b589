"""Synchronization through memory: fences, releases and acquires, and how barriers pass their clocks on."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, urem
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED, WINDOW_SIZE
from specrun.devices.cpu.runtime.check.clocks import (
    PUBLISHED_BITS,
    add_clock,
    clock_at,
    ensure_capacity,
    forget_history,
    join,
    snapshot,
    tick,
)
from specrun.devices.cpu.runtime.check.scopes import group_of, scope_of
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    LANE_SHIFT,
    RELEASED,
    RELEASES,
    SEEN,
    SITE_SHIFT,
    THREAD_CLOCKS,
    UNCOMPARED,
    UNDECIDED,
    UNFENCED,
    Block,
    ClockTableEntry,
    RaceDetector,
    Thread,
    ThreadScope,
    VectorClock,
    Warp,
)

# A clock is published at an address for an audience, which is a scope and a group of blocks. At GPU scope,
# what fences publish is kept apart from what releases do, because its readers often omit their fence.
_AFTER_FENCES = -1
_SCOPES = ThreadScope.GPU + 1


@native
def find_entry(detector: RaceDetector, address: int, audience: int) -> ClockTableEntry:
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
def claim_entry(detector: RaceDetector, address: int, audience: int) -> ClockTableEntry:
    """Like `find_entry`, but fill an empty slot with an empty clock."""
    entry = find_entry(detector, address, audience)
    if entry.generation != detector.generation:
        entry.generation, entry.key, entry.clock = detector.generation, lshr(address, 2), VectorClock(0)
        entry.second_key = audience
        detector.published_count += 1
    return entry


@inlined
def ensure_entries(thread: Thread) -> None:
    """Make sure that the table has room. Call this before any operation that claims entries."""
    if thread.detector.published_count > 1 << PUBLISHED_BITS - 1:
        forget_history(thread.block.worker)


@inlined
def _audience(thread: Thread, scope: int) -> int:
    return group_of(thread.launch, thread.block.number, scope) * _SCOPES + scope


@inlined
def _is_shared(address: int) -> bool:
    return lshr(address, NUMBER_SHIFT) == SHARED


@inlined
def _key_of(thread: Thread, address: int) -> int:
    """Return where an address's clocks are published. Distributed shared memory has scopes, as global has."""
    if thread.launch.rank_shift and _is_shared(address):
        return urem(address, WINDOW_SIZE) - (Block(thread.block.cluster.blocks[0]).number + 1) * WINDOW_SIZE
    return address


@native
def _publish(thread: Thread, address: int, audience: int, clock: VectorClock) -> None:
    """Add to the clock that atomic loads of an address see. Shared memory has its block as the audience."""
    detector = thread.detector
    if _is_shared(address):
        audience = _audience(thread, ThreadScope.BLOCK)
    entry = claim_entry(detector, address, audience)
    entry.clock = join(detector, entry.clock, clock)


@inlined
def _publish_within(thread: Thread, address: int, scope: int, audience: int, clock: VectorClock) -> None:
    """Publish for an audience of `scope`, and for those inside it if the kernel has narrower acquires."""
    _publish(thread, address, audience, clock)
    if thread.launch.has_narrow_acquires and not _is_shared(address):
        for narrower in range(ThreadScope.BLOCK, scope):
            _publish(thread, address, _audience(thread, narrower), clock)


@native
def _see(thread: Thread, address: int, access: int, scope: int, audience: int) -> None:
    """Take the clock that is published for an audience: at once if the load acquires it, or else later."""
    detector = thread.detector
    entry = find_entry(detector, address, audience)
    if entry.generation != detector.generation:
        return
    _flag_new_clocks(thread)
    if access & UNCOMPARED:
        add_clock(thread, UNDECIDED, entry.clock)
    elif access & ACQUIRES and scope_of(access) >= scope:
        thread.clock = join(detector, thread.clock, entry.clock)
        return
    else:
        add_clock(thread, SEEN + scope - ThreadScope.BLOCK, entry.clock)
        if audience == _AFTER_FENCES and not access & ACQUIRES:
            add_clock(thread, UNFENCED, entry.clock)
    thread.block.acquire_site = thread.caller << 32 | lshr(access, SITE_SHIFT)


@inlined
def _flag_new_clocks(thread: Thread) -> None:
    thread.warp.has_new_clocks = thread.block.has_new_clocks = True


@native
def end_interval(thread: Thread) -> VectorClock:
    """Return a clock of all that this thread has done and seen, and give it a new stamp for what follows."""
    clock = snapshot(thread, 1 << thread.lane)
    thread.stamp = tick(thread.detector, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)
    return clock


@native
def fence(thread: Thread, scope: int) -> None:
    """Acquire what relaxed loads have seen within `scope`, and release to it what the thread has done."""
    ensure_capacity(thread)
    level = min(scope, ThreadScope.GPU) - ThreadScope.BLOCK
    for index in range(SEEN, SEEN + level + 1):
        thread.clock = join(thread.detector, thread.clock, clock_at(thread, index))
        thread.clocks[index] = 0
    # A reader whose fence is too narrow is not excused like one that has none.
    thread.clocks[UNFENCED], thread.shared_unfenced = 0, VectorClock(0)
    _flag_new_clocks(thread)
    thread.clocks[RELEASED + level] = end_interval(thread).address


@native
def acquire(thread: Thread, address: int, access: int) -> None:
    """Apply the synchronization of an atomic load."""
    ensure_capacity(thread)
    address = _key_of(thread, address)
    _see(thread, address, access, ThreadScope.BLOCK, _audience(thread, ThreadScope.BLOCK))
    if not _is_shared(address):
        for scope in range(ThreadScope.CLUSTER, _SCOPES):
            _see(thread, address, access, scope, _audience(thread, scope))
        _see(thread, address, access, ThreadScope.GPU, _AFTER_FENCES)


@inlined
def has_fenced(thread: Thread) -> bool:
    return thread.clocks[RELEASED] | thread.clocks[RELEASED + 1] | thread.clocks[RELEASED + 2] != 0


@native
def release(thread: Thread, address: int, access: int) -> None:
    """Apply the synchronization of an atomic store."""
    ensure_capacity(thread)
    ensure_entries(thread)
    address = _key_of(thread, address)
    for scope in range(ThreadScope.BLOCK, _SCOPES):
        clock = clock_at(thread, RELEASED + scope - ThreadScope.BLOCK)
        if clock:
            audience = _AFTER_FENCES if scope == ThreadScope.GPU else _audience(thread, scope)
            _publish_within(thread, address, scope, audience, clock)
    if access & RELEASES:
        scope = scope_of(access)
        _publish_within(thread, address, scope, _audience(thread, scope), end_interval(thread))


@native
def merge_clocks(into: Thread, warp: Warp, lanes: int) -> None:
    """Join the clocks of some lanes into those of one thread."""
    previous = into
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        if other.clock.address != previous.clock.address:
            into.clock = join(into.detector, into.clock, other.clock)
        for index in range(THREAD_CLOCKS):
            if other.clocks[index] != previous.clocks[index]:
                add_clock(into, index, clock_at(other, index))
        previous = other


@native
def copy_clocks(source: Thread, warp: Warp, lanes: int) -> None:
    """Copy one thread's clocks to some lanes."""
    if lanes == warp.live:
        warp.has_new_clocks = False
    while lanes:
        other = warp.threads.after(lowest_bit(lanes))
        lanes &= lanes - 1
        other.clock = other.shared_clock = source.clock
        other.shared_unfenced = clock_at(source, UNFENCED)
        for index in range(THREAD_CLOCKS):
            other.clocks[index] = source.clocks[index]
