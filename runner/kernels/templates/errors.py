"""Turn an exception from rendering a template into a finding at the template's line."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable

from jinja2 import TemplateError, TemplateNotFound, TemplateSyntaxError, UndefinedError
from jinja2.exceptions import SecurityError

from specrun.kernels.templates import source_map
from specrun.kernels.templates.sandbox import LimitExceeded
from specrun.results import Position, Problem, mistake, suggest

_BRACES = "If these braces are C++, put a space between them, or wrap them in `{% raw %}` and `{% endraw %}`."
_SIMPLER = "Let a loop in the kernel do the repeating."


def explain(error: Exception, origin: Position, names: Iterable[str]) -> Problem:
    """Return the problem for an exception. `names` are those that the template could use."""
    if isinstance(error, TemplateSyntaxError):
        at = Position(error.filename or origin.file, error.lineno)
        fix = _BRACES if "print statement" in str(error.message) or "'}'" in str(error.message) else ""
        return mistake(f"this template cannot be read: {_plain(error.message or '')}", at, fix)
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if source_map.is_marked(frame.filename)
    ]
    at = Position(frames[-1].filename, frames[-1].lineno or 0) if frames else origin
    match error:
        case UndefinedError():
            return _undefined(str(error), at, names)
        case SecurityError():
            fix = "A template sees only its settings, params, types and buffers."
            return mistake("a template's sandbox does not allow this", at, fix, detail=_plain(str(error)))
        case TemplateNotFound():
            fix = "The name is relative to the template's folder, and cannot leave it."
            return mistake(f"there is no template `{error.name}` to include", at, fix)
        case LimitExceeded():
            return mistake(str(error), at, _SIMPLER, kind="limit")
        case RecursionError():
            return mistake("this template nests or calls itself too deeply", at, _SIMPLER, kind="limit")
        case OverflowError() | MemoryError():
            return mistake("a range or a number here is too large for a template", at, _SIMPLER, kind="limit")
        case ZeroDivisionError():
            return mistake("this template divides by zero", at, "Check the divisor.")
    fix = "Check its values. A setting is text unless it is written as a number or as `{{ formula }}`."
    is_jinjas = isinstance(error, TemplateError) or str(error).startswith("macro")
    detail = _plain(str(error)) if is_jinjas else ""
    return mistake("this line of the template cannot be computed", at, fix, detail=detail)


def _undefined(message: str, at: Position, names: Iterable[str]) -> Problem:
    if found := re.fullmatch(r"'(.*)' is undefined", message):
        fix = f"{suggest(found[1], names, 'names')} A template gets its names from `params` and `with`."
        return mistake(f"`{found[1]}` is undefined in this template", at, fix)
    if found := re.search(r"has no (?:attribute|element) '?(.*?)'?$", message):
        fix = "Check the name. A buffer has `ctype`, `shape`, `size` and `type`."
        return mistake(f"`{found[1]}` is undefined here", at, fix)
    return mistake(f"something here is undefined: {_plain(message)}", at)


def _plain(message: str) -> str:
    return message.replace("'", "`").rstrip(".")[:300]
