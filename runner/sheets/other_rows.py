"""Separates a table's data from the other rows below its header: units, totals, headings and footnotes.

The decision is made once for the whole table, so that its columns stay in step. A row that might be data
with a missing number is kept, and is then refused by its cell.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import fsum, isclose
from typing import Literal

from specrun.sheets.cells import decimal_places, has_currency, is_missing_number, is_number, possible_values
from specrun.sheets.grids import Row

RowKind = Literal["units", "a total", "an average", "a heading", "a footnote"]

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
    if not numeric:
        return rows, ()
    kinds: dict[int, RowKind] = {0: "units"} if is_units_row(rows[0]) else {}
    data: list[Row] = []
    section = 0  # the index in `data` of the first row after the last total
    for at, row in enumerate(rows):
        if not row.has_number:
            continue
        if kind := _summary_kind(row, data, section):
            kinds[at], section = kind, len(data)
        else:
            data.append(row)
    kinds |= dict.fromkeys(_headings(rows, numeric, kinds.keys()), "a heading")
    kinds |= dict.fromkeys(_footnotes(rows), "a footnote")
    left_out = tuple(LeftOutRow(rows[at], kinds[at]) for at in sorted(kinds))
    return [row for at, row in enumerate(rows) if at not in kinds], left_out


def is_units_row(row: Row) -> bool:
    """Whether a row has no numbers, and at least half of its cells are units. A dash means no unit."""
    cells = [str(cell) for cell in row.filled if cell not in ("-", "\u2013", "\u2014")]
    if row.has_number or any(map(is_missing_number, cells)):
        return False
    units = sum(bool(_UNIT.fullmatch(cell)) or (len(cell) <= 3 and has_currency(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0


def _headings(rows: list[Row], numeric: set[int], left_out: Collection[int]) -> list[int]:
    """Find the labels that start sections. A single one may be a row whose numbers were forgotten."""
    found = [
        at
        for at, row in enumerate(rows[:-1])
        if at == 0 or at - 1 in left_out or row.number > rows[at - 1].number + 1
        if len(row.filled) == 1 and row.cells.index(row.filled[0]) not in numeric and at not in left_out
        if isinstance(row.filled[0], str) and not is_missing_number(row.filled[0]) and rows[at + 1].has_number
    ]
    return found if len(found) > 1 else []


def _footnotes(rows: list[Row]) -> Iterator[int]:
    """Find the text below the last number that starts like a footnote, or is a sentence by itself."""
    is_apart = False
    for at in range(max(at for at, row in enumerate(rows) if row.has_number) + 1, len(rows)):
        first, *others = map(str, rows[at].filled)
        is_apart |= rows[at].number > rows[at - 1].number + 1
        is_sentence = not others and len(first.split()) >= (2 if is_apart else 5)
        if (_FOOTNOTE.match(first) or is_sentence) and not any(map(is_missing_number, rows[at].filled)):
            yield at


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
