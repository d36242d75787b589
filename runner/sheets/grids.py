"""Reads a file into grids of cells: one for each sheet of a workbook, or for each possible delimiter."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from specrun.file_versions import FileVersion, UnreadableFile
from specrun.target import host_memory

TEXT_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx")
_DELIMITERS = ",;\t|"
# A cell of a few characters becomes a Python object of about this many times the size.
_GROWTH = 30


@dataclass(frozen=True)
class Row:
    """One row of cells. `number` is the row number in a spreadsheet program; `line` is 0 in a workbook."""

    number: int
    line: int
    cells: list[object]


@dataclass(frozen=True)
class Grid:
    """The non-empty rows of one sheet of a workbook, or of a text file split at one delimiter.

    `flaw` is the error that stopped the reading. It is reported only if this grid is the one chosen.
    """

    rows: list[Row]
    sheet: str | None = None
    delimiter: str | None = None
    flaw: UnreadableFile | None = None


@lru_cache(maxsize=4)
def grids_of(version: FileVersion) -> list[Grid]:
    if version.size * _GROWTH > host_memory():
        raise MemoryError
    if version.path.suffix.lower() in TEXT_SUFFIXES:
        text = _text_of(version.path)
        return [_split(text, mark, version.path) for mark in _DELIMITERS if mark in text or mark == ";"]
    return _sheets_of(version.path)


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnreadableFile(
            f"`{path.name}` is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02X}",
            "In Excel, save it as `CSV UTF-8`, or as a workbook named .xlsx.",
        ) from None


def _split(text: str, delimiter: str, path: Path) -> Grid:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for number, record in enumerate(reader, 1):
            cells: list[object] = [cell.strip() for cell in record]
            if any(cells):
                rows.append(Row(number, line, cells))
            line = reader.line_num + 1
    except csv.Error:
        title = f"line {line} of `{path.name}` has a quotation mark that is not closed at the end of its cell"
        mend = 'Close the quotation, or remove the mark. Inside a quoted cell, write it twice: `""`.'
        return Grid(rows, delimiter=delimiter, flaw=UnreadableFile(title, mend, line))
    return Grid(rows, delimiter=delimiter)


def _sheets_of(path: Path) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except CalamineError:
        raise UnreadableFile(
            f"`{path.name}` is not an Excel workbook, or is damaged or protected by a password",
            "Open it in your spreadsheet program, and save it again as .xlsx with no password.",
        ) from None
    grids = []
    for sheet in sheets:
        table = sheet.to_python(skip_empty_area=False) if sheet.height else []
        rows = [Row(number, 0, [_tidy(cell) for cell in cells]) for number, cells in enumerate(table, 1)]
        grids.append(Grid([row for row in rows if any(cell != "" for cell in row.cells)], sheet.name))
    return grids


def _tidy(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and 0 < abs(cell) < 2**63:
        return int(cell)
    return cell.strip() if isinstance(cell, str) else cell


def text_of(cell: object) -> str:
    return "0" if cell == 0.0 and isinstance(cell, float) else str(cell)


def column_letters(index: int) -> str:
    """`A` for 0, `AA` for 26."""
    before, last = divmod(index, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)
