"""All the named values of one case: small, picklable, and with no data made yet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from specrun.data.items import Array, Buffer, Item
from specrun.dtypes import Struct

if TYPE_CHECKING:
    from specrun.formula.syntax import Formula


@dataclass(frozen=True)
class Dataset:
    """`scratch` names the buffers that were added for a template's own use."""

    params: Mapping[str, Any] = field(default_factory=dict)
    structs: Mapping[str, Struct] = field(default_factory=dict)
    lets: Mapping[str, Formula] = field(default_factory=dict)
    buffers: Mapping[str, Buffer] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    scratch: frozenset[str] = frozenset()

    @cached_property
    def items(self) -> Mapping[str, Item]:
        return {**self.buffers, **self.arrays}

    def with_buffers(self, buffers: Iterable[Buffer]) -> Dataset:
        """The same, with these buffers added, or in place of those of their names."""
        by_name = {buffer.name: buffer for buffer in buffers}
        scratch = self.scratch | (by_name.keys() - self.buffers.keys())
        return replace(self, buffers={**self.buffers, **by_name}, scratch=scratch)
