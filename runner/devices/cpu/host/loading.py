"""Put a plan's buffers, arrays and module variables in the device's memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Item, Pointer, Reference, Relocation, Surface, TensorMap, Texture
from specrun.data.contents import Contents
from specrun.data.layouts import MemoryLayout
from specrun.data.poison import poison
from specrun.devices.cpu.host.allocations import AllocationTable, HostAllocation
from specrun.devices.cpu.host.programs import LoadedModule
from specrun.devices.cpu.runtime.addresses import start_of
from specrun.devices.cpu.runtime.check import tensor_maps
from specrun.plan.model import Plan
from specrun.values import bytes_of


class PlanMemory:
    """A plan's buffers, arrays and module variables, loaded into device memory.

    `first_variables` maps a module's key to the allocation number of its first variable.
    """

    def __init__(self, allocations: AllocationTable, plan: Plan, contents: Contents) -> None:
        self.allocations, self._plan, self._contents = allocations, plan, contents
        self.items: dict[str, HostAllocation] = {}
        self.first_variables: dict[str, int] = {}
        self._variables: dict[tuple[str, str], HostAllocation] = {}
        self._handles: dict[Reference, int] = {}
        self._relocated: dict[str, list[tuple[int, bytes, bytes]]] = {}

    def load(self, modules: Mapping[str, LoadedModule], second_poison: bool) -> None:
        for key, module in modules.items():
            self._add_variables(key, module)
        for name, item in self._plan.dataset.items.items():
            self.items[name] = self._add_item(item, second_poison)
        for name, buffer in self._plan.dataset.buffers.items():
            if buffer.relocations:
                self._relocated[name] = self.relocate(self.items[name].content, buffer.relocations)

    def _add_variables(self, key: str, module: LoadedModule) -> None:
        first = self.first_variables[key] = self.allocations.next_number
        for variable in module.variables:
            allocated = self.allocations.add("variable", variable.symbol, variable.size)
            initial = bytearray.fromhex(variable.initial)
            for patch in variable.patches:
                address = (start_of(first + patch.variable) + patch.addend).to_bytes(16, "little")
                initial[patch.offset : patch.offset + patch.size] = address[patch.first :][: patch.size]
            allocated.content[: len(initial)] = np.frombuffer(initial, np.uint8)
            allocated.record.allows_races = "race" in self._plan.allow
            if variable.is_constant:
                allocated.make_constant()
            self._variables[key, variable.symbol] = allocated

    def _add_item(self, item: Item, second_poison: bool) -> HostAllocation:
        is_read_only = isinstance(item, Buffer) and item.read_only
        layout = item.layout if isinstance(item, Buffer) else None
        if binding := self._plan.bindings.get(item.name):
            allocated = self._variables[binding.module.key, binding.variable.symbol]
        elif layout:
            allocated = self._add_with_layout(item.name, layout)
        else:
            allocated = self.allocations.add("item", item.name, item.nbytes, sparse_shadow=is_read_only)
        allocated.item, record, allowed = item, allocated.record, self._plan.allow | item.allow
        record.allows_races, record.allows_uninitialized = "race" in allowed, "uninitialized" in allowed
        content = np.empty(item.nbytes, np.uint8) if layout else allocated.content[: item.nbytes]
        if item.initial:
            content[:] = bytes_of(self._contents.initial(item.name).array)
        else:
            _repeat(content, poison(item.type, second_poison))
            record.starts_initialized, record.unchecked_size = (
                binding is not None and len(content) < len(allocated.content),
                0,
            )
        if layout:
            layout.write(allocated.content, content)
        if is_read_only:
            allocated.make_read_only()
        if isinstance(item, Buffer) and item.owner:
            allocated.set_owner(item.owner, item.type.size)
        return allocated

    def _add_with_layout(self, name: str, layout: MemoryLayout) -> HostAllocation:
        has_gaps = bool(layout.runs.start or layout.runs.axes)
        allocated = self.allocations.add(
            "item", name, layout.span, sparse_shadow=has_gaps, sparse_data=has_gaps
        )
        if has_gaps:
            allocated.set_gaps(layout.runs)
        return allocated

    def relocate(
        self, content: NDArray[np.uint8], relocations: Iterable[Relocation]
    ) -> list[tuple[int, bytes, bytes]]:
        """Write device addresses and tensor maps into `content`.

        Return each one's offset, with the old and the new bytes there.
        """
        changes = []
        for relocation in relocations:
            value = self._value(relocation.target)
            field = content[relocation.offset :][: len(value)]
            changes.append((relocation.offset, field.tobytes(), value))
            field[:] = np.frombuffer(value, np.uint8)
        return changes

    def _value(self, reference: Reference) -> bytes:
        if isinstance(reference, TensorMap):
            return tensor_maps.encode(reference, self.items[reference.source].address)
        return self._address(reference).to_bytes(8, "little")

    def _address(self, reference: Pointer | Texture | Surface) -> int:
        if isinstance(reference, Pointer):
            return self.items[reference.buffer].address + reference.offset
        if reference not in self._handles:
            from specrun.devices.cpu.isa.images.descriptors import describe

            source = self.items[reference.source]
            descriptor = describe(reference, self._plan.dataset.items[reference.source], source.address)
            allocated = self.allocations.add("internal", "a texture or surface object", len(descriptor))
            allocated.content[:] = np.frombuffer(descriptor, np.uint8)
            allocated.make_constant()
            self._handles[reference] = allocated.address
        return self._handles[reference]

    def read(self, name: str) -> NDArray[np.uint8]:
        """Return an item's bytes, with the device addresses that `relocate` wrote changed back."""
        item = self._plan.dataset.items[name]
        if isinstance(item, Buffer) and item.layout:
            return item.layout.read(self.items[name].content)
        content = self.items[name].content[: item.nbytes]
        if name in self._relocated:
            content = content.copy()
            for offset, initial, address in self._relocated[name]:
                if content[offset : offset + len(address)].tobytes() == address:
                    content[offset : offset + len(address)] = np.frombuffer(initial, np.uint8)
        return content


def _repeat(content: NDArray[np.uint8], element: bytes) -> None:
    unit = f"u{len(element)}" if len(element) in (1, 2, 4, 8) else f"V{len(element)}"
    content.view(unit)[:] = np.frombuffer(element, unit)[0]
