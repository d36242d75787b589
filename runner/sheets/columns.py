"""Reads the numbers in a table's columns. An ambiguous cell is an error that names the cell."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isclose

from specrun.file_versions import FileVersion, UnreadableFile
from specrun.sheets import cells
from specrun.sheets.cells import Number
from specrun.sheets.grids import Row, column_letters, text_of
from specrun.sheets.tables import Table, find_table, normalized_name

_TOTAL_WORDS = {"total", "totals", "sum", "grand total"}


@dataclass(frozen=True)
class SheetColumns:
    """The numbers of some columns, row by row.

    `rows` has the row numbers that a spreadsheet program shows.
    """

    place: str
    names: tuple[str, ...]
    letters: tuple[str, ...]
    numbers: list[Number]
    rows: tuple[int, ...]
    labels: tuple[str, ...]

    @cached_property
    def decimals(self) -> int | None:
        return cells.decimal_places(self.numbers)

    def cell(self, flat_index: int) -> str:
        row, column = divmod(flat_index, len(self.names))
        return _cell_name(self.letters[column], self.names[column], self.rows[row], self.place)


@lru_cache(maxsize=64)
def read_columns(
    version: FileVersion, sheet: str | None, names: tuple[str, ...], label: str | None, size: int | None
) -> SheetColumns:
    """Read the named columns, or the whole table. Trailing blanks are ignored if `size` numbers remain."""
    table = find_table(version, sheet, names)
    indices = [table.index_of(name) for name in names] or _every_column(table)
    rows = _without_blank_end(table.rows, indices, size)
    if not rows:
        raise UnreadableFile(f"{table.place} has no rows under its header", "Add a row of numbers.")
    columns = [_Column(table, index).numbers(rows) for index in indices]
    _refuse_totals(table, rows[-1], columns)
    labelled = None if label is None else table.index_of(label, "label")
    return SheetColumns(
        table.place,
        tuple(table.header[index] for index in indices),
        tuple(map(column_letters, indices)),
        [number for row in zip(*columns, strict=True) for number in row],
        tuple(row.number for row in rows),
        () if labelled is None else tuple(text_of(_cell(row, labelled)) for row in rows),
    )


def _every_column(table: Table) -> list[int]:
    indices = [index for index, name in enumerate(table.header) if name]
    is_bare = len(table.rows) == len(table.grid.rows)
    if len(indices) > 1 and not is_bare:
        raise UnreadableFile(
            f"{table.place} has several columns: {', '.join(f'`{name}`' for name in table.names[:20])}",
            f"Choose one, as in `column: {table.names[0]}`, or give a list of them.",
        )
    return indices


def _cell(row: Row, index: int) -> object:
    return row.cells[index] if index < len(row.cells) else ""


def _cell_name(letter: str, name: str, row: int, place: str) -> str:
    return f"cell {letter}{row} (row {row}, column `{name}`) of {place}"


def _without_blank_end(rows: list[Row], indices: list[int], size: int | None) -> list[Row]:
    if not size or size % len(indices):
        return rows
    count = size // len(indices)
    is_blank = all(_cell(row, index) == "" for row in rows[count:] for index in indices)
    return rows[:count] if is_blank else rows


def _refuse_totals(table: Table, last: Row, columns: list[list[Number]]) -> None:
    if len(columns[0]) < 3 or not any(
        normalized_name(text_of(cell)).rstrip(":") in _TOTAL_WORDS for cell in last.cells
    ):
        return
    floats = ([float(min(max(number, -1e300), 1e300)) for number in column] for column in columns)
    if all(isclose(sum(column[:-1]), column[-1], rel_tol=1e-3) for column in floats):
        title = f"row {last.number} of {table.place} is a total of the rows above it, not data"
        raise UnreadableFile(title, "Delete that row. If it is data, give it another label.", last.line)


class _Column:
    def __init__(self, table: Table, index: int) -> None:
        self.table, self.index = table, index

    def numbers(self, rows: list[Row]) -> list[Number]:
        return [self._number(row) for row in rows]

    def _number(self, row: Row) -> Number:
        cell = _cell(row, self.index)
        if isinstance(cell, int | float):
            return cell
        if not isinstance(cell, str):
            raise self._refusal(
                row, f"is a date or time ({cell})", "Format it as a number and type it again."
            )
        meanings = cells.possible_values(cell)
        if not meanings:
            raise self._not_a_number(row, cell)
        if not cells.is_ambiguous(meanings):
            return next(iter(meanings.values()))
        mark = "," if "," in cell else "."
        if decimal_mark := self._decimal_marks[mark]:
            return meanings[decimal_mark]
        small, large = sorted(meanings.values(), key=abs)
        raise self._refusal(
            row,
            f"is ambiguous: `{cell}` could mean {large} or {small}",
            f"Write `{large}` with no thousands separator, or `{cell}0` if those are decimals.",
        )

    @cached_property
    def _decimal_marks(self) -> dict[str, str | None]:
        """The decimal mark by which to read a cell like `1,234`, and one like `1.234`; None if in doubt."""
        proven = cells.proven_marks(cell for row in self.table.rows for cell in row.cells)
        own = [_cell(row, self.index) for row in self.table.rows]
        if not proven and (self.table.grid.delimiter != ";" or len(self.table.header) == 1):
            return {",": None, ".": "."}
        if proven == {"."}:
            return {",": "." if any(cells.groups_thousands(cell, ",") for cell in own) else None, ".": "."}
        if proven == {","}:
            return {",": ",", ".": "," if any(cells.groups_thousands(cell, ".") for cell in own) else None}
        in_column = cells.proven_marks(own)
        return {mark: mark if in_column == {mark} else None for mark in ".,"}

    def _not_a_number(self, row: Row, text: str) -> UnreadableFile:
        if text:
            shown = " ".join(text.split())[:60]
            mend = "Write a plain number there. Under the header, keep no units, notes or totals."
            if text.startswith("(") or text.endswith("-"):
                mend = "Write a negative number with its minus in front, as in `-2.5`."
            return self._refusal(row, f"holds `{shown}`, which is not a number", mend)
        mend = "Fill it in (with 0, if that is meant), or delete the row."
        if self.table.grid.sheet:
            mend += " An error such as #DIV/0!, or a formula that was never worked out, also reads as blank."
        if row is self.table.rows[-1] or _cell(self.table.rows[-1], self.index) == "":
            mend += " If this column is meant to be shorter than the others, give its length as `shape`."
        return self._refusal(row, "is blank", mend)

    def _refusal(self, row: Row, cause: str, mend: str) -> UnreadableFile:
        name = self.table.header[self.index]
        cell = _cell_name(column_letters(self.index), name, row.number, self.table.place)
        return UnreadableFile(f"{cell} {cause}", mend, row.line)
