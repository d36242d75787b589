"""Render the templates of an export. The filters escape users' text, so that it never becomes code."""

from __future__ import annotations

import math
from functools import cache
from pathlib import Path

import jinja2

from specrun.kernels.cpp.defines import is_library_macro
from specrun.reports.text import one_line
from specrun.results import Position

_ESCAPES = {'"': '\\"', "\\": "\\\\", "?": "\\?", "\n": "\\n"}


def literal(text: str) -> str:
    """A C string literal. It is also safe inside a `//` comment."""
    codes = text.encode("utf-8", "replace")
    escaped = (
        _ESCAPES.get(chr(code)) or (chr(code) if 32 <= code < 127 else f"\\{code:03o}") for code in codes
    )
    return f'"{"".join(escaped)}"'


def printable(text: str | Position) -> str:
    """A C string literal for printing. A position loses its folder, since the program may be moved."""
    if isinstance(text, Position):
        text = f"{Path(text.file).name}:{text.line}"
    return literal(one_line(text))


def real(number: float) -> str:
    if math.isfinite(number):
        return repr(float(number))
    return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": literal, "printable": printable, "real": real}
    environment.tests["for_a_library"] = is_library_macro
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
