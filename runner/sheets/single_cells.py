"""Finds one cell of a sheet: by the label beside it, as in `Rate | 0.2`, or by its address."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from specrun.file_versions import FileVersion, UnreadableFile
from specrun.results import suggest
from specrun.sheets.addresses import column_index, column_letters
from specrun.sheets.cells import is_number
from specrun.sheets.columns import SheetColumns
from specrun.sheets.grids import Grid, Row, grids_of
from specrun.sheets.numbers import CellFormat, ColumnReader
from specrun.sheets.tables import Table, find_table, grids_named, normalized_name

_ADDRESS = re.compile(r"\$?([A-Z]{1,3})\$?([1-9]\d{0,6})")


@dataclass(frozen=True)
class LabelledCell:
    """The cell at `index` in a row, and the text to its left."""

    label: str
    grid: Grid
    row: Row
    index: int

    @property
    def address(self) -> str:
        sheet = f" of sheet `{self.grid.sheet}`" if self.grid.sheet else ""
        return f"{column_letters(self.index)}{self.row.number}{sheet}"


def labelled_cells(grid: Grid, rows: list[Row]) -> list[LabelledCell]:
    """Each text in these rows, with the next filled cell to its right, or else the blank one beside it."""
    found = []
    for row in rows:
        filled = [index for index, cell in enumerate(row.cells) if cell != ""]
        for index, following in zip(filled, [*filled[1:], filled[-1] + 1], strict=True):
            if isinstance(label := row.cells[index], str) and not is_number(label):
                found.append(LabelledCell(label.rstrip(":= "), grid, row, following))
    return found


@lru_cache(maxsize=64)
def read_cell(version: FileVersion, sheet: str | None, name: str, cell_format: CellFormat) -> SheetColumns:
    """The number in one cell, as a column with one row."""
    file = version.path.name
    grids = grids_named(grids_of(version), sheet, file)
    if grids[0].delimiter:
        grids = [find_table(version, None).grid]
    cells = [cell for grid in grids for cell in labelled_cells(grid, grid.rows)]
    found = [cell for cell in cells if normalized_name(cell.label) == normalized_name(name.rstrip(":= "))]
    found = [cell for cell in found if is_number(cell.row.cell(cell.index))] or found
    if not found and (address := _ADDRESS.fullmatch(name)):
        found = [_at(grid, address) for grid in grids if grid.rows]
    if not found:
        labels = (cell.label for cell in cells if is_number(cell.row.cell(cell.index)))
        raise UnreadableFile(
            f"`{file}` has no cell that says `{name}`", suggest(name, labels, "labels"), key="cell"
        )
    if len(found) > 1:
        title = f"`{name}` could mean cell {' or '.join(cell.address for cell in found[:5])} in `{file}`"
        raise UnreadableFile(title, "Give the cell's address, as in `cell: B1`, and its `sheet`.", key="cell")
    (cell,) = found
    width = max(cell.index + 1, *(len(row.cells) for row in cell.grid.rows))
    table = Table(file, cell.grid, ("",) * width, cell.grid.rows)
    number = ColumnReader(table, cell.index, cell_format).number(cell.row)
    return SheetColumns(table, (cell.index,), [cell.row], [number])


def _at(grid: Grid, address: re.Match[str]) -> LabelledCell:
    number = int(address[2])
    row = next((row for row in grid.rows if row.number == number), Row(number, 0, []))
    return LabelledCell("", grid, row, column_index(address[1]))
