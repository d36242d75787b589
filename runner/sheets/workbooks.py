"""Reads the cells of a workbook, including those that have an error or a formula with no result.

calamine reads every format, but gives such a cell as blank or as a dummy 0. They are therefore looked up
separately, and get the text that a CSV file would have: `#N/A`, or the formula with its `=`.
"""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook

from specrun.file_versions import UnreadableFile
from specrun.sheets.addresses import column_index

_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|<(?:\w+:)?f[ >]""")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass(frozen=True)
class _ValuelessCell:
    """A cell with an error or a formula in place of a value. `row` and `column` count from 0."""

    sheet: str
    row: int
    column: int
    text: str


def read_workbook(path: Path) -> dict[str, list[list[object]]]:
    """The rows of each sheet, starting at cell A1."""
    content = path.read_bytes()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets: dict[str, list[list[object]]] = {}
        for sheet in map(book.get_sheet_by_name, book.sheet_names):
            sheets[sheet.name] = [[*row] for row in sheet.to_python(False)] if sheet.height else []
        valueless = list(_valueless_cells(content))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError):
        raise UnreadableFile(
            f"`{path.name}` is not a workbook, or is damaged or protected by a password",
            "Open it in your spreadsheet program, and save it again as .xlsx with no password.",
        ) from None
    for cell in valueless:
        rows = sheets[cell.sheet]
        rows += [[] for _ in range(cell.row + 1 - len(rows))]
        rows[cell.row] += [""] * (cell.column + 1 - len(rows[cell.row]))
        rows[cell.row][cell.column] = cell.text
    return sheets


def _valueless_cells(content: bytes) -> Iterator[_ValuelessCell]:
    if content.startswith(_XLS_MAGIC):
        yield from _in_xls(content)
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        yield from _in_ods(archive) if "content.xml" in archive.namelist() else _in_xlsx(archive)


def _in_xlsx(archive: zipfile.ZipFile) -> Iterator[_ValuelessCell]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    may_have_dummies = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        part = next((parts[value] for key, value in sheet.items() if key.endswith("}id")), "")
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}") if part else b""
        if _ERROR_OR_FORMULA.search(xml):
            yield from _in_worksheet(sheet.attrib["name"], xml, may_have_dummies)


def _in_worksheet(name: str, xml: bytes, may_have_dummies: bool) -> Iterator[_ValuelessCell]:
    """Scripts cannot calculate, so they store no result, or store 0 and ask for a calculation on opening.

    A zero is taken for such a dummy unless another formula in its column has a real result.
    """
    zeros: dict[int, list[_ValuelessCell]] = defaultdict(list)
    calculated: set[int] = set()
    for row, column, cell in _xlsx_cells(xml):
        value, formula = cell.findtext("{*}v", ""), cell.findtext("{*}f")
        if cell.get("t") == "e":
            yield _ValuelessCell(name, row, column, value or "#N/A")
        elif formula is None or cell.get("t") in ("str", "inlineStr"):
            continue
        elif not value:
            yield _ValuelessCell(name, row, column, f"={formula}")
        elif value == "0" and may_have_dummies:
            zeros[column].append(_ValuelessCell(name, row, column, f"={formula}"))
        else:
            calculated.add(column)
    for column in zeros.keys() - calculated:
        yield from zeros[column]


def _xlsx_cells(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Each cell with its row and column. A row or cell with no address follows the one before it."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element.iterfind("{*}c"):
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_index(letters) if letters else column + 1
                yield row, column, cell
            element.clear()


def _in_ods(archive: zipfile.ZipFile) -> Iterator[_ValuelessCell]:
    xml = archive.read("content.xml")
    for table in ElementTree.fromstring(xml).iter(f"{_ODS_TABLE}table") if b":formula=" in xml else ():
        row = 0
        for line in table.iter(f"{_ODS_TABLE}table-row"):
            column = 0
            for cell in line:
                if text := _ods_text(cell):
                    yield _ValuelessCell(table.attrib[f"{_ODS_TABLE}name"], row, column, text)
                column += int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
            row += int(line.get(f"{_ODS_TABLE}number-rows-repeated", 1))


def _ods_text(cell: ElementTree.Element) -> str:
    """The error or uncalculated formula in a cell, or an empty string."""
    formula = cell.get(f"{_ODS_TABLE}formula")
    types = [value for key, value in cell.items() if key.endswith("}value-type")]
    if "error" in types:
        return "".join(cell.itertext()).strip() or "#N/A"
    return f"={formula.partition('=')[2]}" if formula and not types and not len(cell) else ""


def _in_xls(content: bytes) -> Iterator[_ValuelessCell]:
    import xlrd

    try:
        sheets = xlrd.open_workbook(file_contents=content, logfile=io.StringIO()).sheets()
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise zipfile.BadZipFile from error
    for sheet in sheets:
        for row, cells in enumerate(sheet.get_rows()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    text = xlrd.error_text_from_code.get(cell.value, "#N/A")
                    yield _ValuelessCell(sheet.name, row, column, text)
