"""Run a launch in the wide engine, on as many cores as this process may use."""

from __future__ import annotations

import ctypes
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod

from specrun.devices.cpu.codegen.native import HostPages, I64Array
from specrun.devices.cpu.codegen.primitives import CACHE_LINE
from specrun.devices.cpu.host.allocations import AllocationTable
from specrun.devices.cpu.host.programs import WideKernel
from specrun.devices.cpu.host.wide.core_storage import BlockShape, CoreStorage
from specrun.devices.cpu.host.wide.regions import RegionTable
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.state import LaunchState
from specrun.devices.cpu.runtime.wide.cores import Core, WideLaunch
from specrun.devices.cpu.runtime.wide.turns import help_with_blocks, run_blocks
from specrun.plan.model import Launch
from specrun.target import host_cores

_libc = ctypes.CDLL(None)
_ATTRIBUTE_WORDS, _THREAD_STACK = 16, 1 << 20
# How often a launch looks at how many cores it may use.
_SLICE_NANOSECONDS = 20_000_000
_TAKES_PER_CORE, _MAX_BLOCKS_AT_ONCE = 32, 256
# On one core, a warp with fewer active lanes than this is slower than its threads would be one at a time.
_FEWEST_LANES = 3
_KEPT_SHAPES = 4
# A core that has needed more lines than this for one block gives its memory back after the launch.
_KEPT_LINES = 1 << 14


@cache
def _small_stack() -> object:
    """Return a thread's attributes. Warps have their own stacks, and the C library reuses only small ones."""
    attributes = (ctypes.c_int64 * _ATTRIBUTE_WORDS)()
    _libc.pthread_attr_init(attributes)
    _libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(_THREAD_STACK))
    return attributes


@dataclass(frozen=True)
class WideOutcome:
    """How a launch has ended. If its time ran out in a loop, `stuck` has the block, thread and PTX line."""

    has_finished: bool
    stuck: tuple[int, int, int] | None = None


class WideEngine:
    """Keeps the cores' memory from one launch to the next.

    `cores` returns how many cores may be used now, which can change during a launch.
    """

    def __init__(self, cores: Callable[[], int]) -> None:
        self._cores, self._most_cores = cores, host_cores()
        self._kept: OrderedDict[BlockShape, dict[int, CoreStorage]] = OrderedDict()

    def cores(self) -> int:
        return max(1, min(self._cores(), self._most_cores))

    def take_storage(self, shape: BlockShape) -> dict[int, CoreStorage]:
        return self._kept.pop(shape, None) or {0: CoreStorage(shape)}

    def keep_storage(self, shape: BlockShape, storage: dict[int, CoreStorage]) -> None:
        if all(each.core.most_lines <= _KEPT_LINES for each in storage.values()):
            self._kept[shape] = storage
        if len(self._kept) > _KEPT_SHAPES:
            self._kept.popitem(last=False)


class WideRun:
    """One launch in the wide engine. Until it has finished, it changes only the bytes of writable regions."""

    def __init__(
        self,
        engine: WideEngine,
        launch: Launch,
        kernel: WideKernel,
        state: LaunchState,
        allocations: AllocationTable,
    ) -> None:
        self._engine, self._shape = engine, BlockShape(kernel, launch.block, launch.shared)
        self._storage = engine.take_storage(self._shape)
        self.regions = RegionTable(allocations, launch, kernel.wide, self._storage[0].shared_lines)
        self._pages = HostPages(WideLaunch.SIZE + 2 * CACHE_LINE)
        self._grid = grid = WideLaunch(self._pages.address)
        grid.launch, grid.code, grid.shared_lines = state, kernel.entry, self._storage[0].shared_lines
        grid.regions, grid.region_count, grid.claims = (
            self.regions.first,
            self.regions.count,
            self.regions.claims,
        )
        grid.next_block, grid.block_count = I64Array(grid.after(1).address + CACHE_LINE), prod(launch.grid)
        self._most_cores = 1 if kernel.wide.needs_block_order else grid.block_count
        grid.blocks_at_once = max(
            1, min(grid.block_count // (self._cores() * _TAKES_PER_CORE), _MAX_BLOCKS_AT_ONCE)
        )
        self._helpers: dict[int, ctypes.c_void_p] = {}

    def _cores(self) -> int:
        return min(self._engine.cores(), self._most_cores)

    def run(self, timeout: float | None) -> WideOutcome:
        """Run every block. With no timeout, it also goes on where one thread at a time would be faster."""
        grid = self._grid
        grid.deadline = time.monotonic_ns() + int(min(timeout or 1e9, 1e9) * 1e9)
        grid.fewest_lanes = -(-_FEWEST_LANES // self._cores()) if timeout else 0
        try:
            self._work()
        finally:
            for helper in self._helpers.values():
                _libc.pthread_join(helper, None)
        if not grid.has_given_up:
            self._engine.keep_storage(self._shape, self._storage)
            return WideOutcome(True)
        cores = (each.core for each in self._storage.values() if each.core.stuck_line)
        stuck = min(((core.block.number, core.stuck_thread, core.stuck_line) for core in cores), default=None)
        return WideOutcome(False, stuck)

    def _core(self, number: int) -> Core:
        storage = self._storage[number] = self._storage.get(number) or CoreStorage(self._shape)
        storage.begin(self._grid, number, self.regions.line_count)
        return storage.core

    def _work(self) -> None:
        """Run blocks on core 0, and from time to time start a thread on each other core that may be used."""
        grid, run, core = self._grid, library.compiled(run_blocks), self._core(0)
        has_more = True
        while has_more:
            grid.cores = self._cores()
            for number in range(1, grid.cores):
                if number not in self._helpers or not self._storage[number].core.is_helping:
                    self._start_helper(number)
            has_more = bool(run(core.address, time.monotonic_ns() + _SLICE_NANOSECONDS))

    def _start_helper(self, number: int) -> None:
        """Python's threads would queue for the GIL, which takes as long as a short launch on many cores."""
        if number in self._helpers:
            _libc.pthread_join(self._helpers.pop(number), None)
        core, thread = self._core(number), ctypes.c_void_p()
        core.is_helping = True
        main = library.compiled(help_with_blocks)
        # If the system has no thread to spare, the other cores do the work.
        if not _libc.pthread_create(
            ctypes.byref(thread), _small_stack(), main, ctypes.c_void_p(core.address)
        ):
            self._helpers[number] = thread
