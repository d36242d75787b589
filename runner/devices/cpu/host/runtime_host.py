"""The runtime's own state, allocated once and reused by one session after another."""

from __future__ import annotations

import ctypes
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.native import HostPages, I64Array, U8Array
from specrun.devices.cpu.host.allocations import AllocationTable, age_shadow
from specrun.devices.cpu.host.block_storage import BlockStorage, stack_growth
from specrun.devices.cpu.host.programs import LoadedKernel
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.check import clocks
from specrun.devices.cpu.runtime.check.in_flight import POOL_SIZE
from specrun.devices.cpu.runtime.exits import CALL_LOG_SIZE
from specrun.devices.cpu.runtime.sched.block_setup import THREAD_TABLES_SIZE, link_tables
from specrun.devices.cpu.runtime.sched.orders import REVERSED
from specrun.devices.cpu.runtime.sched.scheduler import SIGNAL_SET_SIZE
from specrun.devices.cpu.runtime.state import (
    TICK,
    AccessEvent,
    AsyncAccess,
    AsyncOperation,
    Block,
    CallFrame,
    ClockTableEntry,
    ExitReason,
    LaunchState,
    RaceDetector,
    Thread,
    VectorClock,
    Warp,
    WorkerState,
)
from specrun.dtypes import round_up
from specrun.plan.model import Launch
from specrun.target import WARP_SIZE, Target

if TYPE_CHECKING:
    from specrun.devices.cpu.host.wide.engine import WideEngine

LAST_STAMP = (1 << 32) - clocks.SPARE_STAMPS
_BLOCKS_PER_MULTIPROCESSOR = 32
_CACHED_BLOCKS = 8
_MAX_CHANGES = 1 << 20


class RuntimeHost:
    """Owns the native state of the launch, the race detector and the worker, and resets it."""

    def __init__(self, target: Target, cores: Callable[[], int]) -> None:
        self._target, self._cores = target, cores
        self._pages: list[HostPages] = []
        self._kept: OrderedDict[object, BlockStorage] = OrderedDict()
        self._blocks: list[BlockStorage] = []
        self._started = HostPages(0)
        self.allocations = AllocationTable()
        self.launch = LaunchState(self._take(LaunchState.SIZE))
        self.launch.allocations = self.allocations.first
        self.launch.changes = AccessEvent(self._take(_MAX_CHANGES * AccessEvent.SIZE))
        self.detector = self._new_detector()
        self.worker = self._new_worker()

    @cached_property
    def wide_engine(self) -> WideEngine:
        from specrun.devices.cpu.host.wide.engine import WideEngine

        return WideEngine(self._cores)

    def _take(self, size: int) -> int:
        self._pages.append(HostPages(size))
        return self._pages[-1].address

    def _new_detector(self) -> RaceDetector:
        detector, entry_size = RaceDetector(self._take(RaceDetector.SIZE)), ClockTableEntry.SIZE
        detector.ticks, detector.completions = (I64Array(self._take(8 * (1 << 32) // TICK)) for _ in range(2))
        detector.clocks = VectorClock(self._take(clocks.MAX_CLOCKS * VectorClock.SIZE))
        detector.to_visit = I64Array(self._take(16 * clocks.MAX_CLOCKS))
        detector.memo = ClockTableEntry(self._take(entry_size * clocks.MEMO_KINDS * clocks.MEMO_SLOTS))
        detector.published = ClockTableEntry(self._take(entry_size << clocks.PUBLISHED_BITS))
        detector.watch_hit = AccessEvent(self._take(AccessEvent.SIZE))
        return detector

    def _new_worker(self) -> WorkerState:
        worker = WorkerState(self._take(WorkerState.SIZE))
        worker.launch, worker.detector = self.launch, self.detector
        worker.event, worker.last_yield = (AccessEvent(self._take(AccessEvent.SIZE)) for _ in range(2))
        worker.scratch, worker.signals = U8Array(self._take(16)), self._take(2 * SIGNAL_SET_SIZE)
        ctypes.memset(worker.signals, 0xFF, SIGNAL_SET_SIZE)
        worker.call_log = CallFrame(self._take(CALL_LOG_SIZE * CallFrame.SIZE))
        worker.operations = AsyncOperation(self._take(POOL_SIZE * AsyncOperation.SIZE))
        worker.async_accesses = AsyncAccess(self._take(POOL_SIZE * AsyncAccess.SIZE))
        worker.agent = self._new_agent()
        return worker

    def _new_agent(self) -> Thread:
        agent = Thread(self._take(Thread.SIZE))
        agent.launch, agent.detector = self.launch, self.detector
        agent.warp, agent.clock = Warp(self._take(Warp.SIZE)), VectorClock(self._take(VectorClock.SIZE))
        library.compiled(link_tables)(agent.address, self._take(THREAD_TABLES_SIZE))
        return agent

    def begin_session(self, order: int) -> None:
        self.launch.order, self.launch.depends_on_order = order, False
        detector = self.detector
        detector.now, detector.last_stamp = TICK, LAST_STAMP
        detector.max_clocks = clocks.MAX_CLOCKS - clocks.SPARE_CLOCKS
        detector.watched_stamp = detector.watch_hit.access = self.launch.launch_number = 0

    def end_session(self) -> None:
        self.allocations.clear()
        self._blocks = []

    def describe_launch(self, launch: Launch, kernel: LoadedKernel) -> None:
        """Set what a kernel can ask about its launch, in either engine."""
        state, metadata, threads = self.launch, kernel.metadata, prod(launch.block)
        state.block_x, state.block_y, state.block_z = launch.block
        state.grid_x, state.grid_y, state.grid_z = launch.grid
        cluster = launch.cluster or launch.kernel.required_cluster
        state.cluster_x, state.cluster_y, state.cluster_z = cluster or (1, 1, 1)
        state.cluster_size, state.is_explicit_cluster = prod(cluster or ()), bool(cluster)
        state.rank_shift, state.has_products = metadata.rank_shift, bool(metadata.warpgroup_scratch)
        state.thread_count, state.warp_count = threads, -(-threads // WARP_SIZE)
        state.dynamic_shared, state.shared_count = launch.shared, len(metadata.shared)
        state.max_locals, state.stack_growth = metadata.max_locals, stack_growth(metadata, launch.stack)
        state.interleaves = metadata.interleaves or state.order > REVERSED
        state.is_cooperative = launch.cooperative
        # The driver makes room for every function once, however low the limit is.
        state.stack_limit = max(launch.stack, metadata.gpu_frames_size)
        if state.order:
            self._started = HostPages(prod(launch.grid))
            state.is_started = U8Array(self._started.address)
        state.has_narrow_acquires = metadata.has_narrow_acquires
        state.capacity = self._capacity(launch)
        state.launch_number += 1

    def begin_launch(self, launch: Launch, kernel: LoadedKernel) -> None:
        """Reset the one-thread engine for the launch that has been described."""
        state = self.launch
        state.next_block = state.uninitialized_count = state.change_count = state.hazard_count = 0
        self._reset_detector()
        self._reset_worker()
        self.add_block_storage(launch, kernel)

    def _reset_detector(self) -> None:
        """Everything that earlier launches did happens before this launch."""
        detector = self.detector
        detector.floor = detector.launch_start = detector.now
        detector.warps_per_block = self.launch.warp_count
        detector.generation += 1
        detector.clock_count = detector.published_count = 0

    def _reset_worker(self) -> None:
        worker = self.worker
        # Each launch has its own seed, so its order does not depend on which engine ran the earlier ones.
        worker.random = self.launch.order + (self.launch.launch_number - 1 << 32)
        worker.resident_count = worker.stalls = worker.yields = worker.progress = worker.last_yield.access = 0
        worker.first_waiting = worker.free_blocks = worker.all_blocks = Block(0)
        worker.exit_reason, worker.paused = ExitReason.NONE, Thread(0)
        worker.block_cursor = worker.lowest_unstarted = worker.is_preempted = 0
        worker.operation_count = worker.async_access_count = 0
        worker.free_operations, worker.free_accesses = AsyncOperation(0), AsyncAccess(0)
        self._blocks = []

    def _capacity(self, launch: Launch) -> int:
        """Return how many blocks the GPU could run at once."""
        target = self._target
        by_threads = target.threads_per_multiprocessor // round_up(prod(launch.block), WARP_SIZE)
        by_shared = target.shared_per_multiprocessor // max(launch.shared + launch.kernel.static_shared, 1)
        return target.multiprocessors * min(_BLOCKS_PER_MULTIPROCESSOR, by_threads, by_shared)

    def add_block_storage(self, launch: Launch, kernel: LoadedKernel) -> None:
        """Make room for one more resident block.

        Most launches need only one, so the first is cached for similar launches.
        """
        key = (kernel, launch.block, launch.shared, launch.stack)
        storage = None if self._blocks else self._kept.pop(key, None)
        storage = storage or BlockStorage(kernel.metadata, prod(launch.block), launch.shared, launch.stack)
        if not self._blocks:
            self._kept[key] = storage
            if len(self._kept) > _CACHED_BLOCKS:
                self._kept.popitem(last=False)
        self._blocks.append(storage)
        storage.join(self.worker)

    def restart_stamps(self) -> None:
        """Restart logical time before the 32-bit stamps overflow."""
        for allocated in self.allocations.by_number.values():
            allocated.age()
        for storage in self._blocks:
            for variable in storage.variables:
                age_shadow(variable)
                ctypes.memset(
                    storage.block.verified.address + variable.data - storage.block.window, 0, variable.size
                )
        self.detector.now = self.detector.launch_start = TICK
