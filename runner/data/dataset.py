"""All the named values of one case: small, picklable, and with no data made yet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from specrun.data.buffers import Buffer, CudaArray, Item
from specrun.dtypes import Struct

if TYPE_CHECKING:
    from specrun.formula.syntax import Formula
    from specrun.results import Problem


@dataclass(frozen=True)
class Dataset:
    """`scratch` names the buffers that were added for a template's own use.

    One that has `broken` items, which could not be declared, serves only to find a case's other mistakes.
    """

    params: Mapping[str, Any] = field(default_factory=dict)
    structs: Mapping[str, Struct] = field(default_factory=dict)
    lets: Mapping[str, Formula] = field(default_factory=dict)
    buffers: Mapping[str, Buffer] = field(default_factory=dict)
    arrays: Mapping[str, CudaArray] = field(default_factory=dict)
    scratch: frozenset[str] = frozenset()
    broken: Mapping[str, Problem] = field(default_factory=dict)

    @cached_property
    def items(self) -> Mapping[str, Item]:
        sound: dict[str, Item] = {**self.buffers, **self.arrays}
        return _WithBroken(sound, self.broken) if self.broken else sound

    def with_buffers(self, buffers: Iterable[Buffer]) -> Dataset:
        """The same, with these buffers added, or in place of those of their names."""
        by_name = {buffer.name: buffer for buffer in buffers}
        scratch = self.scratch | (by_name.keys() - self.buffers.keys())
        return replace(self, buffers={**self.buffers, **by_name}, scratch=scratch)


class _WithBroken(Mapping[str, Item]):
    """Whatever needs a broken item fails with that item's own mistake, which is then reported once."""

    def __init__(self, sound: Mapping[str, Item], broken: Mapping[str, Problem]) -> None:
        self._sound, self._broken = sound, broken

    def __getitem__(self, name: str) -> Item:
        if name in self._broken:
            raise self._broken[name]
        return self._sound[name]

    def __contains__(self, name: object) -> bool:
        return name in self._sound or name in self._broken

    def __iter__(self) -> Iterator[str]:
        return iter((*self._sound, *self._broken))

    def __len__(self) -> int:
        return len(self._sound) + len(self._broken)
