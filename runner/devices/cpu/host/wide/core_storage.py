"""The host memory of one core of the wide engine: its records, a block's shared memory, and its warps."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from specrun.devices.cpu.codegen.native import HostPages, I64Array, U32Array
from specrun.devices.cpu.codegen.primitives import CACHE_LINE
from specrun.devices.cpu.host.block_storage import starts_of
from specrun.devices.cpu.host.programs import WideKernel
from specrun.devices.cpu.host.wide.regions import assign_cells
from specrun.devices.cpu.runtime.addresses import SHARED_BASE
from specrun.devices.cpu.runtime.sched.block_setup import MAILBOX_SIZE
from specrun.devices.cpu.runtime.state import Block, LocalArray
from specrun.devices.cpu.runtime.wide.cores import (
    COPY_SIZE,
    KINDS_SIZE,
    MAX_ACCESS_SIZE,
    MAX_COPIES,
    WARP_FUEL,
    Core,
    Region,
    WideLaunch,
    WideWarp,
)
from specrun.devices.cpu.runtime.wide.records import FIRST_DIRECTORY_BITS, LINE_SIZE
from specrun.dtypes import round_up
from specrun.plan.model import Dim3
from specrun.target import WARP_SIZE

# Room on each stack for the runtime, and for a signal handler.
_SPARE_STACK = 64 << 10
_PAGE = 4096


@dataclass(frozen=True)
class BlockShape:
    """A kernel with the size of its blocks and of their dynamic shared memory."""

    kernel: WideKernel
    block: Dim3
    dynamic_shared: int


class CoreStorage:
    """One core's memory, which later launches of the same shape reuse.

    The lines of its shared arrays have the numbers below `shared_lines`.
    """

    def __init__(self, shape: BlockShape) -> None:
        variables = shape.kernel.metadata.shared
        sizes = [shape.dynamic_shared if each.size is None else each.size for each in variables]
        parts = [Core.SIZE, Block.SIZE, 8 * WARP_SIZE, MAX_ACCESS_SIZE * WARP_SIZE, MAILBOX_SIZE]
        parts += [(len(sizes) + 1) * Region.SIZE, KINDS_SIZE * len(sizes), *sizes]
        self._pages = HostPages(sum(part + 2 * CACHE_LINE for part in parts))
        starts = starts_of(round_up(self._pages.address, CACHE_LINE), tuple(parts))
        self.core = core = Core(next(starts))
        core.block, core.addresses = Block(next(starts)), I64Array(next(starts))
        core.values, core.inbox = next(starts), next(starts)
        core.shared, core.shared_count, kinds = Region(next(starts)), len(sizes), next(starts)
        self.shared_lines = self._line_count = 0
        for index, (variable, size) in enumerate(zip(variables, sizes, strict=True)):
            array = core.shared.after(index)
            array.start, array.data, array.size = SHARED_BASE + variable.address, next(starts), size
            array.update_kinds = I64Array(kinds + KINDS_SIZE * index)
            self.shared_lines = assign_cells(array, shape.kernel.wide.shared_cell, self.shared_lines)
        self._add_warps(shape)

    def _add_warps(self, shape: BlockShape) -> None:
        threads, metadata = prod(shape.block), shape.kernel.wide
        count = -(-threads // WARP_SIZE)
        numbers = np.arange(count * WARP_SIZE).reshape(count, 1, WARP_SIZE)
        x, y, _ = shape.block
        self._indices = np.concatenate([numbers % x, numbers // x % y, numbers // (x * y)], 1).astype(
            np.uint32
        )
        # Warps that never wait share one stack. Other stacks are staggered, to use different cache sets.
        stack = round_up(metadata.stack_size + _SPARE_STACK, _PAGE) + 9 * CACHE_LINE
        tables = shape.kernel.metadata.max_locals * LocalArray.SIZE
        each = round_up(MAX_COPIES * COPY_SIZE + tables, CACHE_LINE) + stack
        head = round_up(count * WideWarp.SIZE, CACHE_LINE)
        self._warp_pages = HostPages(head + each * (count if metadata.has_barriers else 1))
        self.core.warps = WideWarp(self._warp_pages.address)
        for index in range(count):
            warp = self.core.warps.after(index)
            warp.core, warp.first_thread = self.core, index * WARP_SIZE
            warp.indices = U32Array(self._indices.ctypes.data + index * self._indices.strides[0])
            warp.lanes = (1 << min(threads - index * WARP_SIZE, WARP_SIZE)) - 1
            warp.stack_top = top = (
                self._warp_pages.address + head + each * index * metadata.has_barriers + stack
            )
            warp.locals, warp.copies = LocalArray(top), top + tables

    def begin(self, grid: WideLaunch, number: int, line_count: int) -> None:
        """Get ready to run the blocks of a launch whose lines have numbers below `line_count`."""
        core = self.core
        if line_count > self._line_count:
            self._line_count = line_count
            most_buckets = max(2 * line_count, 1 << FIRST_DIRECTORY_BITS)
            self._line_pages = HostPages(line_count * LINE_SIZE + 8 * most_buckets + CACHE_LINE)
            core.lines, core.most_lines = round_up(self._line_pages.address, CACHE_LINE), 0
            core.directory = I64Array(core.lines + line_count * LINE_SIZE)
            core.directory_bits = FIRST_DIRECTORY_BITS
        core.grid, core.number, core.fuel = grid, number, WARP_FUEL
        core.refills = core.sampled_lanes = 0
