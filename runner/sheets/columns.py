"""Reads the numbers in some columns of a table."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

from specrun.file_versions import FileVersion, UnreadableFile
from specrun.sheets import cells
from specrun.sheets.addresses import column_letters
from specrun.sheets.cells import Number
from specrun.sheets.grids import Row, text_of
from specrun.sheets.numbers import CellFormat, ColumnReader
from specrun.sheets.tables import Table, find_table, normalized_name

_MOST_ROWS_NAMED = 8


@dataclass(frozen=True)
class RowSelection:
    """The rows of data that one case uses. It applies to every column that has `total` rows."""

    total: int
    indices: tuple[int, ...]


@dataclass(frozen=True)
class ColumnRequest:
    """The columns to read, or with no `names` the whole table.

    Blank cells at the end are ignored if exactly `size` numbers remain. `label` is a column that names rows.
    """

    sheet: str | None = None
    names: tuple[str, ...] = ()
    label: str | None = None
    size: int | None = None
    cell_format: CellFormat = CellFormat()  # noqa: RUF009 (frozen)
    selection: RowSelection | None = None


@dataclass(frozen=True)
class SheetColumns:
    """The numbers of some columns of a table, row by row. `is_selected` if a `RowSelection` applied."""

    table: Table
    indices: tuple[int, ...]
    rows: list[Row]
    numbers: list[Number]
    labels: tuple[str, ...] = ()
    is_selected: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.table.header[index] or column_letters(index) for index in self.indices)

    @cached_property
    def decimals(self) -> int | None:
        return cells.decimal_places(self.numbers)

    def cell(self, flat_index: int) -> str:
        row, column = divmod(flat_index, len(self.indices))
        return ColumnReader(self.table, self.indices[column], CellFormat()).cell_name(self.rows[row])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Says which rows of the table were not read as data."""
        parts = []
        for kind in dict.fromkeys(each.kind for each in self.table.left_out):
            numbers = [str(each.row.number) for each in self.table.left_out if each.kind == kind]
            shown = ", ".join(numbers[:_MOST_ROWS_NAMED] + ["..."] * (len(numbers) > _MOST_ROWS_NAMED))
            parts.append(f"{'rows' if numbers[1:] else 'row'} {shown} ({kind})")
        return (f"left out of {self.table.place}: {'; '.join(parts)}",) if parts else ()

    @cached_property
    def row_names(self) -> dict[str, tuple[str, ...]]:
        """The cells of the table's first column, by its name, if they are not among the columns read."""
        first = next((index for index, name in enumerate(self.table.header) if name), None)
        if first is None or first in self.indices:
            return {}
        return {
            normalized_name(self.table.header[first]): tuple(text_of(row.cell(first)) for row in self.rows)
        }


@lru_cache(maxsize=64)
def read_columns(version: FileVersion, request: ColumnRequest) -> SheetColumns:
    table = find_table(version, request.sheet, request.names)
    indices = tuple(map(table.index_of, request.names)) or _every_column(table)
    rows = _without_blank_end(table.rows, indices, request.size)
    if not rows:
        raise UnreadableFile(f"{table.place} has no rows under its header", "Add a row of numbers.")
    selection = request.selection if request.selection and request.selection.total == len(rows) else None
    rows = [rows[index] for index in selection.indices] if selection else rows
    readers = [ColumnReader(table, index, request.cell_format) for index in indices]
    label = None if request.label is None else table.index_of(request.label, "label")
    return SheetColumns(
        table,
        indices,
        rows,
        [reader.number(row) for row in rows for reader in readers],
        () if label is None else tuple(text_of(row.cell(label)) for row in rows),
        selection is not None,
    )


def _every_column(table: Table) -> tuple[int, ...]:
    indices = tuple(index for index, name in enumerate(table.header) if name)
    is_bare = len(table.rows) + len(table.left_out) == len(table.grid.rows)
    if len(indices) > 1 and not is_bare:
        raise UnreadableFile(
            f"{table.place} has several columns: {', '.join(f'`{name}`' for name in table.names[:20])}",
            f"Choose one, as in `column: {table.names[0]}`, or give a list of them.",
        )
    return indices


def _without_blank_end(rows: list[Row], indices: tuple[int, ...], size: int | None) -> list[Row]:
    if not size or size % len(indices):
        return rows
    count = size // len(indices)
    is_blank = all(rows[at].cell(index) == "" for at in range(count, len(rows)) for index in indices)
    return rows[:count] if is_blank else rows
