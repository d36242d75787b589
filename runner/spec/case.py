"""One case of a spec, with its overrides applied and its params evaluated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from specrun.dtypes import DType, Struct, named_type
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.sheets.columns import RowSelection
    from specrun.spec.models.spec import CaseBody
    from specrun.spec.params import Term

# A string is a plain word, such as a type name, and not a formula.
ParamValue: TypeAlias = "bool | int | float | complex | str | list[ParamValue]"


@dataclass(frozen=True, eq=False)
class Case:
    """One test case. `spec` is the path as the user gave it.

    Cases that differ only in params share a `body`. `sheet_rows` is set if a param comes from a column with
    several values, so that the case uses only some of the rows. `terms` are the params before they are
    evaluated.
    """

    id: str
    spec: str
    position: Position
    tags: tuple[str, ...]
    params: Mapping[str, ParamValue]
    structs: Mapping[str, Struct]
    body: CaseBody
    sheet_rows: RowSelection | None = None
    terms: Mapping[str, Term] = field(default_factory=dict)

    def type_named(self, spelling: str, position: Position | None) -> DType:
        """Look up a type by its name, or by the name of a param whose value is a type name."""
        word = self.params.get(spelling)
        return named_type(word if isinstance(word, str) else spelling, self.structs, position)
