"""Turn an unexpected exception into a case's result, so that one case cannot end the whole run."""

from __future__ import annotations

import os
import traceback
from pathlib import Path

from specrun.results import CaseResult, Finding, Position, Problem, status_of


def result_of_exception(error: Exception, case_id: str, spec: str, position: Position) -> CaseResult:
    findings = error.findings if isinstance(error, Problem) else (_finding(error, position),)
    return CaseResult(case_id, spec, status_of(findings), findings)


def _finding(error: Exception, position: Position) -> Finding:
    if isinstance(error, MemoryError):
        fix = "Make the case's data smaller, or run fewer cases at once with -j."
        return Finding("limit", "this machine ran out of memory", position, mend=fix)
    if os.environ.get("SPECRUN_DEBUG"):
        detail = "".join(traceback.format_exception(error)).rstrip()
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"{type(error).__name__}: {str(error)[:500]} ({Path(frame.filename).name}:{frame.lineno})"
    fix = "This is a bug in specrun. Please report it with the spec, and the output under SPECRUN_DEBUG=1."
    return Finding("crash", "specrun could not finish this case", position, detail, fix)
