"""The declarations of all named values of one case. They are small and picklable, and contain no data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from specrun.data.buffers import Buffer, CudaArray, Item
from specrun.dtypes import Struct

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.results import Problem
    from specrun.sheets.columns import RowSelection


@dataclass(frozen=True)
class Dataset:
    """The params, structs, `let` formulas, buffers and CUDA arrays of one case.

    `scratch` names the buffers that a template added for its own use. `broken` has the error of each buffer
    or array that could not be declared; such a dataset is used only to find the case's other errors.
    """

    params: Mapping[str, Any] = field(default_factory=dict)
    structs: Mapping[str, Struct] = field(default_factory=dict)
    lets: Mapping[str, Formula] = field(default_factory=dict)
    buffers: Mapping[str, Buffer] = field(default_factory=dict)
    arrays: Mapping[str, CudaArray] = field(default_factory=dict)
    scratch: frozenset[str] = frozenset()
    broken: Mapping[str, Problem] = field(default_factory=dict)
    sheet_rows: RowSelection | None = None

    @cached_property
    def items(self) -> Mapping[str, Item]:
        valid: dict[str, Item] = {**self.buffers, **self.arrays}
        return _WithBroken(valid, self.broken) if self.broken else valid

    def with_buffers(self, buffers: Iterable[Buffer]) -> Dataset:
        """A copy with these buffers added. They replace any buffers of the same names."""
        by_name = {buffer.name: buffer for buffer in buffers}
        scratch = self.scratch | (by_name.keys() - self.buffers.keys())
        return replace(self, buffers={**self.buffers, **by_name}, scratch=scratch)


class _WithBroken(Mapping[str, Item]):
    """A mapping in which looking up a broken item raises its original error, so that it is reported once."""

    def __init__(self, valid: Mapping[str, Item], broken: Mapping[str, Problem]) -> None:
        self._valid, self._broken = valid, broken

    def __getitem__(self, name: str) -> Item:
        if name in self._broken:
            raise self._broken[name]
        return self._valid[name]

    def __contains__(self, name: object) -> bool:
        return name in self._valid or name in self._broken

    def __iter__(self) -> Iterator[str]:
        return iter((*self._valid, *self._broken))

    def __len__(self) -> int:
        return len(self._valid) + len(self._broken)
