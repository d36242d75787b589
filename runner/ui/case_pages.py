"""Converts results and findings to the JSON that the HTML report's viewers draw."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from specrun.confinement import is_readable
from specrun.reports.html.page import PageData
from specrun.results import CaseResult, Finding, RunResult
from specrun.ui.advice import for_the_page

Json = dict[str, Any]


def case_page(result: CaseResult) -> Json:
    """Lines of files that specs may not name are left out."""
    data = PageData(RunResult(None, (result,)), None, may_quote=is_readable)
    page: Json = {**data.case(result), "excerpts": data.excerpts}
    for finding in (*page["findings"], *page["warnings"]):
        finding["mend"], action = for_the_page(finding["mend"])
        finding["detail"], other_action = for_the_page(finding["detail"])
        finding["action"] = action or other_action or ("edit" if finding["kind"] == "spec" else "")
    return page | {"remarks": [for_the_page(remark)[0] for remark in page["remarks"]]}


def findings_page(findings: Iterable[Finding]) -> Json:
    return case_page(CaseResult("", "", "error", tuple(findings)))
