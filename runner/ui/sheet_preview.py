"""A sheet as specrun reads it: its header, the rows that are left out, and the number in each cell."""

from __future__ import annotations

from specrun.file_versions import UnreadableFile
from specrun.scaffold.sheets.columns import SourceTable
from specrun.sheets.addresses import column_letters
from specrun.sheets.grids import Row, text_of
from specrun.sheets.numbers import CellFormat, ColumnReader
from specrun.ui.case_pages import Json

_FIRST_ROWS, _LAST_ROWS = 150, 20
_MAX_COLUMNS = 60


def sheet_preview(source: SourceTable) -> Json:
    """A long sheet is shown by its first and last rows."""
    table = source.table
    rows = table.grid.rows
    shown = rows[:_FIRST_ROWS] + rows[max(_FIRST_ROWS, len(rows) - _LAST_ROWS) :]
    width = min(_MAX_COLUMNS, max(len(row.cells) for row in shown))
    kinds = {row.number: "data" for row in table.rows} | {
        each.row.number: each.kind for each in table.left_out
    }
    if above := len(rows) - len(kinds):
        kinds[rows[above - 1].number] = "header"
    readers = {
        column.index: ColumnReader(table, column.index, CellFormat())
        for column in source.columns
        if column.kind == "numbers"
    }

    def described(row: Row) -> Json:
        kind = kinds.get(row.number, "title")
        cells = [_cell(row, index, readers.get(index) if kind == "data" else None) for index in range(width)]
        return {"number": row.number, "kind": kind, "cells": cells}

    return {
        "place": table.place,
        "worksheet": None if source.has_answers else source.sheet,
        "letters": [column_letters(index) for index in range(width)],
        "rows": list(map(described, shown)),
        "data_rows": len(table.rows),
        "hidden_rows": len(rows) - len(shown),
    }


def _cell(row: Row, index: int, reader: ColumnReader | None) -> Json:
    cell = {"text": text_of(row.cell(index))}
    if not reader or not cell["text"]:
        return cell
    try:
        return cell | {"value": str(reader.number(row))}
    except UnreadableFile as error:
        return cell | {"error": error.title}
