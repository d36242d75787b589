"""Finds the table in a file: which sheet or delimiter it uses, and which row is its header."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from specrun.file_versions import FileVersion, UnreadableFile
from specrun.results import suggest
from specrun.sheets.addresses import column_letters
from specrun.sheets.cells import is_number, proven_marks
from specrun.sheets.grids import Grid, Row, grids_of, text_of
from specrun.sheets.other_rows import LeftOutRow, is_units_row, separate_rows

# How far down a header is looked for, in rows that are not empty.
_HEADER_ROWS = 200


@dataclass(frozen=True, eq=False)
class Table:
    """A header and the rows of data below it. A table with no header gets the column letters as names.

    `left_out` has the rows below the header that are not data, such as totals.
    """

    file: str
    grid: Grid
    header: tuple[str, ...]
    rows: list[Row]
    left_out: tuple[LeftOutRow, ...] = ()

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the cells are certain to use."""
        return proven_marks(cell for row in self.rows for cell in row.cells)

    @property
    def names(self) -> list[str]:
        return [name for name in self.header if name]

    @property
    def place(self) -> str:
        return f"sheet `{self.grid.sheet}` of `{self.file}`" if self.grid.sheet else f"`{self.file}`"

    def index_of(self, name: str, key: str = "column") -> int:
        alike = [
            index
            for index, found in enumerate(self.header)
            if normalized_name(found) == normalized_name(name)
        ]
        exact = [index for index in alike if self.header[index] == name]
        if len(exact) == 1 or len(alike) == 1:
            return (exact or alike)[0]
        if not alike:
            raise UnreadableFile(
                f"{self.place} has no column `{name}`", suggest(name, self.names, "columns"), key=key
            )
        letters = " and ".join(column_letters(index) for index in alike)
        raise UnreadableFile(
            f"columns {letters} of {self.place} are each called `{name}`", "Give each its own name."
        )


@lru_cache(maxsize=4096)
def normalized_name(name: str) -> str:
    """Normalize a name for matching: ignore case, repeated spaces and invisible characters."""
    visible = (char for char in unicodedata.normalize("NFKC", name) if unicodedata.category(char) != "Cf")
    return " ".join("".join(visible).casefold().split())


@lru_cache(maxsize=64)
def find_table(version: FileVersion, sheet: str | None, requested: tuple[str, ...] = ()) -> Table:
    """The table that has the requested columns, or else the most likely table."""
    file = version.path.name
    grids = grids_named(grids_of(version), sheet, file)
    tables = [table for grid in grids if requested and (table := _table_with(requested, grid, file))]
    tables = tables or [_likeliest_table(grid, file) for grid in grids if grid.rows]
    if not tables:
        flaws = (grid.flaw for grid in grids if grid.flaw)
        raise next(
            flaws, UnreadableFile(f"`{file}` is empty", "Give it a row of names, and rows of numbers.")
        )
    table = _only_sheet(tables, requested) if tables[0].grid.sheet else max(tables, key=_delimiter_score)
    return _with_only_data(table)


def tables_in(version: FileVersion, sheet: str | None) -> list[Table]:
    """The table of a text file, or that of each sheet of a workbook that has numbers."""
    grids = grids_named(grids_of(version), sheet, version.path.name)
    names = [grid.sheet for grid in grids if grid.sheet and _has_numbers(grid.rows)]
    return [find_table(version, name) for name in names] or [find_table(version, sheet)]


def _with_only_data(table: Table) -> Table:
    if table.grid.flaw:
        raise table.grid.flaw
    rows, left_out = separate_rows(table.rows)
    table = replace(table, rows=rows, left_out=left_out)
    if table.grid.delimiter:
        _check_widths(table)
    return table


def grids_named(grids: list[Grid], sheet: str | None, file: str) -> list[Grid]:
    if sheet is None:
        return grids
    names = [grid.sheet for grid in grids if grid.sheet]
    if found := [grid for grid in grids if normalized_name(grid.sheet or "") == normalized_name(sheet)]:
        return found
    raise UnreadableFile(f"`{file}` has no sheet `{sheet}`", suggest(sheet, names, "sheets"), key="sheet")


def _only_sheet(tables: list[Table], requested: tuple[str, ...]) -> Table:
    fitting = [
        table
        for table in tables
        if set(map(normalized_name, requested)) <= set(map(normalized_name, table.header))
    ]
    fitting = [table for table in fitting if _has_numbers(table.rows)] or fitting
    if len(fitting) > 1:
        names = [f"`{table.grid.sheet}`" for table in fitting]
        raise UnreadableFile(
            f"the sheets {' and '.join(names)} of `{fitting[0].file}` could each be meant",
            f"Choose one, as in `sheet: {fitting[0].grid.sheet}`.",
        )
    return fitting[0] if fitting else max(tables, key=_delimiter_score)


def _table_with(requested: tuple[str, ...], grid: Grid, file: str) -> Table | None:
    names = set(map(normalized_name, requested))
    top = grid.rows[:_HEADER_ROWS]
    found = [
        at for at, row in enumerate(top) if names <= {normalized_name(text_of(cell)) for cell in row.cells}
    ]
    if not found:
        return None
    # A title may repeat a column's name, but has fewer cells than the header, or no numbers under it.
    best = max(found, key=lambda at: (len(top[at].filled), _has_numbers(grid.rows[at + 1 : at + 2])))
    return Table(file, grid, tuple(map(text_of, top[best].cells)), grid.rows[best + 1 :])


def _likeliest_table(grid: Grid, file: str) -> Table:
    top = grid.rows[:_HEADER_ROWS]
    if all(is_number(cell) for cell in top[0].cells if cell != ""):
        letters = (column_letters(at) if cell != "" else "" for at, cell in enumerate(top[0].cells))
        return Table(file, grid, tuple(letters), grid.rows)
    wordy = [at for at, row in enumerate(top) if not row.has_number] or [0]
    best = max(wordy, key=lambda at: (_has_numbers(top[at + 1 : at + 2]), len(top[at].filled)))
    while best - 1 in wordy and _is_below_header(top[best], top[best - 1], top[best + 1 : best + 2]):
        best -= 1
    return Table(file, grid, tuple(map(text_of, top[best].cells)), grid.rows[best + 1 :])


def _is_below_header(row: Row, above: Row, below: list[Row]) -> bool:
    """Whether the last row of words before the numbers gives units or heads a section, and is no header."""
    if len(row.filled) == 1 and len(above.filled) > 1 and any(len(each.filled) > 1 for each in below):
        return True
    return is_units_row(row) and len(above.filled) >= len(row.filled) and row.number == above.number + 1


def _delimiter_score(table: Table) -> tuple[bool, bool, int, bool]:
    """Score a delimiter: the right one splits the header, yields numbers and rows of equal width."""
    sample = table.rows[:_HEADER_ROWS]
    even = sum(len(row.cells) == len(table.header) for row in sample)
    return len(table.header) > 1, _has_numbers(sample), even, table.grid.delimiter != ","


def _check_widths(table: Table) -> None:
    """Reject a row with more cells than the header, since its numbers would be in the wrong columns."""
    width = len(table.header)
    is_even = len({len(row.cells) for row in table.rows}) == 1
    for row in table.rows:
        if len(row.cells) > width and (any(row.cells[width:]) or not is_even):
            raise UnreadableFile(
                f"row {row.number} of {table.place} has {len(row.cells)} cells, but the header has {width}",
                f"A `{table.grid.delimiter}` inside a cell splits it in two. Write numbers like `1000` and "
                '`2.5`, not `1,000` or `2,5`, and put "quotation marks" around text.',
                row.line,
            )


def _has_numbers(rows: list[Row]) -> bool:
    return any(row.has_number for row in rows)
