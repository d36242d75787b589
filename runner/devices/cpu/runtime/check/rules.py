"""The race rules. The full checks, the fast paths and the code that lowering emits all call these.

Two accesses to the same bytes race if one of them writes and neither happens before the other, unless both
are atomic and the scope of each includes the other's thread. A fast path may apply only the cheap rules, and
leaves the rest to the full check.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined
from specrun.devices.cpu.codegen.primitives import ult
from specrun.devices.cpu.runtime.check.clocks import block_of, clock_at, clock_contains, lane_of, warp_of
from specrun.devices.cpu.runtime.check.scopes import group_of, scope_of
from specrun.devices.cpu.runtime.state import (
    ATOMIC,
    BEFORE_STORE,
    EXECUTED,
    FLAGS,
    HAS_SECOND,
    IS_ATOMIC,
    NARROW,
    NON_COHERENT,
    SATURATED,
    WRITES,
    Allocation,
    Block,
    RaceDetector,
    Thread,
    ThreadScope,
)


@inlined
def trivially_before(earlier: int, bound: int, stamp: int) -> bool:
    """Whether an earlier access predates `bound`, or was made with the current thread's own `stamp`.

    `bound` is a time that the thread has synchronized with: the detector's floor or, for shared memory,
    the block's last barrier.
    """
    return earlier < bound or earlier == stamp


@inlined
def is_ordered(
    earlier: int, is_same_block: int, is_same_warp: int, is_same_lane: int, last_barrier: int, last_sync: int
) -> bool:
    """Whether program order, or a barrier of the whole warp or block, puts an access before a thread's next.

    `last_barrier` and `last_sync` are the times of the last barriers of the thread's block and of its warp.
    """
    is_by_warp = is_same_warp != 0 and (earlier < last_sync or is_same_lane != 0)
    return is_by_warp or (is_same_block != 0 and earlier < last_barrier)


@inlined
def ordered_by_barrier(thread: Thread, earlier: int) -> bool:
    """Whether an access is from an earlier launch, or `is_ordered` before this thread."""
    stamp = earlier & ~FLAGS
    if trivially_before(stamp, thread.detector.floor, thread.stamp):
        return True
    warp = warp_of(thread.detector, stamp)
    return is_ordered(
        stamp,
        block_of(warp) == thread.block.number,
        warp == thread.warp.number,
        lane_of(stamp) == thread.lane,
        thread.block.last_barrier,
        thread.warp.last_sync,
    )


@inlined
def happens_before(thread: Thread, earlier: int) -> bool:
    """Whether any chain of synchronization puts an earlier access before this thread's next one."""
    if ordered_by_barrier(thread, earlier) or clock_contains(thread, thread.shared_clock, earlier):
        return True
    return thread.clock.address != thread.shared_clock.address and clock_contains(
        thread, thread.clock, earlier
    )


@inlined
def is_in_one_block(allocation: Allocation) -> bool:
    """Whether only the threads of one block can reach an allocation."""
    return allocation.is_shared != 0 and not allocation.is_distributed


@inlined
def is_narrow(allocation: Allocation, access: int) -> bool:
    """Whether an atomic access's scope leaves out some of the threads that can reach its memory."""
    return scope_of(access) < ThreadScope.GPU and not is_in_one_block(allocation)


@inlined
def are_both_atomic(thread: Thread, allocation: Allocation, earlier: int, access: int) -> bool:
    """Whether two accesses are atomic with respect to each other, which PTX calls morally strong."""
    if not earlier & ATOMIC or not access & IS_ATOMIC:
        return False
    scope = scope_of(access) if is_narrow(allocation, access) else ThreadScope.GPU
    if earlier & NARROW:
        scope = min(scope, allocation.narrow_scope)
    if scope == ThreadScope.GPU:
        return True
    other = block_of(warp_of(thread.detector, earlier))
    return group_of(thread.launch, other, scope) == group_of(thread.launch, thread.block.number, scope)


@inlined
def conflicts(thread: Thread, allocation: Allocation, earlier: int, access: int) -> bool:
    """Whether this thread's `access` races with an earlier one, given that one of the two is a write."""
    return not are_both_atomic(thread, allocation, earlier, access) and not happens_before(thread, earlier)


@inlined
def has_been_made(thread: Thread, earlier: int, access: int) -> bool:
    """Whether an earlier access is known to have been made before a write, which then cannot affect it."""
    return access & WRITES != 0 and clock_contains(thread, clock_at(thread, EXECUTED), earlier)


@inlined
def is_stale(detector: RaceDetector, written: int, access: int) -> bool:
    """Whether a load through the read-only cache may miss a write, however the two are synchronized."""
    return access & NON_COHERENT != 0 and written >= detector.launch_start


@inlined
def is_initialized(allocation: Allocation, written: int) -> bool:
    """Whether a cell has a value, given the stamp of its last write."""
    return written | allocation.starts_initialized != 0


@inlined
def store_will_record(access: int) -> bool:
    """Whether a load can go unrecorded, because whatever races with it also races with the store after it."""
    return access & BEFORE_STORE != 0


@inlined
def reads_are_saturated(detector: RaceDetector, read: int) -> bool:
    """Whether any future write must race with a read already on record, so that more reads add nothing."""
    return (
        read & (SATURATED | ATOMIC) == SATURATED and read >= detector.floor and not detector.published_count
    )


@inlined
def is_before_barrier(block: Block, earlier: int) -> bool:
    """Whether a shared cell has an access on record, and that access predates the block's last barrier."""
    return ult(earlier - 1, block.last_barrier - 1) != 0


@inlined
def has_enough_readers(thread: Thread, read: int) -> bool:
    """Whether the reads of a shared cell recorded since the last barrier would expose any racing write.

    Threads that run one at a time from barrier to barrier need one reader on record. Threads that
    interleave need two, because the first reader may itself be the later writer.
    """
    is_current = read >= thread.block.last_barrier and not read & ATOMIC
    return is_current and (not thread.launch.interleaves or read & HAS_SECOND != 0)


@inlined
def is_verified(mark: int, token: int) -> bool:
    """Whether a shared word was found in bounds, initialized and race-free since the last synchronization."""
    return mark == token


@inlined
def fits_window(address: int, window_size: int, size: int) -> bool:
    """Whether a 32-bit shared address is aligned to `size` and inside the block's window of addresses."""
    return not address & (-window_size | size - 1)
