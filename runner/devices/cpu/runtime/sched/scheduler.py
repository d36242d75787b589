"""Which thread runs next. The order depends on nothing but the kernel and its data.

Each thread is a coroutine, and runs until it must wait. A warp runs until all its lanes wait, and a block
until it ends or only spins. More blocks start only when those that have started wait for them.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import (
    assume,
    begin_stack,
    fill,
    invoke,
    lowest_bit,
    mask_signals,
    nanoseconds,
    prefetch_frame,
    rarely,
    switch_stack,
)
from specrun.devices.cpu.runtime.check.clocks import forget, tick
from specrun.devices.cpu.runtime.sched.barriers import arrive, open_full_barrier
from specrun.devices.cpu.runtime.sched.block_setup import clear_shared
from specrun.devices.cpu.runtime.sched.warp_sync import end_convergence, end_meetings
from specrun.devices.cpu.runtime.state import (
    BARRIERS,
    FUEL,
    LANE_SHIFT,
    Barrier,
    Block,
    ExitReason,
    Machine,
    Thread,
    VectorClock,
    Warp,
)
from specrun.target import WARP_SIZE

SIGNAL_SET_SIZE = 128
# A spin wait may change memory as it waits, so after this many turns each, one more block starts anyway.
_PATIENCE = 256
_TURNS_BETWEEN_CLOCKS = 16


@inlined
def wait(thread: Thread) -> None:
    """Run other threads until this one is ready again."""
    # It is mostly the next lane's turn, and a branch that says so lets the processor run ahead.
    warp, following = thread.warp, 2 << thread.lane
    if rarely(warp.ready & -warp.ready & ~warp.unstarted != following):
        _wait_for_any(thread)
    else:
        warp.ready ^= following
        prefetch_frame(thread.after(2).stack)
        switch_stack(thread, thread.after(1).stack)


@native
def _wait_for_any(thread: Thread) -> None:
    _switch_to(thread, _next_thread(thread.machine, thread.block))


@inlined
def _switch_to(thread: Thread, other: Thread) -> None:
    if rarely(not other):
        switch_stack(thread, thread.machine.stack)
    elif other.address != thread.address:
        _enter(thread.address, other)


@inlined
def _enter(save_at: int, thread: Thread) -> None:
    if rarely(thread.warp.unstarted >> thread.lane & 1):
        begin_stack(save_at, thread.stack_top, _run_threads, thread)
    else:
        switch_stack(save_at, thread.stack)


@native
def _run_threads(thread: Thread) -> None:
    """The bottom of a stack. Threads that never wait follow one another on it, with no switch."""
    machine, block = thread.machine, thread.block
    floor = thread.stack_top - machine.stack_growth
    while True:
        thread.stack_floor = floor
        invoke(machine.code, thread)
        other = _next_thread(machine, block)
        if not other or not other.warp.unstarted >> other.lane & 1:
            _switch_to(thread, other)
        thread = other


@inlined
def run_lanes(thread: Thread, kernel: int) -> None:
    """Run a thread, and then the next lanes for as long as it is their turn to start."""
    machine, block, warp = thread.machine, thread.block, thread.warp
    lane, floor = thread.lane, thread.stack_floor
    while True:
        bit = 1 << lane
        warp.unstarted &= ~bit
        thread.stamp, thread.stack_floor = warp.stamp + (lane << LANE_SHIFT), floor
        thread.clock = thread.common = thread.pending = thread.fenced = thread.fenced_near = VectorClock(0)
        thread.caller = thread.local_count = thread.polls = thread.cycles = thread.copy_count = 0
        # This lets optimised code read the launch's parameters and the block's place once for all lanes.
        assume(thread.machine.address == machine.address)
        assume(thread.block.address == block.address)
        invoke(kernel, thread)
        warp.live &= ~bit
        if warp.ready & -warp.ready & warp.unstarted != bit << 1:
            return
        warp.ready ^= bit << 1
        thread, lane = thread.after(1), lane + 1


@native
def end_thread(thread: Thread) -> None:
    """For an `exit` below the kernel's own function."""
    thread.warp.live &= ~(1 << thread.lane)
    wait(thread)


@native
def _next_thread(machine: Machine, block: Block) -> Thread:
    warp = block.current
    if rarely(not warp.ready):
        warp = _next_warp(machine, block)
        if not warp:
            return Thread(0)
    ready = warp.ready
    warp.ready = ready & ready - 1
    return warp.threads.after(lowest_bit(ready))


@native
def _next_warp(machine: Machine, block: Block) -> Warp:
    end = block.warps.after(machine.warp_count)
    while block.current.address != end.address:
        if _wake(machine, block, block.current):
            return block.current
        block.current = block.current.after(1)
    open_full_barrier(machine, block)
    for place in range(machine.warp_count):
        block.current = block.warps.after(place)
        if block.current.ready:
            return block.current
    block.current = block.warps
    return Warp(0)


@inlined
def _wake(machine: Machine, block: Block, warp: Warp) -> int:
    if not warp.ready and warp.at_collective:
        end_meetings(warp)
    if not warp.ready and warp.converging:
        end_convergence(warp)
    if warp.barred and warp.barred == warp.live and not warp.has_arrived:
        arrive(machine, block, warp)
    return warp.ready


@native
def _start_block(machine: Machine, block: Block) -> None:
    number = block.number = machine.next_block
    machine.next_block += 1
    machine.resident += 1
    row = number // machine.grid_x
    block.x, block.y, block.z = number % machine.grid_x, row % machine.grid_y, row // machine.grid_y
    block.current, block.epoch, block.fuel = block.warps, machine.now, FUEL
    if block.used_barriers:
        fill(block.barriers, 0, BARRIERS * Barrier.SIZE)
    block.used_barriers = block.has_news = block.refills = 0
    for place in range(machine.shared_count):
        clear_shared(machine, block, block.variables.after(place))
    for place in range(machine.warp_count):
        warp = block.warps.after(place)
        lanes = min(machine.thread_count - place * WARP_SIZE, WARP_SIZE)
        warp.ready = warp.live = warp.unstarted = (1 << lanes) - 1
        warp.at_collective = warp.converging = warp.spinning = warp.barred = warp.has_news = 0
        warp.number = number * WARP_SIZE + place
        warp.stamp = warp.synced = tick(machine, block, warp)


@native
def _put_aside(machine: Machine, block: Block) -> None:
    """A block has no thread that can run: it has ended, it spins, or it is stuck."""
    live = spinning = 0
    for place in range(machine.warp_count):
        warp = block.warps.after(place)
        live |= warp.live
        spinning |= warp.spinning
        warp.ready, warp.spinning = warp.spinning, 0
    if not live:
        block.next, machine.spare = machine.spare, block
        machine.resident -= 1
        machine.stalls = machine.turns = 0
    elif spinning:
        if machine.first_waiting:
            machine.last_waiting.next = block
        else:
            machine.first_waiting = block
        block.next, machine.last_waiting = Block(0), block
        machine.stalls = 0 if machine.progress else machine.stalls + 1
        machine.turns += 1
        machine.progress = False
    else:
        machine.stop = ExitReason.DEADLOCK


@inlined
def _wants_block(machine: Machine) -> bool:
    if machine.next_block == machine.grid_x * machine.grid_y * machine.grid_z:
        return False
    if not machine.resident or machine.is_cooperative:
        return True
    is_stuck = machine.stalls > machine.resident or machine.turns > _PATIENCE * machine.resident
    return is_stuck and machine.resident < machine.capacity


@native
def _choose_block(machine: Machine) -> None:
    if machine.now > machine.last_stamp:
        machine.stop = ExitReason.OUT_OF_STAMPS
    elif not _wants_block(machine):
        if machine.first_waiting:
            machine.running = machine.first_waiting
            machine.first_waiting = machine.running.next
        else:
            machine.stop = ExitReason.DONE
    elif machine.spare:
        machine.running = machine.spare
        machine.spare = machine.running.next
        machine.stalls = machine.turns = 0
        _start_block(machine, machine.running)
    else:
        machine.stop = ExitReason.NEEDS_BLOCK


@native
def run(machine: Machine) -> int:
    """Run the launch until Python is needed, and say why. A later call goes on from there."""
    # A signal handler would run on a thread's stack, which has no room for one.
    mask_signals(machine.signals, machine.signals + SIGNAL_SET_SIZE)
    if machine.stop == ExitReason.OUT_OF_STAMPS:
        forget(machine)
    machine.stop = ExitReason.NONE
    turns = 0
    while not machine.stop:
        thread, machine.paused = machine.paused, Thread(0)
        if not thread:
            _choose_block(machine)
            if machine.stop:
                break
            thread = _next_thread(machine, machine.running)
        _enter(machine.address, thread)
        if not machine.stop:
            _put_aside(machine, machine.running)
        turns += 1
        if not machine.stop and turns % _TURNS_BETWEEN_CLOCKS == 0 and nanoseconds() > machine.deadline:
            machine.stop = ExitReason.CLOCK
    mask_signals(machine.signals + SIGNAL_SET_SIZE, 0)
    return machine.stop
