"""Vector clocks, which track the accesses that happen before each thread.

A barrier of a whole warp or block only advances a time in that warp or block. All other synchronization
builds a graph of clocks, in which a join is one new node. The graph is searched only when two accesses might
race.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import fill, has_bit, lowest_bit, lshr, rarely, udiv, urem
from specrun.devices.cpu.runtime.exits import exit_to_python
from specrun.devices.cpu.runtime.state import (
    BARRIERS,
    EXECUTED,
    LANE_SHIFT,
    SEEN,
    THREAD_CLOCKS,
    TICK,
    TICK_SHIFT,
    UNFENCED,
    WARPS_PER_BLOCK,
    Block,
    ClockTableEntry,
    ExitReason,
    RaceDetector,
    Thread,
    ThreadScope,
    VectorClock,
    Warp,
    WorkerState,
)
from specrun.target import WARP_SIZE

MAX_CLOCKS = 1 << 20
# An upper bound on the clocks and stamps that one operation, or the start of one block, can use.
SPARE_CLOCKS = 1 << 15
SPARE_STAMPS = TICK << 15
MEMO_SLOTS = 1_048_573
MEMO_KINDS = 3
_BY_BLOCK, _BY_WARP, _BY_THREAD = range(MEMO_KINDS)
_SHORT_SEARCH = 4
PUBLISHED_BITS = 20


@inlined
def tick(detector: RaceDetector, block: Block, warp: Warp) -> int:
    """Advance logical time for a warp, and return the new stamp of its lane 0."""
    stamp = detector.now
    detector.ticks[lshr(stamp, TICK_SHIFT)] = warp.number
    detector.now = block.token = stamp + TICK
    return stamp


@inlined
def lane_of(stamp: int) -> int:
    return lshr(stamp, LANE_SHIFT) & WARP_SIZE - 1


@inlined
def block_of(warp: int) -> int:
    return udiv(warp, WARPS_PER_BLOCK)


@inlined
def warp_of(detector: RaceDetector, stamp: int) -> int:
    return detector.ticks[lshr(stamp, TICK_SHIFT)]


@inlined
def _covers(clock: VectorClock, warp: int, stamp: int) -> bool:
    """Whether a clock's own node contains an access, ignoring its children."""
    if clock.warp == warp:
        bound = clock.time if has_bit(clock.lanes, lane_of(stamp)) else clock.warp_bound
        if stamp < bound:
            return True
    return block_of(clock.warp) == block_of(warp) and stamp < clock.block_bound


@inlined
def _memo(detector: RaceDetector, root: VectorClock, kind: int, key: int) -> ClockTableEntry:
    """Return a search's memo entry.

    The keys of one root get consecutive slots, so they do not evict each other.
    """
    start = (root.address - detector.clocks.address) * 31
    return detector.memo.after(kind * MEMO_SLOTS + urem(start + key, MEMO_SLOTS))


@inlined
def _is_for(detector: RaceDetector, entry: ClockTableEntry, root: VectorClock, key: int) -> bool:
    return entry.generation == detector.generation and entry.key == root.address and entry.second_key == key


@inlined
def _remember(detector: RaceDetector, root: VectorClock, kind: int, key: int, clock: VectorClock) -> None:
    entry = _memo(detector, root, kind, key)
    if not _is_for(detector, entry, root, key) or entry.clock.time < clock.time:
        entry.generation, entry.key, entry.second_key, entry.clock = (
            detector.generation,
            root.address,
            key,
            clock,
        )


@inlined
def _recalls(detector: RaceDetector, root: VectorClock, kind: int, key: int, stamp: int) -> bool:
    entry = _memo(detector, root, kind, key)
    return _is_for(detector, entry, root, key) and _covers(entry.clock, warp_of(detector, stamp), stamp)


@inlined
def _thread_key(detector: RaceDetector, warp: int, lane: int) -> int:
    return (block_of(warp) * detector.warps_per_block + urem(warp, WARPS_PER_BLOCK)) * WARP_SIZE + lane


@native
def clock_contains(thread: Thread, root: VectorClock, stamp: int) -> bool:
    """Whether a clock contains the access with this stamp."""
    if not root:
        return False
    detector = thread.detector
    warp = warp_of(detector, stamp)
    return (
        _covers(root, warp, stamp)
        or _recalls(detector, root, _BY_BLOCK, block_of(warp), stamp)
        or _recalls(detector, root, _BY_WARP, warp, stamp)
        or _recalls(detector, root, _BY_THREAD, _thread_key(detector, warp, lane_of(stamp)), stamp)
        or _search(detector, thread.block, root, warp, stamp)
    )


@native
def _remember_all(detector: RaceDetector, root: VectorClock, clock: VectorClock) -> None:
    _remember(detector, root, _BY_BLOCK, block_of(clock.warp), clock)
    _remember(detector, root, _BY_WARP, clock.warp, clock)
    lanes = clock.lanes
    while lanes:
        _remember(detector, root, _BY_THREAD, _thread_key(detector, clock.warp, lowest_bit(lanes)), clock)
        lanes &= lanes - 1


@native
def _search(detector: RaceDetector, block: Block, root: VectorClock, warp: int, stamp: int) -> bool:
    """Search the graph depth first for an access.

    After a hit it runs for as many steps again, memoizing what it passes, so that most later searches from
    this root are answered by the memo.
    """
    detector.searches += 1
    detector.to_visit[0] = root.address
    count, steps, last_step = 1, 0, 0
    while count and (not last_step or steps < last_step):
        count -= 1
        clock = VectorClock(detector.to_visit[count])
        if not clock or clock.visited_by == detector.searches or (clock.time <= stamp and not last_step):
            continue
        clock.visited_by = detector.searches
        steps += 1
        if clock.warp >= 0:
            if steps > _SHORT_SEARCH:
                _remember_all(detector, root, clock)
            if not last_step and _covers(clock, warp, stamp):
                last_step = 2 * steps
        detector.to_visit[count] = clock.left.address
        detector.to_visit[count + 1] = clock.right.address
        count += 2
    block.fuel = max(block.fuel - steps, 1)
    return last_step != 0


@native
def new_clock(detector: RaceDetector, left: VectorClock, right: VectorClock) -> VectorClock:
    clock = detector.clocks.after(detector.clock_count)
    detector.clock_count += 1
    clock.left, clock.right, clock.time, clock.warp = left, right, detector.now, -1
    clock.lanes = clock.warp_bound = clock.block_bound = clock.visited_by = 0
    return clock


@inlined
def _includes(clock: VectorClock, part: VectorClock) -> bool:
    if not part or clock.address == part.address:
        return True
    return clock.address != 0 and (clock.left.address == part.address or clock.right.address == part.address)


@native
def join(detector: RaceDetector, older: VectorClock, newer: VectorClock) -> VectorClock:
    """Return the union of two clocks."""
    if _includes(older, newer):
        return older
    return newer if _includes(newer, older) else new_clock(detector, older, newer)


@inlined
def clock_at(thread: Thread, index: int) -> VectorClock:
    return VectorClock(thread.clocks[index])


@native
def add_clock(thread: Thread, index: int, clock: VectorClock) -> None:
    """Join a clock into one of `thread.clocks`."""
    thread.clocks[index] = join(thread.detector, clock_at(thread, index), clock).address


@inlined
def clear_clocks(thread: Thread) -> None:
    thread.clock = thread.shared_clock = thread.shared_unfenced = VectorClock(0)
    fill(thread.clocks, 0, 8 * THREAD_CLOCKS)


@inlined
def is_assumed(index: int) -> bool:
    """Whether the accesses in one of `Thread.clocks` count as ordered, though PTX does not promise it.

    Much working code reads a flag with no fence after it, as CUDA's threadFenceReduction sample does.
    """
    return index >= SEEN and index < EXECUTED and index != SEEN + ThreadScope.GPU - ThreadScope.BLOCK


@native
def assumed_clock(thread: Thread) -> VectorClock:
    """Return the union of a thread's assumed clocks."""
    clock = VectorClock(0)
    for index in range(SEEN, THREAD_CLOCKS):
        if thread.clocks[index] and is_assumed(index):
            clock = join(thread.detector, clock, clock_at(thread, index))
    return clock


@native
def assumed_by(thread: Thread, earlier: int) -> int:
    """Return the index of an assumed clock that contains an earlier access, or 0 if there is none."""
    for index in range(SEEN, THREAD_CLOCKS):
        if index == UNFENCED and clock_contains(thread, thread.shared_unfenced, earlier):
            return index
        if is_assumed(index) and clock_contains(thread, clock_at(thread, index), earlier):
            return index
    return 0


@native
def snapshot(thread: Thread, lanes: int) -> VectorClock:
    """Return a clock of all that happens before this thread, and all that `lanes` have done so far.

    The caller must then give those lanes a new tick.
    """
    clock = new_clock(thread.detector, thread.clock, assumed_clock(thread))
    clock.warp, clock.lanes = thread.warp.number, lanes
    clock.warp_bound, clock.block_bound = thread.warp.last_sync, thread.block.last_barrier
    return clock


@inlined
def ensure_capacity(thread: Thread) -> None:
    """Make sure that enough stamps and clocks are left. Call this before any operation that uses some."""
    detector = thread.detector
    if rarely(detector.now > detector.last_stamp or detector.clock_count > detector.max_clocks):
        if detector.now > detector.last_stamp:
            exit_to_python(thread, ExitReason.OUT_OF_STAMPS, 0, 0, 0)
        else:
            forget_history(thread.block.worker)


@native
def forget_history(worker: WorkerState) -> None:
    """Free all clocks by treating every access so far as ordered.

    This can miss a race, but never reports a false one.
    """
    detector = worker.detector
    detector.floor = detector.now
    detector.clock_count = detector.published_count = 0
    detector.generation += 1
    block = worker.all_blocks
    while block:
        block.last_barrier = detector.floor
        for index in range(BARRIERS):
            block.barriers.after(index).clock = block.barriers.after(index).device_release = VectorClock(0)
        for index in range(worker.launch.warp_count):
            warp = block.warps.after(index)
            warp.stamp = warp.last_sync = warp.last_ordered = tick(detector, block, warp)
        for index in range(worker.launch.thread_count):
            thread = block.threads.after(index)
            thread.stamp = thread.warp.stamp + (thread.lane << LANE_SHIFT)
            clear_clocks(thread)
        block = block.next_allocated
