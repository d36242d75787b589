"""Turns the cells of one column into numbers. A cell that is ambiguous or no number is an error."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from specrun.file_versions import UnreadableFile
from specrun.results import suggest
from specrun.sheets import cells
from specrun.sheets.addresses import column_letters
from specrun.sheets.cells import Number
from specrun.sheets.grids import TAB_SUFFIXES, Row, text_of
from specrun.sheets.tables import Table, normalized_name


@dataclass(frozen=True)
class CellFormat:
    """What a spec says about reading cells: the number for each category, and the decimal mark."""

    codes: tuple[tuple[str, Number], ...] = ()
    decimal_mark: str | None = None


class ColumnReader:
    """Reads the cells of one column of a table."""

    def __init__(self, table: Table, index: int, cell_format: CellFormat) -> None:
        self._table, self._index, self._format = table, index, cell_format
        self._codes: Mapping[str, Number] = {normalized_name(word): code for word, code in cell_format.codes}

    def number(self, row: Row) -> Number:
        cell = row.cell(self._index)
        if self._codes and (word := normalized_name(text_of(cell))) in self._codes:
            return self._codes[word]
        if isinstance(cell, int | float):
            return cell
        if not isinstance(cell, str):
            raise self.error(row, f"is a date or time ({cell})", "Format it as a number and type it again.")
        values = cells.possible_values(cell)
        if not values:
            raise self._not_a_number(row, cell)
        if not cells.is_ambiguous(values):
            return next(iter(values.values()))
        if decimal_mark := self._format.decimal_mark or self._decimal_mark_of(cell):
            return values[decimal_mark]
        small, large = sorted(values.values(), key=abs)
        raise self.error(
            row,
            f"is ambiguous: `{cell}` could mean {large} or {small}",
            f"Write `{large}` with no thousands separator, or `{cell}0` if those are decimals. "
            "Or say which mark the decimals follow, with `decimal: point` or `decimal: comma` beside `file`.",
        )

    def cell_name(self, row: Row) -> str:
        name = self._table.header[self._index]
        column = f" (row {row.number}, column `{name}`)" if name else ""
        return f"cell {column_letters(self._index)}{row.number}{column} of {self._table.place}"

    def error(self, row: Row, cause: str, mend: str) -> UnreadableFile:
        return UnreadableFile(f"{self.cell_name(row)} {cause}", mend, row.line)

    def _decimal_mark_of(self, cell: str) -> str | None:
        """The decimal mark with which to read a cell like `1,234` or `1.234`, or None if it is in doubt."""
        table, proven = self._table, self._table.decimal_marks
        mark, other = (",", ".") if "," in cell else (".", ",")
        if proven == {mark}:
            return mark
        if mark == "," and mark not in proven and cells.has_point_currency(cell):
            return other
        if proven == {other}:
            return other if cells.has_currency(cell) or mark in self._thousands_marks else None
        if proven:
            return mark if self._own_decimal_marks == {mark} else None
        # A program that writes decimal commas separates cells with semicolons or tabs.
        has_columns = len(table.header) > 1 and table.grid.delimiter in (";", "\t")
        may_use_commas = has_columns or table.file.lower().endswith(TAB_SUFFIXES)
        return mark if mark == "." and not may_use_commas else None

    @cached_property
    def _own_decimal_marks(self) -> set[str]:
        return cells.proven_marks(row.cell(self._index) for row in self._table.rows)

    @cached_property
    def _thousands_marks(self) -> set[str]:
        own = [row.cell(self._index) for row in self._table.rows]
        return {mark for mark in ".," if any(cells.groups_thousands(cell, mark) for cell in own)}

    def _not_a_number(self, row: Row, text: str) -> UnreadableFile:
        shown = " ".join(text.split())[:60]
        if not text:
            mend = "Fill it in (with 0, if that is meant), or delete the row."
            if self._table.rows[-1].cell(self._index) == "":
                mend += " If this column is meant to be shorter than the others, give its length as `shape`."
            return self.error(row, "is blank", mend)
        if cells.is_formula(text):
            mend = "Open the file in a spreadsheet program, recalculate it, and save it with the results."
            return self.error(row, f"has the formula `{shown}`, which was never calculated", mend)
        if cells.is_error(text):
            mend = "Correct the formula that gives this error, or delete the row."
        elif cells.is_missing_number(text):
            mend = "Write the number there, or delete the row."
        elif self._codes:
            nearest = suggest(text, (word for word, _ in self._format.codes), "codes")
            return self.error(row, f"holds `{shown}`, which has no code", f"Add it to `codes`. {nearest}")
        elif any(cells.is_number(each.cell(self._index)) for each in self._table.rows):
            mend = "Write a plain number there."
        else:
            mend = (
                f"If these are categories, give each a number, as in `codes: {{{shown}: 0}}` beside `file`."
            )
        return self.error(row, f"holds `{shown}`, which is not a number", mend)
