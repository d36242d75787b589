"""The host memory of a resident block: its structs, its shared memory and its threads' stacks."""

from __future__ import annotations

from collections.abc import Iterator

from specrun.devices.cpu.codegen.native import HostPages, I64Array, U32Array
from specrun.devices.cpu.codegen.primitives import CACHE_LINE
from specrun.devices.cpu.host.allocations import assign_shadow, shadow_size
from specrun.devices.cpu.lowering.metadata import KernelMetadata, shared_window
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.addresses import SHARED_BASE, WINDOW_SLACK
from specrun.devices.cpu.runtime.check.distributed import MAX_REMOTE_ACCESSES
from specrun.devices.cpu.runtime.sched.block_setup import MAILBOX_SIZE, THREAD_TABLES_SIZE, add_block
from specrun.devices.cpu.runtime.state import (
    BARRIERS,
    MAX_CLUSTER_SIZE,
    WARPGROUP_SIZE,
    AccessEvent,
    Allocation,
    Barrier,
    Block,
    Cluster,
    LocalArray,
    MBarrier,
    PhaseClocks,
    Thread,
    Warp,
    Warpgroup,
    WorkerState,
)
from specrun.dtypes import round_up
from specrun.target import WARP_SIZE

_PAGE = 4096
# A frame here can be this many times as large as on a GPU.
_STACK_FACTOR = 256
_MIN_GROWTH, _MAX_GROWTH = 1 << 20, 32 << 20


def stack_growth(metadata: KernelMetadata, gpu_stack: int) -> int:
    """Return the host memory to set aside for each thread's recursion and `alloca`."""
    return min(max(gpu_stack * _STACK_FACTOR, _MIN_GROWTH), _MAX_GROWTH) if metadata.grows_stack else 0


class BlockStorage:
    """The host memory for one resident block.

    It is reused by later blocks, and by later launches of the same kernel with the same block size, shared
    size and stack.
    """

    def __init__(self, metadata: KernelMetadata, threads: int, dynamic_shared: int, gpu_stack: int) -> None:
        warps = -(-threads // WARP_SIZE)
        sizes = [dynamic_shared if variable.size is None else variable.size for variable in metadata.shared]
        window = shared_window(len(sizes)) + WINDOW_SLACK + _PAGE // 4 + CACHE_LINE
        stack = round_up(metadata.frames_size + stack_growth(metadata, gpu_stack), 16)
        tables = metadata.max_locals * LocalArray.SIZE + THREAD_TABLES_SIZE
        # Stagger the stacks: if their tops had the same page offset, they would compete for a few cache sets.
        self._stride = round_up(stack + tables, _PAGE) + 5 * CACHE_LINE
        records = (Block.SIZE, warps * Warp.SIZE, BARRIERS * Barrier.SIZE, len(sizes) * Allocation.SIZE)
        parts = (
            *records,
            threads * Thread.SIZE,
            *map(shadow_size, sizes),
            2 * warps * MAILBOX_SIZE,
            *[window] * 4,
        )
        self._pages = HostPages(sum(part + CACHE_LINE for part in parts) + threads * self._stride)
        starts = starts_of(self._pages.address, parts)

        self.block = block = Block(next(starts))
        block.warps, block.barriers = Warp(next(starts)), Barrier(next(starts))
        block.shared_arrays, block.threads = Allocation(next(starts)), Thread(next(starts))
        self.variables = [block.shared_arrays.after(index) for index in range(len(sizes))]
        for allocation, size in zip(self.variables, sizes, strict=True):
            assign_shadow(allocation, next(starts), size)
        self._mailboxes, block.window = next(starts), next(starts)
        block.verified, block.writes, block.reads = (U32Array(next(starts)) for _ in range(3))
        block.window_size = shared_window(len(sizes))
        self._first_top = next(starts) + stack
        for allocation, variable in zip(self.variables, metadata.shared, strict=True):
            allocation.start, allocation.data = (
                SHARED_BASE + variable.address,
                block.window + variable.address,
            )
            allocation.is_shared = allocation.is_touched = True
            allocation.is_reserved = variable.is_reserved
        self._add_wait_tables(metadata, threads, sum(sizes))

    def _add_wait_tables(self, metadata: KernelMetadata, threads: int, shared_size: int) -> None:
        """Add the tables of its cluster, warpgroups and mbarriers, whose pages are committed only if used."""
        groups, mbarriers = -(-threads // WARPGROUP_SIZE), shared_size // 8
        parts = (
            *(Cluster.SIZE, 8 * MAX_CLUSTER_SIZE, 2 * PhaseClocks.SIZE, groups * Warpgroup.SIZE),
            *(mbarriers * size for size in (MBarrier.SIZE, 2 * PhaseClocks.SIZE, AccessEvent.SIZE)),
            *(MAX_REMOTE_ACCESSES * size for size in (AccessEvent.SIZE, 16)),
            *[metadata.warpgroup_scratch] * groups,
        )
        self._wait_pages = HostPages(sum(part + CACHE_LINE for part in parts))
        block, starts = self.block, starts_of(self._wait_pages.address, parts)
        block.own_cluster = cluster = Cluster(next(starts))
        cluster.blocks, cluster.clocks = I64Array(next(starts)), PhaseClocks(next(starts))
        block.warpgroups, block.mbarriers = Warpgroup(next(starts)), MBarrier(next(starts))
        block.phase_clocks, block.waiters = PhaseClocks(next(starts)), AccessEvent(next(starts))
        block.remote_accesses, block.remote_stamps = AccessEvent(next(starts)), I64Array(next(starts))
        for index in range(groups):
            block.warpgroups.after(index).scratch = next(starts)

    def join(self, worker: WorkerState) -> None:
        """Initialize the block's structs for the current launch, and add it to a worker's free blocks."""
        library.compiled(add_block)(
            worker.address, self.block.address, self._mailboxes, self._first_top, self._stride
        )


def starts_of(address: int, sizes: tuple[int, ...]) -> Iterator[int]:
    for size in (*sizes, 0):
        yield address
        address += round_up(size, CACHE_LINE)
