"""Write the result of a run as JSON."""

from __future__ import annotations

import json
import math
from dataclasses import asdict

from specrun.results import CaseResult, Exploration, Finding, Position, RunCoverage, RunResult
from specrun.target import Target

VERSION = 1


def json_report(run: RunResult) -> str:
    document = {
        "version": VERSION,
        "device": run.device and _device(run.device),
        "summary": run.summary,
        "warnings": [_finding(warning) for warning in run.warnings],
        "exit_code": run.exit_code,
        "seconds": round(run.seconds, 6),
        **_present(message=run.message, interrupted=run.interrupted or None),
        **_present(coverage=run.coverage and _coverage(run.coverage)),
        "cases": [_case(case) for case in run.cases],
    }
    return json.dumps(document) + "\n"


def _device(target: Target) -> dict[str, object]:
    return {
        "kind": target.kind,
        "name": target.name,
        "sees": target.sees,
        "compute": "{}.{}".format(*target.compute),
        "memory": target.memory,
    }


def _coverage(coverage: RunCoverage) -> dict[str, object]:
    files = [
        {
            "file": each.file,
            "lines_run": [line for line, has_run in each.lines.items() if has_run],
            "lines_not_run": [line for line, has_run in each.lines.items() if not has_run],
            "branches": [asdict(branch) for branch in each.branches],
        }
        for each in coverage.files
    ]
    return {"files": files, "notes": list(coverage.notes)}


def _case(case: CaseResult) -> dict[str, object]:
    return {
        "id": case.id,
        "spec": case.spec,
        "status": case.status,
        "seconds": round(case.seconds, 6),
        "findings": [_finding(finding) for finding in case.findings],
        "warnings": [_finding(warning) for warning in case.warnings],
        **_present(reason=case.reason, notes=list(case.notes), printed=case.printed),
        **_present(timing=case.timing and asdict(case.timing) | {"bandwidth": case.timing.bandwidth}),
        **(_exploration(case.exploration) if case.exploration else {}),
    }


def _exploration(found: Exploration) -> dict[str, object]:
    if found.params is None:
        return {"tries": found.tries}
    params = {name: _param(value) for name, value in found.params.items()}
    return {"tries": found.tries, "params": params, "matters": found.matters, **_present(entry=found.entry)}


def _param(value: object) -> object:
    """JSON has no NaN, infinity or complex number, so those become text."""
    if isinstance(value, list):
        return list(map(_param, value))
    is_text = isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_text else value


def _finding(finding: Finding) -> dict[str, object]:
    return _present(
        kind=finding.kind,
        warning=finding.is_warning or None,
        message=finding.message,
        title=finding.title,
        mend=finding.mend,
        buffer=finding.buffer,
        count=finding.count,
        first_index=finding.first_index,
        **_place(finding.position),
        launch=finding.launch,
        block=finding.block,
        thread=finding.thread,
        values=[_present(**asdict(value)) for value in finding.values],
        notes=[{"text": note.text, **_place(note.position)} for note in finding.notes],
    )


def _place(position: Position | None) -> dict[str, object]:
    if not position:
        return {}
    return _present(file=position.file, line=position.line or None, column=position.column or None)


def _present(**fields: object) -> dict[str, object]:
    """The fields that are not empty."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}
