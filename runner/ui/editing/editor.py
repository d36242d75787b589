"""Opens, edits, checks and saves a spec. The page keeps the unsaved text, and sends it with each request."""

from __future__ import annotations

import hashlib
import shlex
import threading
from typing import Literal

from specrun.encoding import decode_text
from specrun.files import rewrite_text
from specrun.results import mistake
from specrun.scaffold.guesses import confirm_guess
from specrun.scaffold.tolerances import set_tolerance
from specrun.spec.cases import load
from specrun.spec.document.reader import MAX_BYTES
from specrun.spec.document.yaml_text import KeyPath, YamlText, as_yaml
from specrun.spec.guesses import guesses_in
from specrun.ui.case_pages import Json
from specrun.ui.editing.checking import check_cases
from specrun.ui.editing.form import form_for, path_of_line
from specrun.ui.folder import as_argument, known_spec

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
        text = _without_its_ranges(YamlText(text).without(path), path)
    elif action == "tolerance":
        text = set_tolerance(text, path, value)
    elif action == "confirm":
        text = confirm_guess(text, value)
    return _editable(text)


def check(spec: str, text: str, allow_python: bool) -> Json:
    """The mistakes in the text, each with the path of its field, and what the first cases will do."""
    known_spec(spec)
    command = shlex.join(["specrun", "explain", as_argument(spec)])
    return check_cases(load(spec, {}, text), spec, text, allow_python) | {"command": command}


def save(spec: str, text: str, version: str) -> Json:
    """Write the text, unless the file is no longer at `version`. Then `on_disk` has what is there."""
    with _saving:
        path = known_spec(spec).resolve()
        old = path.read_bytes()
        if _version(old) != version:
            return {"on_disk": open_spec(spec)}
        content = rewrite_text(path, text, old)
    return {"version": _version(content)}


def _without_its_ranges(text: str, removed: KeyPath) -> str:
    """A param or a buffer that is gone cannot vary."""
    ranges = (
        YamlText(text).find((removed[0], "vary")) if removed[1:-1] in (("params",), ("buffers",)) else None
    )
    for entry in ranges.children() if ranges else ():
        if str(entry.path[-1]).partition(".")[0] == removed[-1]:
            text = YamlText(text).without(entry.path)
    return text


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _editable(text: str) -> Json:
    parsed = YamlText(text)
    guesses = [{"text": each.text, "path": path_of_line(parsed, each.line)} for each in guesses_in(text)]
    return {"text": text, "form": form_for(parsed), "guesses": guesses}
