"""Asynchronous operations such as `cp.async`, which read and write for as long as they are in flight.

An operation moves its data when it starts, and completes as late as allowed: when a thread waits for it, or
else when its block ends. Until then its targets are stamped `IN_FLIGHT`, so a write to them is a race, and a
read of them is uninitialized. On completion an agent checks the operation's reads again, knowing only what
happened before the start, so a write to a source in between is a race too.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lshr, udiv, urem
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.clocks import (
    assumed_clock,
    ensure_capacity,
    join,
    new_clock,
    tick,
    warp_of,
)
from specrun.devices.cpu.runtime.check.distributed import (
    note_remote_access,
    owner_of,
    unfinished_remote_access,
)
from specrun.devices.cpu.runtime.check.memory import load, locate, prepare_cells, store
from specrun.devices.cpu.runtime.check.shadow import record_read, record_write
from specrun.devices.cpu.runtime.exits import exit_to_python, misuse
from specrun.devices.cpu.runtime.state import (
    ASYNC_WARP,
    BEFORE_STORE,
    FLAGS,
    IN_FLIGHT,
    IS_ASYNC,
    IS_ATOMIC,
    LANE_SHIFT,
    LONG_AGO,
    PRODUCT_WARP,
    SIZE,
    TICK_SHIFT,
    WARPGROUP_SIZE,
    WARPS_PER_BLOCK,
    WRITES,
    AsyncAccess,
    AsyncOperation,
    AsyncQueues,
    Block,
    ExitReason,
    MBarrier,
    Misuse,
    Thread,
    VectorClock,
)
from specrun.target import WARP_SIZE

# Each queue has its own groups: those of `cp.async`, of the two sides of bulk stores, and of `wgmma`.
QUEUES = 4
COPIES, BULK_READS, BULK_WRITES, PRODUCTS = range(QUEUES)
# The size of both pools. Accesses beyond it complete at once.
POOL_SIZE = 1 << 24


@native
def begin(thread: Thread) -> None:
    """Start an operation. Its `read`s and `write`s follow with no wait, then `enqueue_for` or `attach`."""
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
    operation.clock, operation.stamp = join(detector, thread.clock, assumed_clock(thread)), thread.stamp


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
    if address - allocation.start >= allocation.unchecked_size and _add_access(thread, address, access):
        access |= BEFORE_STORE  # It is recorded when it completes, since not every waiter is after its start.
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


@inlined
def _append(queues: AsyncQueues, operation: AsyncOperation) -> None:
    if queues.first:
        queues.last.next = operation
    else:
        queues.first = operation
    queues.last = operation


@native
def enqueue_for(thread: Thread, waiter: Thread, queue: int) -> None:
    """Put the operation that is being started in the open group of one of `waiter`'s queues."""
    operation = _take_started(thread)
    operation.queue, operation.group = queue, open_group(thread, queue)
    _append(waiter.queues, operation)


@native
def enqueue_bulk(thread: Thread) -> None:
    """Enqueue a bulk store as two operations, because a thread can wait for its reads alone."""
    worker = thread.block.worker
    reading = worker.starting
    parts, reading.accesses = reading.accesses, AsyncAccess(0)
    enqueue_for(thread, thread, BULK_READS)
    begin(thread)
    writing = worker.starting
    writing.stamp = reading.stamp
    while parts:
        part, parts = parts, parts.next
        owner = writing if part.access & WRITES else reading
        part.next, owner.accesses = owner.accesses, part
    enqueue_for(thread, thread, BULK_WRITES)


@native
def attach(thread: Thread, barrier: MBarrier) -> None:
    """Let the operation that is being started complete with the current phase of an mbarrier."""
    operation, block = _take_started(thread), barrier.block
    operation.barrier, operation.phase, operation.queue = barrier, barrier.phase, -1
    operation.next, block.awaited, block.has_operations = block.awaited, operation, True
    barrier.in_flight |= 1 << (barrier.phase & 1)


@native
def attach_copies(thread: Thread, barrier: MBarrier) -> None:
    """Let every `cp.async` that the thread has started complete by the end of an mbarrier's current phase."""
    begin(thread)
    attach(thread, barrier)
    barrier.block.awaited.queue, barrier.block.awaited.group = COPIES, open_group(thread, COPIES)


@inlined
def open_group(thread: Thread, queue: int) -> int:
    return thread.queues.groups[queue]


@native
def commit(thread: Thread, queue: int) -> None:
    thread.queues.groups[queue] += 1


@native
def wait_for_groups(thread: Thread, queue: int, groups_left: int) -> None:
    """Complete all but the newest `groups_left` groups. With -1, also complete the open group."""
    if thread.queues.first:
        ensure_capacity(thread)
        stamp = tick(thread.detector, thread.block, thread.warp) + (thread.lane << LANE_SHIFT)
        thread.detector.completions[lshr(stamp, TICK_SHIFT)] = thread.detector.generation
        _complete_queue(thread, queue, open_group(thread, queue) - groups_left, IN_FLIGHT, stamp)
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
            _append(queues, operation)
        operation = following


@native
def complete_products(first: Thread, end_group: int) -> VectorClock:
    """Complete the `wgmma`s before a group, given the first thread of their warpgroup.

    Return a clock of their accesses, and of all that happened before them in any of the four warps.
    """
    operation, before = first.queues.first, VectorClock(0)
    while operation:
        is_due = operation.queue == PRODUCTS and operation.group < end_group
        if is_due and operation.generation == first.detector.generation:
            before = operation.clock
        operation = operation.next
    warp = PRODUCT_WARP + udiv(first.index, WARPGROUP_SIZE)
    _complete_queue(first, PRODUCTS, end_group, IN_FLIGHT, _async_tick(first, warp))
    return _async_clock(first, warp, 1, before)


@native
def observe_phase(thread: Thread, barrier: MBarrier) -> VectorClock:
    """Complete the operations of the phases of an mbarrier that are over, and return a clock of them."""
    block, kept, lanes = thread.block, AsyncOperation(0), 0
    # Each barrier has a lane of its own, so that waiting at one says nothing about the others.
    lane = urem(lshr(barrier.device_address, 3), WARP_SIZE)
    stamp = _async_tick(thread, ASYNC_WARP) + (lane << LANE_SHIFT)
    barrier.in_flight &= 1 << (barrier.phase & 1)
    operation = block.awaited
    while operation:
        following = operation.next
        if operation.barrier.address != barrier.address or operation.phase >= barrier.phase:
            kept = operation
        else:
            if kept:
                kept.next = following
            else:
                block.awaited = following
            # Some of a thread's copies may have completed at another barrier.
            lanes |= (1 << WARP_SIZE) - 1 if operation.queue == COPIES else 1 << lane
            _complete_attached(operation, stamp)
        operation = following
    return _async_clock(thread, ASYNC_WARP, lanes, VectorClock(0))


@inlined
def _async_tick(thread: Thread, index: int) -> int:
    """Return a new stamp of one of the warps that stand for the hardware in a thread's block."""
    warp, detector = thread.block.worker.agent.warp, thread.detector
    warp.number = thread.block.number * WARPS_PER_BLOCK + index
    detector.completions[lshr(detector.now, TICK_SHIFT)] = detector.generation
    return tick(detector, thread.block, warp)


@inlined
def _async_clock(thread: Thread, index: int, lanes: int, before: VectorClock) -> VectorClock:
    """Return a clock of `before`, and of what some lanes of such a warp have done so far."""
    clock = new_clock(thread.detector, before, VectorClock(0))
    clock.warp, clock.lanes = thread.block.number * WARPS_PER_BLOCK + index, lanes
    return clock


@inlined
def _complete_attached(operation: AsyncOperation, stamp: int) -> None:
    if operation.queue == COPIES:
        _complete_queue(operation.thread, COPIES, operation.group + 1, operation.time, stamp)
    _complete(operation, stamp)


@native
def _check_end(thread: Thread, stamp: int) -> None:
    """Check that nothing may still use the shared memory of a block that ends. Its own `cp.async`s may."""
    block, launch = thread.block, thread.launch
    for index in range(-launch.cluster_size, launch.thread_count):
        operation = (
            Block(block.cluster.blocks[~index]).awaited
            if index < 0
            else block.threads.after(index).queues.first
        )
        while operation:
            part = operation.accesses if operation.queue != COPIES else AsyncAccess(0)
            while part:
                is_shared = lshr(part.device_address, NUMBER_SHIFT) == SHARED
                if is_shared and owner_of(operation.thread, part.device_address).address == block.address:
                    agent = _agent_for(operation, stamp)
                    misuse(agent, Misuse.ENDS_IN_FLIGHT, part.access, part.device_address, block.end_site)
                part = part.next
            operation = operation.next
    event = unfinished_remote_access(thread)
    if event:
        exit_to_python(thread, ExitReason.ENDS_BEFORE_ACCESS, 0, 0, event.address)


@native
def complete_all(thread: Thread) -> None:
    """Complete what nobody has waited for, when the last thread of a block has ended."""
    block = thread.block
    ensure_capacity(thread)
    stamp = _async_tick(thread, ASYNC_WARP)
    if not thread.launch.allows_races:
        _check_end(thread, stamp)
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
    if operation.queue == PRODUCTS:
        # A warpgroup's reads replace its earlier ones on record, which leaves room for another warpgroup's.
        agent.warp.number, agent.lane = warp_of(thread.detector, stamp), 0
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
        _complete_access(agent, part.device_address, part.access, operation.stamp, is_checked)
        part.next, worker.free_accesses = worker.free_accesses, part
    block.last_barrier = last_barrier
    operation.next, worker.free_operations = worker.free_operations, operation


@inlined
def _complete_access(agent: Thread, address: int, access: int, started: int, is_checked: int) -> None:
    allocation = locate(agent, address, access)
    prepare_cells(agent, allocation, address, access)
    if allocation.is_distributed:
        note_remote_access(agent, owner_of(agent, address), address, access)
    first = lshr(address - allocation.start, allocation.cell_shift)
    for cell in range(first, first + lshr(access & SIZE, allocation.cell_shift)):
        if access & WRITES and allocation.writes[cell] == IN_FLIGHT:
            allocation.writes[cell], allocation.reads[cell] = agent.stamp, LONG_AGO
        elif is_checked and access & WRITES:
            # A reduction is on record with the stamp of its start, which those who wait for it are not after.
            if allocation.writes[cell] & ~FLAGS == started:
                allocation.writes[cell] ^= started ^ agent.stamp
            if allocation.second_writes[cell] & ~FLAGS == started:
                allocation.second_writes[cell] ^= started ^ agent.stamp
            # Unless it is atomic, another operation with the same bytes has completed.
            record_write(agent, allocation, cell, access, not access & IS_ATOMIC)
        elif is_checked:
            record_read(agent, allocation, cell, access)
