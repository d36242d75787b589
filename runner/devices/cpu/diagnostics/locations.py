"""Translate the runtime's numbers into the user's terms: a source line, a thread and an array element."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from specrun.data.buffers import Buffer, Item, Pointer
from specrun.data.layouts import MemoryLayout
from specrun.devices.cpu.host.allocations import AllocationTable, HostAllocation
from specrun.devices.cpu.host.programs import LoadedKernel
from specrun.devices.cpu.runtime.addresses import (
    LOCAL,
    LOCAL_ORIGIN,
    LOCAL_SHIFT,
    NUMBER_SHIFT,
    SHARED_BASE,
    SHARED_SHIFT,
    without_rank,
)
from specrun.devices.cpu.runtime.state import SITE_SHIFT, SIZE, AccessEvent
from specrun.kernels.names import demangle
from specrun.plan.model import Dim3, Launch
from specrun.results import Note, Position

FREED = "memory that has been freed"
_ROLES = {"heap": "memory from `malloc`", "freed": FREED, "parameters": "the parameters"}


@dataclass(frozen=True)
class ThreadId:
    """A thread's `threadIdx` and `blockIdx`, and the text that names it in a finding."""

    thread: Dim3
    block: Dim3
    text: str


@dataclass(frozen=True)
class MemoryLocation:
    """A position `offset` bytes into a buffer, variable or array, which may be out of its bounds.

    `noun` names the object in a finding, and `size` and `unit` are its size and element size in bytes.
    """

    noun: str
    offset: int
    size: int
    unit: int
    name: str | None = None
    item: Item | None = None
    is_shared: bool = False

    @property
    def layout(self) -> MemoryLayout | None:
        return self.item.layout if isinstance(self.item, Buffer) else None

    @property
    def index(self) -> tuple[int, ...]:
        """The element's index. It is a flat index if the location is out of bounds."""
        if layout := self.layout:
            found = layout.index_before(self.offset)
            return found[0] if found and not found[1] else (layout.element_at(self.offset),)
        flat = self.offset // self.unit
        if self.item and len(self.item.shape) > 1 and 0 <= flat < prod(self.item.shape):
            return tuple(map(int, np.unravel_index(flat, self.item.shape)))
        return (flat,)

    @property
    def element(self) -> str:
        if self.name:
            return f"`{self.name}[{', '.join(map(str, self.index))}]`"
        return f"element {self.index[0]} of {self.noun}"


def _coordinates(number: int, sizes: Dim3) -> Dim3:
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])


def _shown(coordinates: Dim3, sizes: Dim3) -> str:
    used = coordinates[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]
    return str(used[0] if len(used) == 1 else used)


def _plain_name(symbol: str) -> str:
    return demangle(symbol.partition("@")[0]).rpartition("::")[2]


@dataclass(frozen=True)
class LaunchContext:
    """What is needed to describe an event of one launch: its geometry, its kernel and the allocations."""

    launch: Launch
    kernel: LoadedKernel
    allocations: AllocationTable

    def thread_id(self, thread: int, block: int) -> ThreadId:
        inner, outer = _coordinates(thread, self.launch.block), _coordinates(block, self.launch.grid)
        text = f"thread {_shown(inner, self.launch.block)} of block {_shown(outer, self.launch.grid)}"
        return ThreadId(inner, outer, text)

    def position(self, site: int, caller: int = 0) -> Position:
        """Return a site's source position. Inside a library function, that is the user's call to it."""
        sites = self.kernel.metadata.sites
        shown = caller if sites[site].in_library and caller else site
        found = self.kernel.module.position_of(sites[shown]) if shown else None
        return found or self.launch.kernel.position or self.launch.position

    def position_of(self, event: AccessEvent) -> Position:
        return self.position(event.access >> SITE_SHIFT, event.caller)

    def callers(self, event: AccessEvent, text: str = "it is called from here") -> tuple[Note, ...]:
        """Return a note for each call in the user's code that led to an event, outwards to the kernel."""
        sites, call = [self.kernel.metadata.sites[event.access >> SITE_SHIFT]], event.calls
        while call:
            sites.append(self.kernel.metadata.sites[call.site])
            call = call.outer
        positions = dict.fromkeys(at for site in sites for at in self.kernel.module.positions_of(site))
        return tuple(Note(text, at) for at in positions if at != self.position_of(event))

    def notes_at(self, place: int, text: str) -> tuple[Note, ...]:
        """Return a note for an instruction, given as in `Warp.barrier_site`, and one for each call to it."""
        caller, site = divmod(place, 1 << 32)
        position, inner = self.position(site, caller), self.kernel.metadata.sites[site]
        calls = [
            self.kernel.module.position_of(inner._replace(file=file, line=line))
            for file, line in inner.callers
        ]
        calls += [self.position(caller)] if caller else []
        outer = (at for at in dict.fromkeys(calls) if at and at != position)
        return (Note(text, position), *(Note("and that is called from here", at) for at in outer))

    def arguments_for(self, buffer: str | None) -> list[str]:
        """Return the names of the kernel's parameters that refer to a buffer or an array."""
        offsets = [
            relocation.offset
            for relocation in self.launch.relocations
            if buffer == (to.buffer if isinstance(to := relocation.target, Pointer) else to.source)
        ]
        return [
            f"`{parameter.name}`" if parameter.name else f"argument {number}"
            for number, parameter in enumerate(self.launch.kernel.parameters, 1)
            if any(0 <= offset - parameter.offset < parameter.size for offset in offsets)
        ]

    def locate(self, event: AccessEvent) -> MemoryLocation | None:
        """Return the location that an event accessed, or None if its address is in no known object."""
        address, unit, metadata = event.device_address, max(event.access & SIZE, 1), self.kernel.metadata
        address = without_rank(address, metadata.rank_shift)
        if address >> NUMBER_SHIFT == LOCAL and event.local >= 0:
            name = metadata.local_names[event.local] or None
            offset = address % (1 << LOCAL_SHIFT) - LOCAL_ORIGIN - event.local_low
            return MemoryLocation(
                f"`{name}`" if name else "a local array", offset, event.local_size, unit, name
            )
        slot = (address - SHARED_BASE >> SHARED_SHIFT) - 1
        if 0 <= slot < len(metadata.shared):
            variable = metadata.shared[slot]
            name, size = (
                _plain_name(variable.name),
                self.launch.shared if variable.size is None else variable.size,
            )
            offset = address - SHARED_BASE - variable.address
            return MemoryLocation(f"the shared array `{name}`", offset, size, unit, name, is_shared=True)
        allocated = self.allocations.at(address)
        return _in_allocation(allocated, address - allocated.address, unit) if allocated else None


def _in_allocation(allocated: HostAllocation, offset: int, unit: int) -> MemoryLocation:
    size = len(allocated.content)
    if item := allocated.item:
        return MemoryLocation(f"`{item.name}`", offset, size, item.type.size, item.name, item)
    if allocated.role == "variable":
        return MemoryLocation(
            f"`{_plain_name(allocated.name)}`", offset, size, unit, _plain_name(allocated.name)
        )
    return MemoryLocation(_ROLES.get(allocated.role, allocated.name), offset, size, unit)
