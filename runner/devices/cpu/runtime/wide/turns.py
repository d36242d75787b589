"""The wide engine's scheduler. A core runs one block at a time, and each warp is a coroutine."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import (
    atomic_add,
    begin_stack,
    count_bits,
    fill,
    has_bit,
    invoke,
    lowest_bit,
    nanoseconds,
    rarely,
    switch_stack,
)
from specrun.devices.cpu.runtime.sched.scheduler import place_block
from specrun.devices.cpu.runtime.sched.waits import REFILLS_BETWEEN_YIELDS
from specrun.devices.cpu.runtime.state import FUEL, TICK
from specrun.devices.cpu.runtime.wide.cores import (
    ALL_LANES,
    KINDS_SIZE,
    SHARED_POISON,
    WARP_FUEL,
    Core,
    WideWarp,
    give_up,
)
from specrun.devices.cpu.runtime.wide.records import LAST_WIDE_STAMP, claim_lines
from specrun.target import WARP_SIZE

_SAMPLES = 2048


@native
def run_blocks(core: Core, until: int) -> bool:
    """Take blocks and run them until a time. Return whether any are left to take."""
    grid = core.grid
    while not grid.has_given_up and core.number < grid.cores:
        first = atomic_add(grid.next_block, grid.blocks_at_once)
        for number in range(first, min(first + grid.blocks_at_once, grid.block_count)):
            _run_block(core, number)
            if grid.has_given_up:
                return False
        if first + grid.blocks_at_once >= grid.block_count:
            return False
        now = nanoseconds()
        if now > grid.deadline:
            grid.has_given_up = True
        elif now > until:
            return True
    return False


@native
def help_with_blocks(core: Core) -> None:
    """The main function of a thread. It ends when no blocks are left, or its core is needed elsewhere."""
    run_blocks(core, core.grid.deadline)
    core.is_helping = False


@inlined
def _run_block(core: Core, number: int) -> None:
    launch = core.grid.launch
    place_block(launch, core.block, number)
    for index in range(core.shared_count):
        array = core.shared.after(index)
        fill(array.data, SHARED_POISON, array.size)
        fill(array.update_kinds, 0, KINDS_SIZE)
    core.has_split = core.has_ordered_update = 0
    core.earlier_iterations = _iterations(core)
    is_first = True
    while is_first or core.barrier:
        core.last_barrier, core.barrier = core.stamp + TICK, 0
        core.votes, core.voters = core.arriving_votes, core.arriving_voters
        core.arriving_votes = core.arriving_voters = 0
        for index in range(launch.warp_count):
            _take_turn(core, core.warps.after(index), is_first)
            if rarely(core.grid.has_given_up):
                return
        is_first = False
    if core.has_ordered_update and _may_be_apart(core):
        core.grid.has_given_up = True
    claim_lines(core)


@inlined
def _iterations(core: Core) -> int:
    return (core.refills + 1) * WARP_FUEL - core.fuel


@inlined
def _may_be_apart(core: Core) -> bool:
    """Whether, in the one-thread engine, some lanes of a warp may have passed a wait before others reach it.

    That takes a collective of only part of a warp, or a loop so long that a thread yields in it.
    """
    iterations = (_iterations(core) - core.earlier_iterations) * WARP_SIZE
    return core.has_split != 0 or iterations >= FUEL * REFILLS_BETWEEN_YIELDS


@native
def require_converged(core: Core) -> None:
    """Check that the one-thread engine too would find all of a warp's live lanes at one instruction."""
    if _may_be_apart(core):
        give_up(core)


@inlined
def _take_turn(core: Core, warp: WideWarp, is_first: int) -> None:
    core.warp = warp
    core.stamp = core.turn_start = core.last_sync = core.last_ordered = core.stamp + TICK
    if is_first:
        warp.is_waiting = warp.local_count = warp.started_copies = warp.completed_copies = 0
        begin_stack(core, warp.stack_top, _run_warp, warp)
    elif warp.is_waiting:
        warp.is_waiting = False
        switch_stack(core, warp.stack)


@native
def _run_warp(warp: WideWarp) -> None:
    invoke(warp.core.grid.code, warp)
    switch_stack(warp, warp.core.stack)


@native
def wait_for_block(core: Core, barrier: int, lanes: int, votes: int) -> None:
    """Wait with all of a warp's live lanes at a barrier. Every warp of the block must wait at this one."""
    if rarely((core.barrier and core.barrier != barrier) or core.stamp > LAST_WIDE_STAMP):
        give_up(core)
    core.barrier, core.warp.is_waiting = barrier, True
    core.arriving_votes += count_bits(votes & lanes)
    core.arriving_voters += count_bits(lanes)
    switch_stack(core.warp, core.stack)


@native
def order_warp(core: Core, mask: int, is_promised: int) -> None:
    """Order the accesses of all of a warp's live lanes, which have named the lanes in `mask`.

    A lane that has exited here may still be running in the one-thread engine, which waits only for `mask`.
    """
    if rarely(core.stamp > LAST_WIDE_STAMP):
        give_up(core)
    if mask == ALL_LANES or not _may_be_apart(core):
        core.stamp = core.last_sync = core.stamp + TICK
        core.last_ordered = core.stamp if is_promised else core.last_ordered


@native
def require_groups(core: Core, lanes: int) -> None:
    """Check that the member masks in `core.values` divide the active lanes into groups that agree on them."""
    members = U32Array(core.values)
    while lanes:
        group = members[lowest_bit(lanes)]
        if group & ~lanes or not has_bit(group, lowest_bit(lanes)):
            give_up(core)
        lanes &= ~group
        others = group
        while others:
            if members[lowest_bit(others)] != group:
                give_up(core)
            others &= others - 1


@native
def refuel_warp(core: Core, line: int, lanes: int) -> None:
    """Refill a core's fuel. This is where an endless loop notices that the launch must stop."""
    core.fuel = WARP_FUEL
    core.refills += 1
    core.sampled_lanes += count_bits(lanes)
    if nanoseconds() > core.grid.deadline:
        core.stuck_line, core.stuck_thread = line, core.warp.first_thread + lowest_bit(lanes)
        give_up(core)
    is_sparse = core.refills >= _SAMPLES and core.sampled_lanes < core.grid.fewest_lanes * core.refills
    if is_sparse or core.grid.has_given_up:
        give_up(core)
