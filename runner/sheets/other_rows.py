"""Separates a table's data from the other rows below its header: units, totals, headings and footnotes.

The decision is made once for the whole table, so that its columns stay in step. A row that might be data
with a missing number is kept, and is then refused by its cell.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from math import fsum, isclose
from typing import Literal

from specrun.sheets.cells import decimal_places, has_currency, is_missing_number, is_number, possible_values
from specrun.sheets.grids import Row

RowKind = Literal["units", "a total", "an average", "text only"]

_TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|zwischensumme|somme|totale?|totaal")
_AVERAGE = re.compile(r"averages?|avg\.?|mean|mittelwert|durchschnitt|moyenne")
_SUMMARY = re.compile(rf"\b(?:{_TOTAL.pattern}|{_AVERAGE.pattern})(?!\w)")
_UNIT = re.compile(
    r"(?:in )?(?:[kmcµμnMG]?(?:m|g|s|Hz|W|Wh|J|N|Pa|V|A|l|L|B)[²³23]?|[%°‰KCFht]|°[CFK]|deg ?[CF]?|rad|px|dB"
    r"|min|hrs?|sec|(?:hour|minute|second|day|week|month|year|unit|piece|item|degree|cent)s?|percent|count"
    r"|pcs\.?|ea\.?|each|lbs?|oz|ft|in|mi|mph|rpm|bar|psi|ppm|mol|bytes|dollars|euros)"
    r"(?: ?(?:/|per ) ?\S{1,10})?|[^\W\d]{1,10}/[^\W\d]{1,10}[²³23]?|\(\D.{0,20}\)|\[.{1,20}\]"
)
_FOOTNOTE = re.compile(r"[*†‡#¹²³]|(?:notes?|sources?|n\.?b|remarks?)\b", re.IGNORECASE)
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class LeftOutRow:
    """A row below the header that is not data."""

    row: Row
    kind: RowKind


def separate_rows(rows: list[Row]) -> tuple[list[Row], tuple[LeftOutRow, ...]]:
    """The rows of data, and the other rows."""
    numeric = {
        index for row in rows[:_SAMPLE_ROWS] for index, cell in enumerate(row.cells) if is_number(cell)
    }
    end = next((at + 1 for at in reversed(range(len(rows))) if rows[at].has_number), 0)
    data: list[Row] = []
    left_out: list[LeftOutRow] = []
    section = 0  # the index in `data` of the first row after the last total
    for at, row in enumerate(rows):
        kind: RowKind | None = None
        if row.has_number:
            kind = _summary_kind(row, data, section)
        elif numeric:
            kind = "units" if at == 0 and is_units_row(row) else _text_kind(row, numeric, at >= end)
        if kind is None:
            data.append(row)
        else:
            left_out.append(LeftOutRow(row, kind))
            section = len(data) if kind == "a total" else section
    return data, tuple(left_out)


def is_units_row(row: Row) -> bool:
    """Whether a row has no numbers, and at least half of its cells are units. A dash means no unit."""
    cells = [str(cell) for cell in row.filled if cell not in ("-", "\u2013", "\u2014")]
    if row.has_number or any(map(is_missing_number, cells)):
        return False
    units = sum(bool(_UNIT.fullmatch(cell)) or (len(cell) <= 3 and has_currency(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0


def is_footnote(row: Row) -> bool:
    """Whether a row of text starts like a footnote, or is a single sentence."""
    first, *others = map(str, row.filled)
    return bool(_FOOTNOTE.match(first)) or (not others and len(first.split()) >= 3)


def _text_kind(row: Row, numeric: set[int], is_after_data: bool) -> RowKind | None:
    """Recognize a heading or a footnote. Short text in a column of numbers may be a mistyped number."""
    first, *others = row.filled
    if not isinstance(first, str) or any(map(is_missing_number, row.filled)):
        return None
    if is_after_data and is_footnote(row):
        return "text only"
    return "text only" if not others and row.cells.index(first) not in numeric else None


def _summary_kind(row: Row, data: list[Row], section: int) -> RowKind | None:
    """Recognize a total or an average. Its label is not enough, since a product may be called `Total`."""
    labels = (cell.lower().rstrip(": ") for cell in row.cells if isinstance(cell, str))
    label = next((label for label in labels if _SUMMARY.search(label)), None)
    if label is None or not data:
        return None
    is_average = bool(_AVERAGE.search(label))
    matches = [
        any(
            _summarizes(cell, [each.cell(index) for each in rows], is_average)
            for rows in (data[section:], data)
        )
        for index, cell in enumerate(row.cells)
        if is_number(cell)
    ]
    has_gaps = any(is_number(cell) and not is_number(row.cell(at)) for at, cell in enumerate(data[-1].cells))
    is_plain = bool(_TOTAL.fullmatch(label) or _AVERAGE.fullmatch(label))
    if (
        2 * sum(matches) >= len(matches)
        or (is_plain and has_gaps)
        or (is_plain and len(data) > 1 and any(matches))
    ):
        return "an average" if is_average else "a total"
    return None


def _summarizes(cell: object, above: list[object], is_average: bool) -> bool:
    """Whether a cell is the sum or the mean of the cells above it, under either decimal mark."""
    for mark in ".,":
        shown, numbers = _number(cell, mark), [n for each in above if (n := _number(each, mark)) is not None]
        # Any row equals the mean of a constant column, and the sum of a column of zeros.
        if shown is None or len(set(numbers)) < (2 if is_average else 1) or not any(numbers):
            continue
        exact = fsum(numbers) / (len(numbers) if is_average else 1)
        rounding = 0.5 * 10.0 ** -(decimal_places([shown]) or 0)
        if isclose(shown, exact, rel_tol=1e-3, abs_tol=min(rounding, abs(exact) / 20)):
            return True
    return False


def _number(cell: object, mark: str) -> float | None:
    value = possible_values(cell).get(mark) if isinstance(cell, str) else cell
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None
