"""The machine's own memory, which one session after another uses."""

from __future__ import annotations

import ctypes
from collections import OrderedDict
from math import prod

from specrun.devices.cpu.codegen.native import HostPages, I64Array, U8Array
from specrun.devices.cpu.host.allocations import AllocationTable, age_cells
from specrun.devices.cpu.host.block_storage import BlockStorage
from specrun.devices.cpu.host.programs import LoadedKernel
from specrun.devices.cpu.runtime.check import clocks
from specrun.devices.cpu.runtime.sched.scheduler import SIGNAL_SET_SIZE
from specrun.devices.cpu.runtime.state import (
    TICK,
    AccessEvent,
    Block,
    ClockTableEntry,
    ExitReason,
    Machine,
    Thread,
    VectorClock,
)
from specrun.dtypes import round_up
from specrun.plan.model import Launch
from specrun.target import WARP_SIZE, Target

LAST_STAMP = (1 << 32) - clocks.SPARE_STAMPS
_BLOCKS_PER_MULTIPROCESSOR = 32
_KEPT_RESIDENTS = 8
_MOST_CHANGES = 1 << 20


class RuntimeHost:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._pages: list[HostPages] = []
        self._kept: OrderedDict[object, BlockStorage] = OrderedDict()
        self._residents: list[BlockStorage] = []
        self.allocations = AllocationTable()
        self.machine = machine = Machine(self._take(Machine.SIZE))
        machine.allocations = self.allocations.first
        machine.ticks = I64Array(self._take(8 * (1 << 32) // TICK))
        machine.clocks = VectorClock(self._take(clocks.MOST_CLOCKS * VectorClock.SIZE))
        machine.to_visit = I64Array(self._take(16 * clocks.MOST_CLOCKS))
        machine.found = ClockTableEntry(
            self._take(ClockTableEntry.SIZE * clocks.MEMO_KINDS * clocks.MEMO_PLACES)
        )
        machine.published = ClockTableEntry(self._take(ClockTableEntry.SIZE << clocks.PUBLISHED_BITS))
        machine.event, machine.busy, machine.witness = (
            AccessEvent(self._take(AccessEvent.SIZE)) for _ in range(3)
        )
        machine.changes = AccessEvent(self._take(_MOST_CHANGES * AccessEvent.SIZE))
        machine.scratch, machine.signals = U8Array(self._take(16)), self._take(2 * SIGNAL_SET_SIZE)
        ctypes.memset(machine.signals, 0xFF, SIGNAL_SET_SIZE)

    def _take(self, size: int) -> int:
        self._pages.append(HostPages(size))
        return self._pages[-1].address

    def begin_session(self) -> None:
        machine = self.machine
        machine.now, machine.last_stamp = TICK, LAST_STAMP
        machine.most_clocks = clocks.MOST_CLOCKS - clocks.SPARE_CLOCKS
        machine.launch_number = machine.change_count = machine.watched_stamp = machine.witness.access = 0

    def end_session(self) -> None:
        self.allocations.clear()
        self._residents = []

    def begin_launch(self, launch: Launch, kernel: LoadedKernel) -> None:
        machine, facts, threads = self.machine, kernel.facts, prod(launch.block)
        machine.block_x, machine.block_y, machine.block_z = launch.block
        machine.grid_x, machine.grid_y, machine.grid_z = launch.grid
        machine.thread_count, machine.warp_count = threads, -(-threads // WARP_SIZE)
        machine.dynamic_shared, machine.shared_count = launch.shared, len(facts.shared)
        machine.most_locals, machine.stack_growth = facts.most_locals, facts.stack_growth
        machine.interleaves, machine.is_cooperative = facts.interleaves, launch.cooperative
        machine.capacity = self._capacity(launch)
        machine.floor = machine.launch_start = machine.now
        machine.launch_number += 1
        machine.era += 1
        machine.clock_count = machine.published_count = machine.next_block = machine.resident = 0
        machine.stalls = machine.turns = machine.progress = machine.busy.access = 0
        machine.first_waiting = machine.spare = machine.made = Block(0)
        machine.stop, machine.paused = ExitReason.NONE, Thread(0)
        self._residents = []
        self.add_resident(launch, kernel)

    def _capacity(self, launch: Launch) -> int:
        """How many blocks the GPU could run at once."""
        target = self._target
        by_threads = target.threads_per_multiprocessor // round_up(prod(launch.block), WARP_SIZE)
        by_shared = target.shared_per_multiprocessor // max(launch.shared + launch.kernel.static_shared, 1)
        return target.multiprocessors * min(_BLOCKS_PER_MULTIPROCESSOR, by_threads, by_shared)

    def add_resident(self, launch: Launch, kernel: LoadedKernel) -> None:
        """Most launches need only one, and that one is kept for the next launch like it."""
        key = (kernel, launch.block, launch.shared)
        resident = None if self._residents else self._kept.pop(key, None)
        resident = resident or BlockStorage(kernel.facts, prod(launch.block), launch.shared)
        if not self._residents:
            self._kept[key] = resident
            if len(self._kept) > _KEPT_RESIDENTS:
                self._kept.popitem(last=False)
        self._residents.append(resident)
        resident.join(self.machine)

    def restart_stamps(self) -> None:
        for region in self.allocations.regions.values():
            age_cells(region.record)
        for resident in self._residents:
            for variable in resident.variables:
                age_cells(variable)
                ctypes.memset(
                    resident.block.quiet.address + variable.data - resident.block.window, 0, variable.size
                )
        self.machine.now = self.machine.launch_start = TICK
