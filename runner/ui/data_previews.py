"""Sheets and pictures as specrun reads them."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from pathlib import Path

from specrun.file_versions import UnreadableFile
from specrun.scaffold.sheets.columns import SourceTable
from specrun.sheets.addresses import column_letters
from specrun.sheets.grids import Row, text_of
from specrun.sheets.numbers import CellFormat, ColumnReader
from specrun.ui.case_pages import Json

_FIRST_ROWS, _LAST_ROWS = 150, 20
_MAX_COLUMNS = 60
_THUMBNAIL = (320, 240)


def picture_preview(path: Path) -> Json:
    from PIL import Image

    from specrun.scaffold.pictures import open_picture

    pixels, png = open_picture(path).pixels, io.BytesIO()
    with Image.open(path) as image:
        image.thumbnail(_THUMBNAIL)
        image.convert("RGBA").save(png, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"name": path.name, "shape": pixels.shape, "source": source}


def sheet_preview(source: SourceTable, formats: Mapping[int, CellFormat] | None = None) -> Json:
    """The header, the rows that are left out, and the number in each cell, for the first and last rows.

    `formats` has the columns that are read, by index. By default those are all that have numbers.
    """
    table = source.table
    rows = table.grid.rows
    shown = rows[:_FIRST_ROWS] + rows[max(_FIRST_ROWS, len(rows) - _LAST_ROWS) :]
    width = min(_MAX_COLUMNS, max(len(row.cells) for row in shown))
    kinds = {row.number: "data" for row in table.rows} | {
        each.row.number: each.kind for each in table.left_out
    }
    if above := len(rows) - len(kinds):
        kinds[rows[above - 1].number] = "header"
    if formats is None:
        formats = {column.index: CellFormat() for column in source.columns if column.kind == "numbers"}
    readers = {index: ColumnReader(table, index, cell_format) for index, cell_format in formats.items()}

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
        "delimiter": table.grid.delimiter,
        "is_editable": bool(table.grid.delimiter) and rows[-1].number <= _FIRST_ROWS and width < _MAX_COLUMNS,
    }


def _cell(row: Row, index: int, reader: ColumnReader | None) -> Json:
    cell = {"text": text_of(row.cell(index))}
    if not reader or not cell["text"]:
        return cell
    try:
        return cell | {"value": str(reader.number(row))}
    except UnreadableFile as error:
        return cell | {"error": error.title}
