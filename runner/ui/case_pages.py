"""Converts results and findings to the JSON that the HTML report's viewers draw."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from specrun.confinement import is_readable
from specrun.reports.html.page import PageData
from specrun.results import CaseResult, Finding, RunResult

Json = dict[str, Any]


def case_page(result: CaseResult, options: Sequence[str] | None = None) -> Json:
    """`options` are those of the rerun command. Lines of files that specs may not name are left out."""
    data = PageData(RunResult(None, (result,)), options, may_quote=is_readable)
    return {**data.case(result), "excerpts": data.excerpts}


def findings_page(findings: Iterable[Finding]) -> Json:
    return case_page(CaseResult("", "", "error", tuple(findings)))
