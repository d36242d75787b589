"""A session's device allocations: their bytes, their shadow memory and their names in findings."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Item
from specrun.data.layouts import Runs
from specrun.devices.cpu.codegen.native import HostPages, I64Array, U8Array, U32Array
from specrun.devices.cpu.runtime.addresses import FIRST_FREE, MAX_ALLOCATIONS, NUMBER_SHIFT, start_of
from specrun.devices.cpu.runtime.state import LONG_AGO, Allocation
from specrun.dtypes import SCALARS, is_packed

Role = Literal["item", "variable", "heap", "freed", "parameters", "internal"]
_OWNER_SCOPES = {"thread": 0, "warp": 1, "block": 2}


def _cell_array_size(size: int) -> int:
    """The size of one shadow array.

    It has a cell for each byte, and padding that staggers the arrays in the cache.
    """
    return 4 * size + 320


def shadow_size(size: int) -> int:
    return 4 * _cell_array_size(size) + size


def assign_shadow(allocation: Allocation, address: int, size: int) -> None:
    """Lay out an allocation's shadow arrays at `address`, with four-byte cells to begin with."""
    each = _cell_array_size(size)
    allocation.size, allocation.cell_shift = size, 2
    allocation.writes, allocation.reads = U32Array(address), U32Array(address + each)
    allocation.narrow_writes, allocation.narrow_reads = allocation.writes, allocation.reads
    allocation.second_writes, allocation.second_reads = (
        U32Array(address + 2 * each),
        U32Array(address + 3 * each),
    )
    allocation.atomics = U8Array(address + 4 * each)


def _words(words: U32Array, count: int) -> NDArray[np.uint32]:
    return np.frombuffer(memoryview((ctypes.c_uint32 * count).from_address(words.address)), np.uint32)


def age_shadow(allocation: Allocation) -> None:
    """Reset an allocation's stamps when logical time overflows, keeping only which cells were accessed."""
    if allocation.is_touched and allocation.size:
        count = (allocation.size >> allocation.cell_shift) + 1
        for cells in (_words(allocation.writes, count), _words(allocation.reads, count)):
            cells[cells != 0] = LONG_AGO
        if allocation.owners:
            _words(allocation.owners, allocation.size // allocation.element_size)[:] = 0


@dataclass
class HostAllocation:
    """Python's view of one device allocation.

    It owns the host memory, and `record` is the runtime's view. `item` is the plan's buffer or array, if
    there is one. Otherwise `name` is a symbol or a description.
    """

    role: Role
    name: str
    record: Allocation
    content: NDArray[np.uint8]
    pages: list[HostPages]
    item: Item | None = None

    @property
    def address(self) -> int:
        return self.record.start

    def make_read_only(self) -> None:
        """Report any store that changes the bytes.

        If they are all initialized, loads skip the shadow memory.
        """
        self.record.is_read_only, self.record.allows_fast_path = True, False
        self.record.unchecked_size = (
            len(self.content) & ~15 if self.record.starts_initialized and not self.record.runs else 0
        )

    def make_constant(self) -> None:
        self.record.is_constant = True
        self.make_read_only()

    def set_owner(self, owner: str, element_size: int) -> None:
        self.pages.append(HostPages(4 * (len(self.content) // element_size + 1), dense=not self.record.runs))
        record = self.record
        record.owners, record.owner_scope = U32Array(self.pages[-1].address), _OWNER_SCOPES[owner]
        record.element_size, record.allows_fast_path = element_size, False

    def set_gaps(self, runs: Runs) -> None:
        """Make all but these runs of bytes out of bounds. The fast paths would not notice the gaps."""
        numbers = (runs.start, runs.length, len(runs.axes), *chain.from_iterable(runs.axes))
        self.pages.append(HostPages(8 * len(numbers)))
        np.frombuffer(self.pages[-1].map, np.int64, len(numbers))[:] = numbers
        record = self.record
        record.runs, record.allows_fast_path = I64Array(self.pages[-1].address), False
        # Splitting the cells later would write to the shadow memory of the gaps too.
        record.cell_shift = 0

    def age(self) -> None:
        """Apply `age_shadow`, without touching the shadow memory of gaps."""
        if not (self.record.runs and isinstance(self.item, Buffer) and self.item.layout):
            age_shadow(self.record)
            return
        record, layout = self.record, self.item.layout
        for words in (record.writes, record.reads):
            cells = layout.elements_in(_words(words, record.size))
            cells[cells != 0] = LONG_AGO
        if record.owners:
            owners = _words(record.owners, record.size // record.element_size)
            replace(layout, type=layout.type if is_packed(layout.type) else SCALARS["u8"]).elements_in(
                owners
            )[...] = 0

    def free(self) -> None:
        self.record.size = self.record.fast_size = 0
        self.role, self.content, self.pages = "freed", np.empty(0, np.uint8), []


class AllocationTable:
    """A session's allocations, indexed by the number in the high bits of a device address."""

    def __init__(self) -> None:
        self._table = HostPages(MAX_ALLOCATIONS * Allocation.SIZE)
        self.first = Allocation(self._table.address)
        self.by_number: dict[int, HostAllocation] = {}
        self.next_number = FIRST_FREE

    def add(
        self,
        role: Role,
        name: str,
        size: int,
        number: int = 0,
        *,
        sparse_shadow: bool = False,
        sparse_data: bool = False,
    ) -> HostAllocation:
        """Allocate zeroed bytes that count as initialized.

        Pass `sparse_shadow` if few accesses will be recorded, and `sparse_data` if few bytes will be used.
        """
        number = number or self.next_number
        self.next_number = max(self.next_number, number + 1)
        data, cells = (
            HostPages(size, dense=not sparse_data),
            HostPages(shadow_size(size), dense=not sparse_shadow),
        )
        record = self.first.after(number)
        ctypes.memset(record.address, 0, Allocation.SIZE)
        record.start, record.data, record.starts_initialized, record.allows_fast_path = (
            start_of(number),
            data.address,
            1,
            1,
        )
        assign_shadow(record, cells.address, size)
        self.by_number[number] = HostAllocation(
            role, name, record, np.frombuffer(data.map, np.uint8, size), [data, cells]
        )
        return self.by_number[number]

    def at(self, address: int) -> HostAllocation | None:
        return self.by_number.get(address >> NUMBER_SHIFT)

    def clear(self) -> None:
        ctypes.memset(self.first.address, 0, self.next_number * Allocation.SIZE)
        self.by_number, self.next_number = {}, FIRST_FREE
