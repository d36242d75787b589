"""Converts results and findings to the JSON that the HTML report's viewers draw."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from specrun.reports.html.page import PageData
from specrun.results import CaseResult, Finding, RunResult
from specrun.ui.folder import is_inside

Json = dict[str, Any]


def case_page(result: CaseResult, options: Sequence[str] | None = None) -> Json:
    """`options` are those of the rerun command. Lines of files outside the folder are left out."""
    data = PageData(RunResult(None, (result,)), options, may_quote=is_inside)
    return {**data.case(result), "excerpts": data.excerpts}


def findings_page(findings: Iterable[Finding]) -> Json:
    return case_page(CaseResult("", "", "error", tuple(findings)))
