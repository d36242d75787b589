"""The mistakes in a spec that is not saved yet, and what its first cases will do."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from specrun.execute.case.internal_errors import result_of_exception
from specrun.explain.case import explain_case
from specrun.reports.text import harmless
from specrun.results import CaseResult, Finding, distinct
from specrun.spec.case import Case
from specrun.spec.document.yaml_text import YamlText
from specrun.ui.advice import for_the_page
from specrun.ui.case_pages import Json
from specrun.ui.editing.form import path_at

# Checking a case compiles its kernels, so only the first few are checked while the user types.
_CASES_CHECKED = 4


def check_cases(cases: Sequence[Case | CaseResult], spec: str, text: str, allow_python: bool) -> Json:
    """`cases` are those of `text`. Each mistake has the path of its field."""
    valid = [case for case in cases if isinstance(case, Case)]
    told = [
        *(case for case in cases if isinstance(case, CaseResult)),
        *(_explained(case, allow_python) for case in valid[:_CASES_CHECKED]),
    ]
    findings = distinct(finding for each in told if isinstance(each, CaseResult) for finding in each.findings)
    parsed = YamlText(text)
    return {
        "mistakes": [_mistake(finding, spec, parsed) for finding in findings],
        "explanations": [for_the_page(harmless(each))[0] for each in told if isinstance(each, str)],
        "cases": len(cases),
    }


def _explained(case: Case, allow_python: bool) -> str | CaseResult:
    try:
        return explain_case(case, allow_python)
    except Exception as error:
        return result_of_exception(error, case.id, case.spec, case.position)


def _mistake(finding: Finding, spec: str, parsed: YamlText) -> Json:
    at = finding.position
    found: Json = {
        key: for_the_page(harmless(getattr(finding, key)))[0] for key in ("title", "detail", "mend")
    }
    if not (at and at.line and Path(at.file) == Path(spec)):
        return found | {"place": f"{at.file}:{at.line}" if at and at.line else "", "path": ()}
    offset = sum(len(line) + 1 for line in parsed.text.split("\n")[: at.line - 1]) + max(0, at.column - 1)
    span = offset, offset + at.length
    return found | {
        "place": f"line {at.line}",
        "line": at.line,
        "path": path_at(parsed, offset),
        "span": span,
    }
