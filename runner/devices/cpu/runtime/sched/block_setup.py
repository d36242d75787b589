"""Make a block's records ready for a launch."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U32Array, native
from specrun.devices.cpu.codegen.primitives import fill
from specrun.devices.cpu.runtime.check.shadow import narrow
from specrun.devices.cpu.runtime.state import (
    LONG_AGO,
    MOST_ITEMS,
    Allocation,
    AsyncCopy,
    Block,
    LocalArray,
    Machine,
)
from specrun.target import WARP_SIZE

BOX_SIZE = MOST_ITEMS * WARP_SIZE * 8


@native
def add_block(machine: Machine, block: Block, boxes: int, first_top: int, stride: int) -> None:
    """Each thread's tables of local arrays and copies lie just above its stack."""
    for place in range(machine.warp_count):
        warp = block.warps.after(place)
        warp.threads = block.threads.after(place * WARP_SIZE)
        warp.outbox = I64Array(boxes + 2 * place * BOX_SIZE)
        warp.inbox = I64Array(warp.outbox.address + BOX_SIZE)
    x = y = z = 0
    for index in range(machine.thread_count):
        thread = block.threads.after(index)
        thread.machine, thread.block, thread.warp = machine, block, block.warps.after(index // WARP_SIZE)
        thread.index, thread.lane, thread.x, thread.y, thread.z = index, index % WARP_SIZE, x, y, z
        thread.stack_top = first_top + index * stride
        thread.locals = LocalArray(thread.stack_top)
        thread.copies = AsyncCopy(thread.locals.after(machine.most_locals).address)
        x += 1
        if x == machine.block_x:
            x, y = 0, y + 1
        if y == machine.block_y:
            y, z = 0, z + 1
    for place in range(machine.shared_count):
        variable = block.variables.after(place)
        variable.shift, variable.may_race = 2, machine.may_race | variable.is_reserved
        variable.writes = U32Array(block.writes.address + variable.data - block.window)
        variable.reads = U32Array(block.reads.address + variable.data - block.window)
    block.next, machine.spare = machine.spare, block
    block.next_made, machine.made = machine.made, block


@native
def clear_shared(machine: Machine, block: Block, variable: Allocation) -> None:
    count = variable.size >> variable.shift
    fill(variable.writes, 0, 4 * count + 4)
    fill(block.quiet.address + variable.data - block.window, 0, variable.size)
    reads = variable.reads
    for cell in range(count):
        reads[cell] = LONG_AGO
    # With smaller cells no access takes a shortcut, so each can be watched.
    if machine.watched_stamp and variable.shift == 2:
        narrow(variable, 1)
