"""A session's allocations as one launch in the wide engine uses them."""

from __future__ import annotations

from specrun.data.buffers import Pointer
from specrun.devices.cpu.codegen.native import HostPages, I64Array
from specrun.devices.cpu.host.allocations import AllocationTable, HostAllocation
from specrun.devices.cpu.lowering.metadata import ANY_PARAMETER, WideMetadata
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.wide.cores import KINDS_SIZE, Region
from specrun.devices.cpu.runtime.wide.initialized import note_if_initialized, note_written
from specrun.devices.cpu.runtime.wide.records import LINE_SHIFT
from specrun.plan.model import Launch

# Records cover a buffer's gaps too, so one that is nearly all gaps is left to the one-thread engine.
_MAX_SPAN_PER_BYTE = 64


def assign_cells(region: Region, cell_size: int, first_line: int) -> int:
    """Let a region be written, with its cells from a line on. Return the number of the line after them."""
    shift = cell_size.bit_length() - 1
    region.is_writable, region.cell_shift = True, shift
    region.cell_base = (first_line << LINE_SHIFT) - (region.start >> shift)
    return (region.cell_base + (region.start + region.size >> shift) >> LINE_SHIFT) + 1


class RegionTable:
    """The regions of a launch, by allocation number, and the claims that its blocks make on them.

    A region is `writable` only if the kernel seems to store to it, because loads from the others need no
    records. A wrong guess makes the wide engine give up.
    """

    def __init__(
        self, allocations: AllocationTable, launch: Launch, metadata: WideMetadata, first_line: int
    ) -> None:
        self.count, self.line_count = allocations.next_number, first_line
        self._pages = HostPages((self.count + 1) * (Region.SIZE + KINDS_SIZE))
        self.first = Region(self._pages.address)
        self.writable: dict[int, HostAllocation] = {}
        stores = _stores_by_buffer(launch, metadata)
        for number, allocated in allocations.by_number.items():
            sizes = (
                size for buffer, size in stores if buffer in (None, allocated.item and allocated.item.name)
            )
            self._add(number, allocated, min(sizes, default=None))
        # Not huge pages: the cores would all wait for the same one to be cleared.
        self._claim_pages = HostPages(8 * self.line_count)
        self.claims = I64Array(self._claim_pages.address)

    def _add(self, number: int, allocated: HostAllocation, cell_size: int | None) -> None:
        region, record = self.first.after(number), allocated.record
        if record.is_touched and record.size and not record.starts_initialized:
            library.compiled(note_if_initialized)(record.address)
        region.start, region.data, region.size = record.start, record.data, record.size
        region.runs, region.allocation = record.runs, record
        region.is_initialized = record.starts_initialized or record.allows_uninitialized
        region.initialized_size = record.size if region.is_initialized and not record.runs else 0
        is_sparse = allocated.item is not None and record.size > _MAX_SPAN_PER_BYTE * allocated.item.nbytes
        if (
            cell_size
            and record.size
            and not (record.is_read_only or record.owners or (record.runs and is_sparse))
        ):
            self.line_count = assign_cells(region, cell_size, self.line_count)
            region.update_kinds = I64Array(self.first.after(self.count + 1).address + KINDS_SIZE * number)
            self.writable[number] = allocated
        else:
            region.unrecorded_size = region.initialized_size

    def note_written(self) -> None:
        """Let later launches know which bytes a finished launch has initialized."""
        for region in map(self.first.after, self.writable):
            if not region.is_initialized:
                library.compiled(note_written)(region.address, self.claims.address)


def _stores_by_buffer(launch: Launch, metadata: WideMetadata) -> list[tuple[str | None, int]]:
    """For each kind of store, return the buffer that it writes, or None if that is unknown, and its size."""
    buffers = {
        each.offset: each.target.buffer for each in launch.relocations if isinstance(each.target, Pointer)
    }
    parameters = launch.kernel.parameters
    return [
        (None if index == ANY_PARAMETER else buffers.get(parameters[index].offset + offset), size)
        for index, offset, size in metadata.stores
    ]
