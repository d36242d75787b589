"""The scheduler. The order of threads depends only on the kernel, its data and `launch.order`.

Each thread is a coroutine, and runs until it must wait. A warp runs until all its lanes wait, and a block
until it ends or only spins. More blocks start only when the resident ones seem to be waiting for them.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import (
    assume,
    begin_stack,
    fill,
    has_bit,
    invoke,
    lowest_bit,
    mask_signals,
    nanoseconds,
    prefetch_frame,
    rarely,
    switch_stack,
    udiv,
    urem,
)
from specrun.devices.cpu.runtime.check.clocks import clear_clocks, forget_history, tick
from specrun.devices.cpu.runtime.check.in_flight import complete_all
from specrun.devices.cpu.runtime.sched.barriers import arrive, live_warps, release_full_barrier
from specrun.devices.cpu.runtime.sched.block_setup import clear_shared, reset_waits
from specrun.devices.cpu.runtime.sched.clusters import block_number, count_turn, has_free_cluster, retire
from specrun.devices.cpu.runtime.sched.orders import (
    ALWAYS_SWITCHES,
    INTERLEAVED_BLOCKS,
    REVERSED,
    choose_lane,
    random_below,
    take_cluster,
)
from specrun.devices.cpu.runtime.sched.warp_sync import complete_collectives, release_converged
from specrun.devices.cpu.runtime.state import (
    BARRIERS,
    FUEL,
    LANE_SHIFT,
    WARPS_PER_BLOCK,
    Barrier,
    Block,
    CallFrame,
    ExitReason,
    LaunchState,
    Thread,
    Warp,
    WorkerState,
)
from specrun.target import WARP_SIZE

SIGNAL_SET_SIZE = 128
# A spin loop that stores looks like progress, so another block starts anyway after this many yields of each.
_YIELDS_BEFORE_NEW_BLOCK = 256
_BLOCKS_BETWEEN_TIME_CHECKS = 16


@inlined
def wait(thread: Thread) -> None:
    """Run other threads until this one is ready again."""
    # The next lane usually runs next, and a separate branch for that case is easy for the processor to
    # predict.
    warp, following = thread.warp, 2 << thread.lane
    if rarely(warp.ready & -warp.ready & ~warp.unstarted != following):
        _wait_for_any(thread)
    else:
        warp.ready ^= following
        prefetch_frame(thread.after(2).stack)
        switch_stack(thread, thread.after(1).stack)


@native
def _wait_for_any(thread: Thread) -> None:
    _switch_to(thread, _next_thread(thread.block.worker, thread.block))


@inlined
def _switch_to(thread: Thread, other: Thread) -> None:
    if rarely(not other):
        switch_stack(thread, thread.block.worker.stack)
    elif other.address != thread.address:
        _enter(thread.address, other)


@inlined
def _enter(save_at: int, thread: Thread) -> None:
    if rarely(has_bit(thread.warp.unstarted, thread.lane)):
        begin_stack(save_at, thread.stack_top, _run_threads, thread)
    else:
        switch_stack(save_at, thread.stack)


@native
def _run_threads(thread: Thread) -> None:
    """The outermost function of a coroutine.

    Threads that never wait run one after another on the same stack.
    """
    worker, block = thread.block.worker, thread.block
    floor = thread.stack_top - worker.launch.stack_growth
    while True:
        thread.stack_floor = floor
        invoke(worker.launch.code, thread)
        other = _next_thread(worker, block)
        if rarely(not other and block.has_operations) and not live_warps(worker, block):
            complete_all(thread)
        if not other or not has_bit(other.warp.unstarted, other.lane):
            _switch_to(thread, other)
        thread = other


@inlined
def run_lanes(thread: Thread, kernel: int) -> None:
    """Run a thread, and then each following lane for as long as the scheduler would start that lane next."""
    launch, detector, block, warp = thread.launch, thread.detector, thread.block, thread.warp
    lane, floor = thread.lane, thread.stack_floor
    while True:
        bit = 1 << lane
        warp.unstarted &= ~bit
        thread.stamp, thread.stack_floor = warp.stamp + (lane << LANE_SHIFT), floor
        thread.caller = thread.local_count = thread.polls = thread.cycles = thread.stack_used = 0
        # Only threads that can wait for each other have clocks.
        if launch.interleaves:
            clear_clocks(thread)
        # This lets optimized code read the kernel's parameters and `blockIdx` once for all lanes.
        assume(thread.launch.address == launch.address)
        assume(thread.detector.address == detector.address)
        assume(thread.block.address == block.address)
        invoke(kernel, thread)
        warp.live &= ~bit
        if warp.ready & -warp.ready & warp.unstarted != bit << 1:
            return
        warp.ready ^= bit << 1
        thread, lane = thread.after(1), lane + 1


@native
def end_thread(thread: Thread) -> None:
    """End a thread that executes `exit` inside a device function."""
    block = thread.block
    thread.warp.live &= ~(1 << thread.lane)
    thread.calls = CallFrame(0)
    if block.has_operations and not live_warps(block.worker, block):
        complete_all(thread)
    wait(thread)


@native
def _next_thread(worker: WorkerState, block: Block) -> Thread:
    if rarely(worker.launch.order):
        return _next_in_other_order(worker, block)
    warp = block.current
    if rarely(not warp.ready):
        warp = _next_warp(worker, block)
        if not warp:
            return Thread(0)
    ready = warp.ready
    warp.ready = ready & ready - 1
    return warp.threads.after(lowest_bit(ready))


@native
def _next_in_other_order(worker: WorkerState, block: Block) -> Thread:
    count = worker.launch.warp_count
    start = count - 1 if worker.launch.order == REVERSED else random_below(worker, count)
    for step in range(2 * count):
        if step == count:
            release_full_barrier(worker, block)
        warp = block.warps.after(urem(start + 2 * count - step, count))
        if _wake(worker, block, warp):
            lane = choose_lane(worker, warp.ready)
            warp.ready ^= 1 << lane
            return warp.threads.after(lane)
    return Thread(0)


@inlined
def preempt(thread: Thread) -> None:
    """After an atomic access in a seeded order, perhaps let other threads run. This one stays ready."""
    if rarely(thread.launch.order > REVERSED):
        _preempt(thread)


@native
def _preempt(thread: Thread) -> None:
    worker = thread.block.worker
    if thread.launch.order == ALWAYS_SWITCHES or random_below(worker, 2):
        thread.warp.ready |= 1 << thread.lane
        worker.is_preempted = True
        switch_stack(thread, worker.stack)


@native
def _next_warp(worker: WorkerState, block: Block) -> Warp:
    end = block.warps.after(worker.launch.warp_count)
    while block.current.address != end.address:
        if _wake(worker, block, block.current):
            return block.current
        block.current = block.current.after(1)
    release_full_barrier(worker, block)
    for index in range(worker.launch.warp_count):
        block.current = block.warps.after(index)
        if block.current.ready:
            return block.current
    block.current = block.warps
    return Warp(0)


@inlined
def _wake(worker: WorkerState, block: Block, warp: Warp) -> int:
    """Complete whatever a warp's lanes have all reached, and return the mask of lanes that can run."""
    if not warp.ready and warp.at_collective:
        complete_collectives(warp)
    if not warp.ready and warp.converging:
        release_converged(warp)
    if warp.at_barrier and warp.at_barrier == warp.live and not warp.has_arrived:
        arrive(worker, block, warp)
    return warp.ready


@native
def _start_cluster(worker: WorkerState) -> None:
    """Start all the blocks of the next cluster. One runs, and the others wait for their turn."""
    launch, cluster = worker.launch, worker.free_blocks.own_cluster
    size, worker.running = launch.cluster_size, worker.free_blocks
    number = take_cluster(worker, _is_stuck(worker)) if launch.order else udiv(launch.next_block, size)
    launch.next_block += size
    worker.stalls = worker.yields = cluster.phase = cluster.failed_waits = cluster.idle_turns = 0
    cluster.live_blocks = size
    cluster.clocks.generation = cluster.clocks.after(1).generation = 0
    for index in range(size):
        rank = size - 1 - index if launch.order & 1 else index
        block, worker.free_blocks = worker.free_blocks, worker.free_blocks.next
        block.cluster, block.rank, cluster.blocks[rank] = cluster, rank, block.address
        _start_block(worker, block, block_number(launch, number, rank))
        if index:
            _requeue(worker, block)


@inlined
def place_block(launch: LaunchState, block: Block, number: int) -> None:
    row, block.number = udiv(number, launch.grid_x), number
    block.x, block.y, block.z = (
        urem(number, launch.grid_x),
        urem(row, launch.grid_y),
        udiv(row, launch.grid_y),
    )


@inlined
def _start_block(worker: WorkerState, block: Block, number: int) -> None:
    launch = worker.launch
    place_block(launch, block, number)
    worker.resident_count += 1
    if launch.interleaves:
        reset_waits(worker, block)
    block.current, block.last_barrier, block.fuel = block.warps, worker.detector.now, FUEL
    if block.used_barriers:
        fill(block.barriers, 0, BARRIERS * Barrier.SIZE)
    block.used_barriers = block.has_new_clocks = block.refills = 0
    for index in range(worker.launch.shared_count):
        clear_shared(worker, block, block.shared_arrays.after(index))
    for index in range(worker.launch.warp_count):
        warp = block.warps.after(index)
        lanes = min(worker.launch.thread_count - index * WARP_SIZE, WARP_SIZE)
        warp.ready = warp.live = warp.unstarted = (1 << lanes) - 1
        warp.at_collective = warp.converging = warp.spinning = warp.at_barrier = warp.has_new_clocks = 0
        warp.number = number * WARPS_PER_BLOCK + index
        warp.stamp = warp.last_sync = warp.last_ordered = tick(worker.detector, block, warp)


@inlined
def _requeue(worker: WorkerState, block: Block) -> None:
    if worker.first_waiting:
        worker.last_waiting.next = block
    else:
        worker.first_waiting = block
    block.next, worker.last_waiting = Block(0), block


@native
def _retire_or_requeue(worker: WorkerState, block: Block) -> None:
    """Handle a block that has stopped running: it is preempted, has ended, spins, or is deadlocked."""
    if worker.is_preempted:
        worker.is_preempted = False
        _requeue(worker, block)
        return
    live = spinning = 0
    for index in range(worker.launch.warp_count):
        warp = block.warps.after(index)
        live |= warp.live
        spinning |= warp.spinning
        warp.ready, warp.spinning = warp.spinning, 0
    if not live:
        retire(worker, block)
    elif spinning:
        _requeue(worker, block)
        count_turn(worker, block)
    else:
        worker.exit_reason = ExitReason.DEADLOCK


@inlined
def _should_start_block(worker: WorkerState) -> bool:
    launch = worker.launch
    if launch.next_block == launch.grid_x * launch.grid_y * launch.grid_z:
        return False
    if not worker.resident_count or launch.is_cooperative:
        return True
    if launch.order > REVERSED and worker.resident_count < INTERLEAVED_BLOCKS:
        return True
    return _is_stuck(worker) and worker.resident_count < launch.capacity


@inlined
def _is_stuck(worker: WorkerState) -> bool:
    """Whether the resident blocks seem to be waiting for one that has not started."""
    count = worker.resident_count
    return worker.stalls > count or worker.yields > _YIELDS_BEFORE_NEW_BLOCK * count


@native
def _choose_block(worker: WorkerState) -> None:
    if worker.detector.now > worker.detector.last_stamp:
        worker.exit_reason = ExitReason.OUT_OF_STAMPS
    elif not _should_start_block(worker):
        if worker.first_waiting:
            worker.running = worker.first_waiting
            worker.first_waiting = worker.running.next
        else:
            worker.exit_reason = ExitReason.DONE
    elif has_free_cluster(worker):
        _start_cluster(worker)
    else:
        worker.exit_reason = ExitReason.NEEDS_BLOCK


@native
def run(worker: WorkerState) -> int:
    """Run the launch until Python is needed, and return the `ExitReason`. The next call resumes it."""
    # A signal handler would run on a thread's stack, which has no room for one.
    mask_signals(worker.signals, worker.signals + SIGNAL_SET_SIZE)
    if worker.exit_reason == ExitReason.OUT_OF_STAMPS:
        forget_history(worker)
    worker.exit_reason = ExitReason.NONE
    turns = 0
    while not worker.exit_reason:
        thread, worker.paused = worker.paused, Thread(0)
        if not thread:
            _choose_block(worker)
            if worker.exit_reason:
                break
            thread = _next_thread(worker, worker.running)
        _enter(worker.address, thread)
        if not worker.exit_reason:
            _retire_or_requeue(worker, worker.running)
        turns += 1
        if (
            not worker.exit_reason
            and urem(turns, _BLOCKS_BETWEEN_TIME_CHECKS) == 0
            and nanoseconds() > worker.launch.deadline
        ):
            worker.exit_reason = ExitReason.TIME_SLICE
    mask_signals(worker.signals + SIGNAL_SET_SIZE, 0)
    return worker.exit_reason
