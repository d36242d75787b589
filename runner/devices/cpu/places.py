"""Say in the user's words where something happened: which line, which thread, and which element of what."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from specrun.data.buffers import Item
from specrun.devices.cpu.addresses import (
    LOCAL,
    LOCAL_ORIGIN,
    LOCAL_SHIFT,
    NUMBER_SHIFT,
    SHARED_BASE,
    SHARED_SHIFT,
)
from specrun.devices.cpu.allocations import Allocations, Region
from specrun.devices.cpu.programs import LoadedKernel
from specrun.devices.cpu.runtime.state import SITE_SHIFT, SIZE, Event
from specrun.kernels.names import demangle
from specrun.plan.model import Dim3, Launch
from specrun.results import Position

FREED = "memory that has been freed"
_ROLES = {"heap": "memory from `malloc`", "freed": FREED, "parameters": "the parameters"}


@dataclass(frozen=True)
class Who:
    thread: Dim3
    block: Dim3
    text: str


@dataclass(frozen=True)
class Spot:
    """A place in an object, `offset` bytes from its start. `unit` is the size of the object's elements."""

    noun: str
    offset: int
    size: int
    unit: int
    name: str | None = None
    item: Item | None = None
    is_shared: bool = False

    @property
    def index(self) -> tuple[int, ...]:
        """Flat, if it is outside the object."""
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
class Scene:
    """One launch, as far as a finding needs it."""

    launch: Launch
    kernel: LoadedKernel
    allocations: Allocations

    def who(self, thread: int, block: int) -> Who:
        inner, outer = _coordinates(thread, self.launch.block), _coordinates(block, self.launch.grid)
        text = f"thread {_shown(inner, self.launch.block)} of block {_shown(outer, self.launch.grid)}"
        return Who(inner, outer, text)

    def position(self, site: int, caller: int = 0) -> Position:
        """An instruction inside a library's function shows as the user's call of it."""
        sites = self.kernel.facts.sites
        shown = caller if sites[site].in_library and caller else site
        found = self.kernel.module.place(sites[shown]) if shown else None
        return found or self.launch.kernel.position or self.launch.position

    def position_of(self, event: Event) -> Position:
        return self.position(event.access >> SITE_SHIFT, event.caller)

    def spot(self, event: Event) -> Spot | None:
        """None for an address that points into nothing."""
        address, unit, facts = event.place, max(event.access & SIZE, 1), self.kernel.facts
        if address >> NUMBER_SHIFT == LOCAL and event.local >= 0:
            name = facts.local_names[event.local] or None
            offset = address % (1 << LOCAL_SHIFT) - LOCAL_ORIGIN - event.local_low
            return Spot(f"`{name}`" if name else "a local array", offset, event.local_size, unit, name)
        slot = (address - SHARED_BASE >> SHARED_SHIFT) - 1
        if 0 <= slot < len(facts.shared):
            variable = facts.shared[slot]
            name, size = (
                _plain_name(variable.name),
                self.launch.shared if variable.size is None else variable.size,
            )
            offset = address - SHARED_BASE - variable.address
            return Spot(f"the shared array `{name}`", offset, size, unit, name, is_shared=True)
        region = self.allocations.at(address)
        return _in_region(region, address - region.address, unit) if region else None


def _in_region(region: Region, offset: int, unit: int) -> Spot:
    size = len(region.content)
    if item := region.item:
        return Spot(f"`{item.name}`", offset, size, item.type.size, item.name, item)
    if region.role == "variable":
        return Spot(f"`{_plain_name(region.name)}`", offset, size, unit, _plain_name(region.name))
    return Spot(_ROLES.get(region.role, region.name), offset, size, unit)
