"""The headings and cells of a table of compared values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.reports.text import harmless
from specrun.value_tables import TableRows, ValueTable


def sheet_headings(rows: TableRows) -> list[str]:
    """The headings of the columns that locate a row in the user's sheet, if the values came from one."""
    return ["Row in sheet"] * bool(rows.sheet_rows.size) + ["Label"] * bool(rows.labels.size)


def value_headings(table: ValueTable, rows: TableRows) -> list[str]:
    results = ("Got", "Expected", "Difference", "Allowed difference", "Result")
    return [*(sheet_headings(rows) or ["Index"]), *table.inputs, *results]


def value_columns(
    rows: TableRows, chosen: NDArray[Any], shape: tuple[int, ...], from_sheet: int
) -> list[list[Any]]:
    """The cells of the `chosen` rows, by column. `from_sheet` is the number of `sheet_headings`."""
    index = np.unravel_index(rows.indices[chosen], shape or (1,))
    places = [index[0].tolist() if len(index) == 1 else [str(each) for each in np.transpose(index).tolist()]]
    if from_sheet and rows.sheet_rows.size:
        labels = rows.labels[chosen].tolist() if rows.labels.size else [""] * chosen.size
        places = [rows.sheet_rows[chosen].tolist(), list(map(harmless, labels))]
    places = [*places, [""] * chosen.size][: from_sheet or 1]
    numbers = [_cells(values[chosen]) for values in (*rows.inputs, rows.got, rows.expected)]
    differences = [_cells(values[chosen].astype(np.float32)) for values in (rows.differences, rows.allowed)]
    return [*places, *numbers, *differences, np.where(rows.is_wrong[chosen], "FAIL", "pass").tolist()]


def _cells(values: NDArray[Any]) -> list[Any]:
    """Numbers as a cell can hold them. Those that it cannot, such as NaN and huge integers, become text."""
    if values.dtype.kind in "cU":
        return list(values.astype(str).tolist())
    numbers = (values.astype(str).astype(float) if values.dtype == np.float32 else values).tolist()
    limit = math.inf if values.dtype.kind == "f" else 10**15
    return [number if abs(number) < limit else str(number) for number in numbers]
