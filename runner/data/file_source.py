"""A spec's `file` source, with its settings evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from specrun.results import Position
from specrun.sheets.columns import RowSelection
from specrun.sheets.numbers import CellFormat


@dataclass(frozen=True)
class FileSource:
    """A spec's `file` source with its settings. `places` has the position of each key in the spec."""

    path: Path
    key: str | None = None
    columns: tuple[str, ...] = ()
    sheet: str | None = None
    label: str | None = None
    scale: float = 1
    cell: str | None = None
    cell_format: CellFormat = CellFormat()  # noqa: RUF009 (frozen)
    selection: RowSelection | None = None
    channels: int | None = None
    places: Mapping[str, Position] = field(default_factory=dict)
