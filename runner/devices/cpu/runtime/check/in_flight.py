"""Asynchronous operations such as `cp.async`, which read and write for as long as they are in flight.

An operation moves its data when it starts, and completes as late as allowed: when a thread waits for it, or
else when its block ends. Until then its targets are stamped `IN_FLIGHT`, so a write to them is a race, and a
read of them is uninitialized. On completion an agent checks the operation's reads again, knowing only what
happened before the start, so a write to a source in between is a race too.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lshr, urem
from specrun.devices.cpu.runtime.check.clocks import (
    assumed_clock,
    ensure_capacity,
    join,
    new_clock,
    tick,
)
from specrun.devices.cpu.runtime.check.fences import publish
from specrun.devices.cpu.runtime.check.memory import load, locate, prepare_cells, store
from specrun.devices.cpu.runtime.check.shadow import record_read, record_write
from specrun.devices.cpu.runtime.state import (
    ASYNC_WARP,
    IN_FLIGHT,
    IS_ASYNC,
    IS_ATOMIC,
    LANE_SHIFT,
    LONG_AGO,
    SIZE,
    WARPS_PER_BLOCK,
    WRITES,
    AsyncAccess,
    AsyncOperation,
    Block,
    Thread,
    VectorClock,
)
from specrun.target import WARP_SIZE

# Each queue has its own groups. `COPIES` is that of `cp.async`.
COPIES = 0
QUEUES = 4
# The size of both pools. Accesses beyond it complete at once.
POOL_SIZE = 1 << 24


@native
def begin(thread: Thread) -> None:
    """Start an operation. Its `read`s and `write`s follow, and then `enqueue` or `attach`, with no wait."""
    ensure_capacity(thread)
    worker, detector = thread.block.worker, thread.detector
    if not worker.free_operations and worker.operation_count == POOL_SIZE:
        wait_for_groups(thread, COPIES, -1)
    operation = worker.free_operations
    if operation:
        worker.free_operations = operation.next
    else:
        operation = worker.operations.after(worker.operation_count)
        worker.operation_count += 1
    worker.starting, thread.block.has_operations = operation, True
    operation.next, operation.accesses = AsyncOperation(0), AsyncAccess(0)
    operation.thread, operation.caller, operation.generation = thread, thread.caller, detector.generation
    operation.warp_bound, operation.block_bound = thread.warp.last_sync, thread.block.last_barrier
    operation.clock = join(detector, thread.clock, assumed_clock(thread))


@inlined
def _add_access(thread: Thread, address: int, access: int) -> bool:
    worker = thread.block.worker
    part = worker.free_accesses
    if part:
        worker.free_accesses = part.next
    elif worker.async_access_count == POOL_SIZE:
        return False
    else:
        part = worker.async_accesses.after(worker.async_access_count)
        worker.async_access_count += 1
    part.next, part.device_address, part.access = worker.starting.accesses, address, access | IS_ASYNC
    worker.starting.accesses = part
    return True


@native
def read(thread: Thread, address: int, access: int) -> int:
    """Like `load`, for the operation that is being started."""
    allocation = locate(thread, address, access)
    if address - allocation.start >= allocation.unchecked_size:
        _add_access(thread, address, access)
    return load(thread, address, access | IS_ASYNC)


@native
def write(thread: Thread, address: int, access: int, low: int, high: int) -> None:
    """Like `store`, for the operation that is being started. Atomic ones may overlap in flight."""
    allocation = locate(thread, address, access)
    store(thread, address, access | IS_ASYNC, low, high)
    if _add_access(thread, address, access) and not access & IS_ATOMIC:
        first = lshr(address - allocation.start, allocation.cell_shift)
        for cell in range(first, first + lshr(access & SIZE, allocation.cell_shift)):
            allocation.writes[cell], allocation.second_writes[cell] = IN_FLIGHT, thread.stamp


@inlined
def _take_started(thread: Thread) -> AsyncOperation:
    """Return the operation being started, after which nothing that the thread does happens before it."""
    operation = thread.block.worker.starting
    operation.time = tick(thread.detector, thread.block, thread.warp)
    thread.stamp = operation.time + (thread.lane << LANE_SHIFT)
    return operation


@native
def enqueue(thread: Thread, queue: int) -> None:
    """Put the operation that is being started in the open group of one of the thread's queues."""
    operation, queues = _take_started(thread), thread.queues
    operation.queue, operation.group = queue, queues.groups[queue]
    if queues.first:
        queues.last.next = operation
    else:
        queues.first = operation
    queues.last = operation


@native
def attach(thread: Thread, block: Block, barrier: int, phase: int) -> None:
    """Let the operation that is being started complete with a phase of an mbarrier in `block`."""
    operation = _take_started(thread)
    operation.barrier, operation.phase, operation.queue = barrier, phase, -1
    operation.next, block.awaited, block.has_operations = block.awaited, operation, True


@native
def attach_copies(thread: Thread, barrier: int, phase: int) -> None:
    """Let every `cp.async` that the thread has started complete by the end of a phase of an mbarrier."""
    begin(thread)
    attach(thread, thread.block, barrier, phase)
    thread.block.awaited.queue, thread.block.awaited.group = COPIES, thread.queues.groups[COPIES]


@native
def commit(thread: Thread, queue: int) -> None:
    thread.queues.groups[queue] += 1


@native
def wait_for_groups(thread: Thread, queue: int, groups_left: int) -> None:
    """Complete all but the newest `groups_left` groups. With -1, also complete the open group."""
    if thread.queues.first:
        ensure_capacity(thread)
        stamp = tick(thread.detector, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)
        _complete_queue(thread, queue, thread.queues.groups[queue] - groups_left, IN_FLIGHT, stamp)
        thread.stamp = tick(thread.detector, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)


@native
def _complete_queue(thread: Thread, queue: int, end_group: int, end_time: int, stamp: int) -> None:
    """Complete a queue's operations that are in a group before `end_group`, and no later than `end_time`."""
    queues = thread.queues
    operation, queues.first = queues.first, AsyncOperation(0)
    while operation:
        following, operation.next = operation.next, AsyncOperation(0)
        if operation.queue == queue and operation.group < end_group and operation.time <= end_time:
            _complete(operation, stamp)
        else:
            if queues.first:
                queues.last.next = operation
            else:
                queues.first = operation
            queues.last = operation
        operation = following


@native
def observe_phase(thread: Thread, barrier: int, phase: int) -> None:
    """Complete the operations of an mbarrier's phases before `phase`, and publish them at the barrier."""
    block, kept, stamp, lanes = thread.block, AsyncOperation(0), 0, 0
    operation = block.awaited
    while operation:
        following = operation.next
        if operation.barrier != barrier or operation.phase >= phase:
            kept = operation
        else:
            if kept:
                kept.next = following
            else:
                block.awaited = following
            # Each barrier has a lane of its own, so that waiting at one says nothing about the others.
            lane = urem(lshr(barrier, 3), WARP_SIZE)
            if not stamp:
                ensure_capacity(thread)
                stamp = _async_tick(thread) + (lane << LANE_SHIFT)
            # Some of a thread's copies may have completed at another barrier.
            lanes |= (1 << WARP_SIZE) - 1 if operation.queue == COPIES else 1 << lane
            _complete_attached(operation, stamp)
        operation = following
    if stamp:
        _async_tick(thread)
        clock = new_clock(thread.detector, VectorClock(0), VectorClock(0))
        clock.warp, clock.lanes = block.worker.agent.warp.number, lanes
        publish(thread, barrier, 0, clock)


@inlined
def _async_tick(thread: Thread) -> int:
    warp = thread.block.worker.agent.warp
    warp.number = thread.block.number * WARPS_PER_BLOCK + ASYNC_WARP
    return tick(thread.detector, thread.block, warp)


@inlined
def _complete_attached(operation: AsyncOperation, stamp: int) -> None:
    if operation.queue == COPIES:
        _complete_queue(operation.thread, COPIES, operation.group + 1, operation.time, stamp)
    _complete(operation, stamp)


@native
def complete_all(thread: Thread) -> None:
    """Complete what nobody has waited for, when the last thread of a block has ended."""
    block = thread.block
    ensure_capacity(thread)
    stamp = _async_tick(thread)
    block.has_operations = False
    while block.awaited:
        operation, block.awaited = block.awaited, block.awaited.next
        _complete(operation, stamp)
    for index in range(thread.launch.thread_count):
        queues = block.threads.after(index).queues
        while queues.first:
            operation, queues.first = queues.first, queues.first.next
            _complete(operation, stamp)


@inlined
def _agent_for(operation: AsyncOperation, stamp: int) -> Thread:
    """Return the agent, set up so that only what happened before an operation's start happens before it."""
    thread = operation.thread
    agent = thread.block.worker.agent
    agent.block, agent.index, agent.lane = thread.block, thread.index, thread.lane
    agent.stamp, agent.caller = stamp, operation.caller
    agent.warp.number = thread.block.number * WARPS_PER_BLOCK + ASYNC_WARP
    # Clocks do not outlive their generation, after which the floor covers them.
    is_kept = operation.generation == thread.detector.generation
    agent.shared_clock = operation.clock if is_kept else VectorClock(0)
    clock = agent.clock
    clock.warp, clock.lanes, clock.time = thread.warp.number, 1 << thread.lane, operation.time
    clock.warp_bound, clock.block_bound = operation.warp_bound, operation.block_bound
    return agent


@native
def _complete(operation: AsyncOperation, stamp: int) -> None:
    """Make an operation's accesses for the last time, with `stamp`, and free it."""
    agent, block = _agent_for(operation, stamp), operation.thread.block
    worker, last_barrier = block.worker, block.last_barrier
    # After the floor has risen, stamps may have restarted, and the operation's times mean nothing.
    is_checked = operation.generation == agent.detector.generation
    block.last_barrier = operation.block_bound if is_checked else last_barrier
    while operation.accesses:
        part, operation.accesses = operation.accesses, operation.accesses.next
        _complete_access(agent, part.device_address, part.access, is_checked)
        part.next, worker.free_accesses = worker.free_accesses, part
    block.last_barrier = last_barrier
    operation.next, worker.free_operations = worker.free_operations, operation


@inlined
def _complete_access(agent: Thread, address: int, access: int, is_checked: int) -> None:
    allocation = locate(agent, address, access)
    prepare_cells(agent, allocation, address, access)
    first = lshr(address - allocation.start, allocation.cell_shift)
    for cell in range(first, first + lshr(access & SIZE, allocation.cell_shift)):
        if access & WRITES and allocation.writes[cell] == IN_FLIGHT:
            allocation.writes[cell], allocation.reads[cell] = agent.stamp, LONG_AGO
        elif is_checked and access & WRITES:
            # Unless it is atomic, another operation with the same bytes has completed.
            record_write(agent, allocation, cell, access, not access & IS_ATOMIC)
        elif is_checked:
            record_read(agent, allocation, cell, access)
