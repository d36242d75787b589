"""The compared values of a stored result: a page of rows, the pictures, and the workbook."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt
from starlette.responses import FileResponse, Response, StreamingResponse

from specrun.checks.diagnostics.thumbnail import Thumbnail
from specrun.checks.outputs.chunked_arrays import HostArray
from specrun.dtypes import SCALARS
from specrun.execute.suite.golden_diff import exact_comparison
from specrun.reports.value_columns import sheet_headings, value_columns, value_headings
from specrun.reports.xlsx import xlsx_report
from specrun.results import Finding, RunResult, mistake
from specrun.ui.case_pages import Json, findings_page
from specrun.ui.folder import inside
from specrun.ui.result_store import StoredResult, stored_result
from specrun.value_tables import TableRows, ValueTable

ROWS_PER_PAGE = 100
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def page_of_rows(
    spec: str, id: str, table: NonNegativeInt, start: NonNegativeInt = 0, failures_first: bool = True
) -> Json:
    found = _table(spec, id, table)
    rows, wrong_first = _loaded(found)
    end = min(start + ROWS_PER_PAGE, rows.indices.size)
    page = _only(rows, wrong_first[start:end] if failures_first else np.arange(min(start, end), end))
    columns = value_columns(page, np.arange(page.indices.size), found.shape, len(sheet_headings(rows)))
    return {
        "headings": value_headings(found, rows),
        # As text, since JavaScript would round a 64-bit integer.
        "rows": [
            [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
            for row in zip(*columns, strict=True)
        ],
        "total": rows.indices.size,
        "per_page": ROWS_PER_PAGE,
    }


def plot(spec: str, id: str, table: NonNegativeInt) -> Json | None:
    """A plot or heat map of values that passed, as a mismatch has. None unless all are stored and real."""
    found = _table(spec, id, table)
    rows, _ = _loaded(found)
    if rows.indices.size != math.prod(found.shape) or rows.got.dtype.kind not in "biuf":
        return None
    expected, got = (
        HostArray(SCALARS["f64"], side.astype(float).reshape(found.shape))
        for side in (rows.expected, rows.got)
    )
    thumbnail = Thumbnail(exact_comparison(found.name, expected, got))
    thumbnail.mark(rows.indices, np.nan_to_num(rows.differences))
    drawn = thumbnail.picture()
    return findings_page([Finding("mismatch", "", picture=replace(drawn, wrong=(0,) * len(drawn.wrong)))])


def picture(
    spec: str, id: str, table: NonNegativeInt, side: Literal["expected", "got", "difference"]
) -> Response:
    if not (image := _table(spec, id, table).image):
        raise mistake("these values are not a picture", None)
    return FileResponse(inside(getattr(image, side)), media_type="image/png")


def workbook(results: list[StoredResult]) -> Response:
    for file in (table.file for result in results for table in result.tables if table.file):
        inside(file)
    run = RunResult(None, tuple(result.as_case_result() for result in results))
    # The headers go out before the workbook is written, so the browser shows that a long download has begun.
    content = map(xlsx_report, [run])
    return StreamingResponse(
        content, 200, {"Content-Disposition": 'attachment; filename="results.xlsx"'}, _XLSX
    )


def _table(spec: str, case_id: str, number: int) -> ValueTable:
    stored = stored_result(spec, case_id)
    if not stored or number >= len(stored.tables):
        raise mistake("these values are no longer stored", None, "Run the case again.")
    return stored.tables[number]


@lru_cache(maxsize=2)
def _loaded(table: ValueTable) -> tuple[TableRows, NDArray[Any]]:
    """The rows, and their order with the wrong ones first. A table's file never changes."""
    inside(table.file or "")
    rows = table.rows()
    return rows, np.argsort(~rows.is_wrong, kind="stable")


def _only(rows: TableRows, chosen: NDArray[Any]) -> TableRows:
    arrays = {name: each[chosen] for name, each in vars(rows).items() if name != "inputs" and each.size}
    return replace(rows, **arrays, inputs=tuple(each[chosen] for each in rows.inputs))
