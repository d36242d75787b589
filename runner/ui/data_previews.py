"""Sheets and pictures as specrun reads them."""

from __future__ import annotations

import base64
import io
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from specrun.file_versions import UnreadableFile
from specrun.scaffold.sheets.columns import SourceTable
from specrun.sheets.addresses import column_letters
from specrun.sheets.grids import Row, text_of
from specrun.sheets.numbers import CellFormat, ColumnReader
from specrun.spec.case import Case
from specrun.spec.models.data import DataSourceSpec
from specrun.spec.models.sheet_keys import SheetParamSpec
from specrun.spec.sheet_params import cell_format_of
from specrun.ui.case_pages import Json

FileUse = DataSourceSpec | SheetParamSpec
_FIRST_ROWS, _LAST_ROWS = 150, 20
_MAX_COLUMNS = 60
_THUMBNAIL = (320, 240)


def file_uses(case: Case) -> dict[tuple[Path, str | None], list[FileUse]]:
    """The entries of a case that read each file and sheet. Names that depend on params are left out."""
    body = case.body
    found: dict[tuple[Path, str | None], list[FileUse]] = defaultdict(list)
    for use in (*body.buffers.values(), *body.arrays.values(), *body.expect.values(), *body.params.values()):
        if isinstance(use, FileUse) and use.file and "{{" not in f"{use.file.text}{use.sheet}":
            found[use.file.folder / use.file.text, use.sheet].append(use)
    return found


def columns_of(use: FileUse) -> tuple[str, ...]:
    names = (use.column,) if isinstance(use.column, str) else use.column or ()
    return tuple(name for name in names if "{{" not in name)


def picture_preview(path: Path) -> Json:
    from PIL import Image

    from specrun.scaffold.pictures import open_picture

    pixels, png = open_picture(path).pixels, io.BytesIO()
    with Image.open(path) as image:
        image.thumbnail(_THUMBNAIL)
        image.convert("RGBA").save(png, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"name": path.name, "shape": pixels.shape, "source": source}


def sheet_preview(source: SourceTable, uses: Iterable[FileUse] = ()) -> Json:
    """The header, the rows that are left out, and the number in each cell, for the first and last rows.

    A column is read as its entry in `uses` says. If they name none, all columns of numbers are read.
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
    readers = _readers(source, uses)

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


@dataclass(frozen=True)
class _ScaledReader:
    """How a column is read, and the formula that its numbers are multiplied by, if there is one."""

    cells: ColumnReader
    scale: str = ""


def _readers(source: SourceTable, uses: Iterable[FileUse]) -> dict[int, _ScaledReader]:
    table, readers = source.table, {}
    for use in uses:
        for name in columns_of(use):
            with suppress(UnreadableFile):  # the page shows that as a mistake
                index = table.index_of(name)
                cells = ColumnReader(table, index, cell_format_of(use))
                readers[index] = _ScaledReader(cells, use.scale.text if use.scale else "")
    return readers or {
        column.index: _ScaledReader(ColumnReader(table, column.index, CellFormat()))
        for column in source.columns
        if column.kind == "numbers"
    }


def _cell(row: Row, index: int, reader: _ScaledReader | None) -> Json:
    cell = {"text": text_of(row.cell(index))}
    if not reader or not cell["text"]:
        return cell
    try:
        return cell | {"value": str(reader.cells.number(row)).removesuffix(".0"), "scale": reader.scale}
    except UnreadableFile as error:
        return cell | {"error": error.title}
