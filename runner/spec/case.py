"""One case of a spec, with its overrides applied and its params worked out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from specrun.dtypes import DType, Struct, named_type
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.spec.models.spec import CaseBody

# A string is a word.
ParamValue: TypeAlias = "bool | int | float | complex | str | list[ParamValue]"


@dataclass(frozen=True, eq=False)
class Case:
    """`spec` is the path as given. Cases that differ only in their params share one `body`."""

    id: str
    spec: str
    position: Position
    tags: tuple[str, ...]
    params: Mapping[str, ParamValue]
    structs: Mapping[str, Struct]
    body: CaseBody

    def type_named(self, spelling: str, position: Position | None) -> DType:
        """The type that a word names, itself or through a param."""
        word = self.params.get(spelling)
        return named_type(word if isinstance(word, str) else spelling, self.structs, position)
