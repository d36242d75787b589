"""Escape text so that it is safe to display, and color it for a terminal."""

from __future__ import annotations

import os
import re
from typing import Literal, TextIO

# Control characters except newline and tab, bidirectional controls, line separators and invalid code points.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

Style = Literal["bold", "dim", "red", "green", "yellow", "blue"]
_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "red": "1;31",
    "green": "32",
    "yellow": "33",
    "blue": "1;34",
}


def harmless(text: str) -> str:
    """Replace with backslash escapes the characters that a terminal would act on, or that XML forbids."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return harmless(text).replace("\n", "\\n")


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "0") not in ("", "0") or is_terminal(stream)


def paint(text: str, style: Style, color: bool) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if color else text
