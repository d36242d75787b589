"""Reads a file into grids of cells: one for each sheet of a workbook, or for each possible delimiter."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from specrun.encoding import decode_text
from specrun.file_versions import FileVersion, UnreadableFile
from specrun.sheets.cells import is_number
from specrun.target import host_memory

TAB_SUFFIXES = (".tsv", ".txt")
TEXT_SUFFIXES = (".csv", *TAB_SUFFIXES)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
_DELIMITERS = ",;\t|"
# A cell of a few characters becomes a Python object of about this many times the size.
_GROWTH = 30


@dataclass(frozen=True)
class Row:
    """One row of cells. `number` is the row number in a spreadsheet program; `line` is 0 in a workbook."""

    number: int
    line: int
    cells: list[object]

    def cell(self, index: int) -> object:
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def filled(self) -> list[object]:
        return [cell for cell in self.cells if cell != ""]

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))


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
        text = decode_text(version.path.read_bytes())
        return [_split(text, mark, version.path) for mark in _DELIMITERS if mark in text or mark == ";"]
    return _sheets_of(version.path)


def _split(text: str, delimiter: str, path: Path) -> Grid:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for number, record in enumerate(reader, 1):
            cells: list[object] = [cell.strip() for cell in record]
            if any(cells) and not record[0].startswith("```"):  # a fence copied from a web page
                rows.append(Row(number, line, cells))
            line = reader.line_num + 1
    except csv.Error:
        title = f"line {line} of `{path.name}` has a quotation mark that is not closed at the end of its cell"
        mend = 'Close the quotation, or remove the mark. Inside a quoted cell, write it twice: `""`.'
        return Grid(rows, delimiter=delimiter, flaw=UnreadableFile(title, mend, line))
    return Grid(rows, delimiter=delimiter)


def _sheets_of(path: Path) -> list[Grid]:
    from specrun.sheets.workbooks import read_workbook

    grids = []
    for name, table in read_workbook(path).items():
        rows = [Row(number, 0, [_tidy(cell) for cell in cells]) for number, cells in enumerate(table, 1)]
        grids.append(Grid([row for row in rows if any(cell != "" for cell in row.cells)], name))
    return grids


def _tidy(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and 0 < abs(cell) < 2**63:
        return int(cell)
    return cell.strip() if isinstance(cell, str) else cell


def text_of(cell: object) -> str:
    return "0" if cell == 0.0 and isinstance(cell, float) else str(cell)
