"""Distributed shared memory: another block's arrays exist only between that block's start and its end.

As on the GPU, each shared address of such a kernel has the rank of its block in its high bits.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import has_bit, lshr, ult, urem
from specrun.devices.cpu.runtime.addresses import SHARED_BASE, SHARED_SHIFT, WINDOW_SIZE
from specrun.devices.cpu.runtime.check.clocks import block_of, clock_at, clock_contains, join, warp_of
from specrun.devices.cpu.runtime.check.rules import happens_before
from specrun.devices.cpu.runtime.exits import log_event, misuse
from specrun.devices.cpu.runtime.state import (
    IS_ASYNC,
    THREAD_CLOCKS,
    AccessEvent,
    Allocation,
    Block,
    Misuse,
    Thread,
    VectorClock,
)

# A block remembers this many of the latest accesses from other blocks.
MAX_REMOTE_ACCESSES = 4096


@inlined
def rank_of(thread: Thread, address: int) -> int:
    """Return the rank of the block that a shared address, generic or not, belongs to."""
    shift = thread.launch.rank_shift
    return lshr(urem(address, WINDOW_SIZE), shift) if shift else thread.block.rank


@inlined
def with_rank(thread: Thread, address: int, rank: int) -> int:
    """Return the same place in the shared memory of another block. A rank that is too large stays so."""
    return address + (min(rank, 31) - rank_of(thread, address) << thread.launch.rank_shift)


@inlined
def owner_of(thread: Thread, address: int) -> Block:
    return Block(thread.block.cluster.blocks[rank_of(thread, address)])


@native
def require_own(thread: Thread, address: int, access: int) -> None:
    """Check the address of an instruction that cannot reach the shared memory of another block."""
    rank = rank_of(thread, address)
    if rank != thread.block.rank and rank < thread.launch.cluster_size:
        misuse(thread, Misuse.REMOTE_ADDRESS, access, 0, 0)


@native
def locate_in_cluster(thread: Thread, address: int, access: int) -> Allocation:
    """Return the shared array at an address, in whichever block. If there is none, return an empty one."""
    launch, rank = thread.launch, rank_of(thread, address)
    slot = lshr(urem(address, 1 << launch.rank_shift), SHARED_SHIFT) - 1
    if not ult(slot, launch.shared_count) or not ult(address - SHARED_BASE, WINDOW_SIZE):
        return launch.allocations
    if rank >= launch.cluster_size:
        misuse(thread, Misuse.NO_SUCH_RANK, access, address, 0)
    owner = owner_of(thread, address)
    if rank != thread.block.rank and not launch.allows_races and thread.address != owner.worker.agent.address:
        if owner.has_ended:
            misuse(thread, Misuse.BLOCK_HAS_ENDED, access, address, owner.end_site)
        if not has_bit(thread.warp.known_ranks, rank):
            if not _has_run(thread, owner.first_stamp):
                misuse(thread, Misuse.BLOCK_NOT_BEGUN, access, address, 0)
            thread.warp.known_ranks |= 1 << rank
        if not access & IS_ASYNC:
            note_remote_access(thread, owner, address, access)
    return owner.shared_arrays.after(slot)


@inlined
def _has_run(thread: Thread, stamp: int) -> bool:
    """Whether a thread knows that an access has been made, even if it is not promised to see its value."""
    for index in range(THREAD_CLOCKS):
        if clock_contains(thread, clock_at(thread, index), stamp):
            return True
    return happens_before(thread, stamp)


@native
def note_remote_access(thread: Thread, owner: Block, address: int, access: int) -> None:
    """Remember an access to `owner`'s shared memory, unless it is the block's own or repeats the last one."""
    detector, count = thread.detector, owner.remote_count
    if block_of(warp_of(detector, thread.stamp)) == owner.number:
        return
    if count and owner.remote_stamps[2 * urem(count - 1, MAX_REMOTE_ACCESSES)] == thread.stamp:
        return
    index = urem(count, MAX_REMOTE_ACCESSES)
    owner.remote_stamps[2 * index], owner.remote_stamps[2 * index + 1] = thread.stamp, detector.generation
    log_event(thread, owner.remote_accesses.after(index), access, address)
    owner.remote_count, owner.has_operations = count + 1, True


@native
def unfinished_remote_access(thread: Thread) -> AccessEvent:
    """Return an access from another block that no thread of this one has waited for, or null."""
    block, detector, known = thread.block, thread.detector, VectorClock(0)
    previous = thread
    for number in range(thread.launch.thread_count if block.remote_count else 0):
        other = block.threads.after(number)
        if not number or other.clock.address != previous.clock.address:
            known = join(detector, known, other.clock)
        for index in range(THREAD_CLOCKS):
            if not number or other.clocks[index] != previous.clocks[index]:
                known = join(detector, known, clock_at(other, index))
        previous = other
    for index in range(min(block.remote_count, MAX_REMOTE_ACCESSES)):
        is_kept = block.remote_stamps[2 * index + 1] == detector.generation
        if is_kept and not clock_contains(thread, known, block.remote_stamps[2 * index]):
            return block.remote_accesses.after(index)
    return AccessEvent(0)
