"""Pass on which bytes are initialized, between the wide engine's claims and the shadow memory."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, native
from specrun.devices.cpu.codegen.primitives import count_bits, lowest_bit, lshr
from specrun.devices.cpu.runtime.check.shadow import narrow_cells
from specrun.devices.cpu.runtime.state import LONG_AGO, Allocation
from specrun.devices.cpu.runtime.wide.cores import Region
from specrun.devices.cpu.runtime.wide.records import LINE_SHIFT
from specrun.target import WARP_SIZE


@native
def note_if_initialized(allocation: Allocation) -> None:
    """If every byte of an allocation has been written, let it count as initialized from the start."""
    for cell in range(lshr(allocation.size - 1, allocation.cell_shift) + 1):
        if not allocation.writes[cell]:
            return
    allocation.starts_initialized = True


@native
def note_written(region: Region, claims: I64Array) -> None:
    """Record in an allocation's shadow memory what a launch has written to it."""
    allocation, shift = region.allocation, region.cell_shift
    first = lshr(region.cell_base + lshr(region.start, shift), LINE_SHIFT)
    end, count = first + lshr(region.size - 1, shift + LINE_SHIFT) + 1, 0
    for line in range(first, end):
        count += count_bits(lshr(claims[line], WARP_SIZE))
    if count << shift == region.size:
        allocation.starts_initialized = True
        return
    if count and shift < allocation.cell_shift:
        narrow_cells(allocation, shift)
    for line in range(first, end if count else first):
        cells, ratio = lshr(claims[line], WARP_SIZE), shift - allocation.cell_shift
        while cells:
            cell = (line - first << LINE_SHIFT) + lowest_bit(cells)
            cells &= cells - 1
            for part in range(cell << ratio, cell + 1 << ratio):
                allocation.writes[part] = LONG_AGO
            allocation.is_touched = True
