"""Opens, edits, checks and saves a spec. The page keeps the unsaved text, and sends it with each request."""

from __future__ import annotations

import hashlib
import shlex
import threading
from pathlib import Path
from typing import Literal

from specrun.encoding import decode_text
from specrun.execute.case.internal_errors import result_of_exception
from specrun.explain.case import explain_case
from specrun.files import rewrite_text
from specrun.reports.text import harmless
from specrun.results import CaseResult, Finding, distinct, mistake
from specrun.scaffold.guesses import confirm_guess
from specrun.scaffold.tolerances import set_tolerance
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.spec.document.reader import MAX_BYTES
from specrun.spec.document.yaml_text import KeyPath, YamlText, as_yaml
from specrun.spec.guesses import guesses_in
from specrun.ui.advice import for_the_page
from specrun.ui.case_pages import Json
from specrun.ui.editing.form import form_for, path_at, path_of_line
from specrun.ui.folder import known_spec

# Checking a case compiles its kernels, so only the first few are checked while the user types.
_CASES_CHECKED = 4
_saving = threading.Lock()


def open_spec(spec: str) -> Json:
    """`version` identifies the file's contents, and must be given to `save`."""
    path = known_spec(spec)
    if path.stat().st_size > MAX_BYTES:
        raise mistake(f"`{spec}` is too large to be a spec", None, kind="limit")
    content = path.read_bytes()
    return _editable(decode_text(content)) | {"version": _version(content)}


def edit(
    text: str,
    action: Literal["read", "set", "add", "remove", "tolerance", "confirm"],
    path: KeyPath = (),
    value: str = "",
) -> Json:
    """Make one change to the text. `read` makes none, for a text that was typed by hand."""
    if action == "add" and YamlText(text).find(path):
        raise mistake(f"there is already a `{path[-1]}`", None, "Choose another name.")
    if action in ("set", "add"):
        text = YamlText(text).with_value(path, as_yaml(value))
    elif action == "remove":
        text = YamlText(text).without(path)
    elif action == "tolerance":
        text = set_tolerance(text, path, value)
    elif action == "confirm":
        text = confirm_guess(text, value)
    return _editable(text)


def check(spec: str, text: str, allow_python: bool) -> Json:
    """The mistakes in the text, each with the path of its field, and what the first cases will do."""
    known_spec(spec)
    cases = load(spec, {}, text)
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
        "command": shlex.join(["specrun", "explain", spec]),
    }


def save(spec: str, text: str, version: str) -> Json:
    """Write the text, unless the file is no longer at `version`. Then `on_disk` has what is there."""
    with _saving:
        path = known_spec(spec).resolve()
        old = path.read_bytes()
        if _version(old) != version:
            return {"on_disk": open_spec(spec)}
        content = rewrite_text(path, text, old)
    return {"version": _version(content)}


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _editable(text: str) -> Json:
    parsed = YamlText(text)
    guesses = [{"text": each.text, "path": path_of_line(parsed, each.line)} for each in guesses_in(text)]
    return {"text": text, "form": form_for(parsed), "guesses": guesses}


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
    return found | {"place": f"line {at.line}", "path": path_at(parsed, offset), "span": span}
