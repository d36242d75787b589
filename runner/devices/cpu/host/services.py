"""What the driver does for a kernel on a GPU: `printf`, `malloc` and `free`."""

from __future__ import annotations

import ctypes
from functools import partial

from specrun.devices.cpu.host.allocations import AllocationTable
from specrun.devices.cpu.host.printf import PrintfFormatter
from specrun.devices.cpu.runtime.addresses import (
    LOCAL,
    LOCAL_ORIGIN,
    LOCAL_SHIFT,
    MAX_ALLOCATIONS,
    NUMBER_SHIFT,
    SHARED_BASE,
    SHARED_SHIFT,
    WINDOW_SIZE,
    without_rank,
)
from specrun.devices.cpu.runtime.state import Thread
from specrun.dtypes import round_up

# CUDA's default heap size. When it is used up, `malloc` returns a null pointer.
HEAP_SIZE = 8 << 20
_MAX_PRINTED = 64 << 20
_LONGEST_TEXT = 1 << 16


class BadPointer(Exception):
    """A kernel passed an invalid pointer to `printf` or `free`. The message is the finding's title."""


class DriverServices:
    """The device heap and the `printf` output of one session."""

    def __init__(self, allocations: AllocationTable, allows_races: bool) -> None:
        self._allocations, self._may_race = allocations, allows_races
        self._heap_used = self._printed_size = 0
        self.printed: list[str] = []

    def _extent(self, thread: Thread, address: int) -> tuple[int, int]:
        """Translate a device address.

        Return the host address, and the number of bytes from there to its object's end.
        """
        slot = (address % WINDOW_SIZE >> LOCAL_SHIFT) - 1
        if address >> NUMBER_SHIFT == LOCAL and 0 <= slot < thread.local_count:
            local, offset = thread.locals.after(slot), address % (1 << LOCAL_SHIFT) - LOCAL_ORIGIN
            return local.data + offset, local.high - offset if offset >= local.low else 0
        slot = (without_rank(address, thread.launch.rank_shift) - SHARED_BASE >> SHARED_SHIFT) - 1
        if 0 <= slot < thread.launch.shared_count:
            record = thread.block.shared_arrays.after(slot)
        elif allocated := self._allocations.at(address):
            record = allocated.record
        else:
            return 0, 0
        offset = address - record.start
        return record.data + offset, record.size - offset if offset >= 0 else 0

    def _read(self, thread: Thread, address: int, size: int) -> bytes:
        host, left = self._extent(thread, address)
        if left < size:
            raise BadPointer("the format of a `printf` asks for more arguments than it is given")
        return ctypes.string_at(host, size)

    def read_text(self, thread: Thread, address: int) -> str:
        """Read a C string as Latin-1, so that `printf` widths count bytes."""
        host, left = self._extent(thread, address)
        if left <= 0:
            raise BadPointer("a string to print is outside every buffer and array")
        return ctypes.string_at(host, min(left, _LONGEST_TEXT)).partition(b"\0")[0].decode("latin-1")

    def printf(self, thread: Thread, pattern: int, arguments: int) -> int:
        if not pattern:
            return -1
        printer = PrintfFormatter(partial(self._read, thread), partial(self.read_text, thread), arguments)
        text = printer.format(self.read_text(thread, pattern))
        self._printed_size += len(text)
        if self._printed_size <= _MAX_PRINTED:
            self.printed.append(text.encode("latin-1").decode("utf-8", "replace"))
        return printer.count

    def malloc(self, size: int) -> int:
        taken = round_up(size, 16)
        if not 0 < taken <= HEAP_SIZE - self._heap_used or self._allocations.next_number >= MAX_ALLOCATIONS:
            return 0
        self._heap_used += taken
        allocated = self._allocations.add("heap", "", size)
        allocated.content[:] = 0xFF
        allocated.record.starts_initialized, allocated.record.allows_races = False, self._may_race
        return allocated.address

    def free(self, address: int) -> None:
        allocated = self._allocations.at(address)
        if allocated and allocated.role == "heap" and allocated.address == address:
            self._heap_used -= round_up(len(allocated.content), 16)
            allocated.free()
        elif allocated and allocated.role == "freed":
            raise BadPointer("memory is freed twice")
        elif address:
            raise BadPointer("`free` is given a pointer that did not come from `malloc`")
