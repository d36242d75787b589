"""Initialize a block's structs for a launch, and its shared memory for each new block."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U32Array, native
from specrun.devices.cpu.codegen.primitives import fill, lowest_bit, lshr, udiv, urem
from specrun.devices.cpu.runtime.addresses import SHARED_BASE
from specrun.devices.cpu.runtime.check.clocks import tick
from specrun.devices.cpu.runtime.check.in_flight import PRODUCTS, QUEUES
from specrun.devices.cpu.runtime.check.shadow import narrow_cells
from specrun.devices.cpu.runtime.state import (
    LONG_AGO,
    MAX_EXCHANGED_VALUES,
    THREAD_CLOCKS,
    WARPGROUP_SIZE,
    WARPS_PER_BLOCK,
    Allocation,
    AsyncOperation,
    AsyncQueues,
    Block,
    CallFrame,
    LocalArray,
    Thread,
    WorkerState,
)
from specrun.target import WARP_SIZE

MAILBOX_SIZE = MAX_EXCHANGED_VALUES * WARP_SIZE * 8
THREAD_TABLES_SIZE = 8 * (THREAD_CLOCKS + QUEUES) + AsyncQueues.SIZE


@native
def link_tables(thread: Thread, address: int) -> None:
    """Put a thread's clocks and queues, empty, at `address`, and its table of local arrays after them."""
    fill(address, 0, THREAD_TABLES_SIZE)
    thread.clocks, thread.queues = I64Array(address), AsyncQueues(address + 8 * THREAD_CLOCKS)
    thread.queues.groups = I64Array(thread.queues.after(1).address)
    thread.locals = LocalArray(address + THREAD_TABLES_SIZE)
    thread.calls = CallFrame(0)


@native
def add_block(worker: WorkerState, block: Block, mailboxes: int, first_top: int, stride: int) -> None:
    """Link a block's warps, threads and shared arrays, and add it to the worker's free blocks.

    Each thread's clocks, queues and table of local arrays are just above its stack.
    """
    block.worker, launch = worker, worker.launch
    block.awaited, block.has_operations = AsyncOperation(0), False
    for index in range(launch.warp_count):
        warp = block.warps.after(index)
        warp.threads = block.threads.after(index * WARP_SIZE)
        warp.outbox = I64Array(mailboxes + 2 * index * MAILBOX_SIZE)
        warp.inbox = I64Array(warp.outbox.address + MAILBOX_SIZE)
    x = y = z = 0
    for index in range(launch.thread_count):
        thread = block.threads.after(index)
        thread.launch, thread.detector = launch, worker.detector
        thread.block, thread.warp = block, block.warps.after(udiv(index, WARP_SIZE))
        thread.index, thread.lane, thread.x, thread.y, thread.z = index, urem(index, WARP_SIZE), x, y, z
        thread.stack_top = first_top + index * stride
        link_tables(thread, thread.stack_top)
        x += 1
        if x == launch.block_x:
            x, y = 0, y + 1
        if y == launch.block_y:
            y, z = 0, z + 1
    for index in range(launch.shared_count):
        variable = block.shared_arrays.after(index)
        variable.cell_shift, variable.allows_races = 2, launch.allows_races | variable.is_reserved
        variable.writes = U32Array(block.writes.address + variable.data - block.window)
        variable.reads = U32Array(block.reads.address + variable.data - block.window)
        variable.is_distributed = launch.rank_shift != 0
        # The fast paths assume that only one block uses the cells, so those of distributed arrays move away.
        if variable.start & 3 or variable.is_distributed:
            narrow_cells(variable, lowest_bit(variable.start | 4))
    block.next, worker.free_blocks = worker.free_blocks, block
    block.next_allocated, worker.all_blocks = worker.all_blocks, block


@native
def reset_waits(worker: WorkerState, block: Block) -> None:
    """Reset the state of a new block's mbarriers, warpgroups and distributed shared memory."""
    launch = worker.launch
    block.mbarrier_count = block.remote_count = block.has_ended = block.end_site = 0
    block.warps.number = block.number * WARPS_PER_BLOCK
    block.first_stamp = tick(worker.detector, block, block.warps)
    for index in range(launch.warp_count):
        warp, group = (
            block.warps.after(index),
            block.warpgroups.after(udiv(index * WARP_SIZE, WARPGROUP_SIZE)),
        )
        warp.at_warpgroup = warp.cluster_arrivals = warp.cluster_waits = warp.cluster_site = (
            warp.known_ranks
        ) = 0
        group.arrived = group.has_products = 0
    for index in range(launch.thread_count if launch.has_products else 0):
        queues = block.threads.after(index).queues
        queues.groups[PRODUCTS] = queues.completed_products = queues.has_fenced_registers = 0
    for index in range(launch.shared_count if launch.rank_shift else 0):
        variable = block.shared_arrays.after(index)
        variable.start = SHARED_BASE + (block.rank << launch.rank_shift) + variable.data - block.window


@native
def clear_shared(worker: WorkerState, block: Block, variable: Allocation) -> None:
    """Reset a shared array's shadow memory, so that it is uninitialized."""
    count = lshr(variable.size, variable.cell_shift)
    fill(variable.writes, 0, 4 * count + 4)
    fill(block.verified.address + variable.data - block.window, 0, variable.size)
    reads = variable.reads
    for cell in range(count):
        reads[cell] = LONG_AGO
    # Smaller cells disable the fast paths, so that the watchpoint sees every access.
    if worker.detector.watched_stamp and variable.cell_shift == 2:
        narrow_cells(variable, 1)
