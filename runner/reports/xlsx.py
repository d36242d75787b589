"""The result as a workbook: a summary, and a sheet for each output with a row for every value."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter

from specrun.reports.text import harmless
from specrun.reports.value_columns import sheet_headings, value_columns, value_headings
from specrun.results import CaseResult, RunResult
from specrun.value_tables import MAX_ROWS, ValueTable

_TITLE = "specrun results"
_LONGEST_NAME = 31
_MOST_SHEETS = 250
_SUMMARY = ("Case", "Spec", "Status", "Values checked", "Wrong", "Rows left out", "What was found")


@dataclass(frozen=True)
class _CaseTable:
    case: CaseResult
    table: ValueTable


def xlsx_report(run: RunResult) -> bytes:
    stream = io.BytesIO()
    # Without these, a label such as `=1+1` would become a formula, and one such as `http://x` a link.
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(stream, options) as book:
        book.set_properties({"title": _TITLE})
        writer = _WorkbookWriter(book)
        summary = writer.add_sheet("Summary", _SUMMARY)
        written: dict[int, int] = {}
        for tables in list(_by_output(run.cases))[:_MOST_SHEETS]:
            for each, count in zip(tables, writer.add_values(tables), strict=True):
                written[id(each.case)] = written.get(id(each.case), 0) + count
        for row, case in enumerate(run.cases, 1):
            checked = sum(math.prod(table.shape) for table in case.tables)
            counts = (checked, sum(table.wrong for table in case.tables), checked - written.get(id(case), 0))
            found = [each.title for each in (*case.findings, *case.warnings)] + [case.reason, *case.notes]
            texts = map(harmless, (case.id, case.spec, case.status))
            cells = (*texts, *counts, harmless("; ".join(filter(None, found))))
            summary.write_row(row, 0, cells, writer.failed if case.status in ("failed", "error") else None)
        summary.write(len(run.cases) + 2, 0, harmless(run.message))
    return stream.getvalue()


def is_report(path: Path) -> bool:
    """Whether specrun wrote this workbook. Any other may be the user's own sheet, and must be kept."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f">{_TITLE}<".encode() in archive.read("docProps/core.xml")
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def _by_output(cases: Sequence[CaseResult]) -> Iterator[list[_CaseTable]]:
    """The cases of a spec share a sheet for each output. Sheets with wrong values come first."""
    groups: dict[object, list[_CaseTable]] = {}
    for case in cases:
        for table in (table for table in case.tables if table.file):
            groups.setdefault((case.spec, table.name, table.inputs), []).append(_CaseTable(case, table))
    yield from sorted(groups.values(), key=lambda group: not any(each.table.wrong for each in group))


class _WorkbookWriter:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._names = {"history"}  # which Excel reserves
        self._heading = book.add_format({"bold": True, "bottom": 1})
        self.failed = book.add_format({"bg_color": "#FFC7CE", "font_color": "#9C0006"})

    def add_sheet(self, title: str, headings: Sequence[str]) -> Any:
        stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]+", " ", title).strip()[: _LONGEST_NAME - 4].strip() or "Values"
        names = (f"{stem} {number}" if number > 1 else stem for number in range(1, _MOST_SHEETS + 3))
        name = next(name for name in names if name.lower() not in self._names)
        self._names.add(name.lower())
        sheet = self._book.add_worksheet(name)
        for column, heading in enumerate(headings):
            sheet.set_column(column, column, 28 if heading in ("Case", "Spec") else max(12, len(heading) + 4))
            sheet.write_string(0, column, harmless(heading), self._heading)
        sheet.freeze_panes(1, 0)
        return sheet

    def add_values(self, tables: list[_CaseTable]) -> list[int]:
        """Write one sheet, and return how many rows each table got. Failing rows have priority."""
        first, sample = tables[0], tables[0].table.rows()
        from_sheet = sheet_headings(sample)
        headings = ("Case", *value_headings(first.table, sample))
        sheet = self.add_sheet(f"{first.case.id.partition('[')[0]} {first.table.name}", headings)
        counts, room = [], max(0, MAX_ROWS - sum(each.table.wrong for each in tables))
        at = 1
        for each in tables:
            rows = each.table.rows()
            kept = rows.is_wrong | (np.cumsum(~rows.is_wrong) <= room)
            room -= int((kept & ~rows.is_wrong).sum())
            chosen = np.flatnonzero(kept)[: MAX_ROWS + 1 - at]
            columns = value_columns(rows, chosen, each.table.shape, len(from_sheet))
            for cells in zip(*columns, strict=True):
                sheet.write_row(
                    at, 0, (harmless(each.case.id), *cells), self.failed if cells[-1] == "FAIL" else None
                )
                at += 1
            counts.append(chosen.size)
        sheet.autofilter(0, 0, at - 1, len(headings) - 1)
        return counts
