"""Keep track of the template line that each rendered line came from.

Every line of a template's text is given a mark just before its end, and the marks are taken out afterwards.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from functools import lru_cache

from jinja2 import Environment
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_DATA, Token, TokenStream

from specrun.results import Position

# Unicode keeps these two for a program's own use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARK = re.compile(f"{_OPEN}(\\d+):(\\d+){_CLOSE}")

_files: list[str] = []
_files_lock = threading.Lock()


def is_marked(file: str) -> bool:
    return file in _files


def mark(text: str, file: str, first_line: int = 1) -> str:
    with _files_lock:
        if file not in _files:
            _files.append(file)
    *whole, rest = text.replace(_OPEN, "").split("\n")
    number = _files.index(file)
    return (
        "".join(f"{line}{_OPEN}{number}:{at}{_CLOSE}\n" for at, line in enumerate(whole, first_line)) + rest
    )


@lru_cache(maxsize=32)
def moved(text: str, place: Position) -> str:
    """The text with every one of its lines marked as coming from one place."""
    line_end = mark("\n", place.file, place.line)
    return _MARK.sub("", text).replace("\n", line_end)


class LineMarks(Extension):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.filters["trim"] = _trim

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        file = stream.filename or ""
        mark("", file)
        for token in stream:
            is_text = token.type == TOKEN_DATA
            yield Token(token.lineno, token.type, mark(token.value, file, token.lineno)) if is_text else token


def _trim(text: object, chars: str | None = None) -> str:
    """Jinja's `trim`, to which marks are white space."""
    if chars is not None:
        return _MARK.sub("", str(text)).strip(chars)
    pieces = str(text).split("\n")
    kept = [number for number, piece in enumerate(pieces) if _MARK.sub("", piece).strip()]
    if not kept:
        return ""
    return "\n".join([*pieces[kept[0] : kept[-1]], _MARK.sub("", pieces[kept[-1]])]).strip()


@lru_cache(maxsize=32)
def unmark(text: str, origin: Position) -> tuple[str, tuple[Position, ...]]:
    """The rendered code and each line's place, without the blank lines that tags leave behind."""
    found: list[tuple[str, Position]] = []
    place = origin
    # A value with several lines has no marks of its own, and belongs to the line that it ends on.
    for line in reversed(text.split("\n")):
        if marks := _MARK.findall(line):
            place = Position(_files[int(marks[-1][0])], int(marks[-1][1]))
        found.append((_MARK.sub("", line), place))
    kept: list[tuple[str, Position]] = []
    for line, place in reversed(found):
        previous = kept[-1][0] if kept else ""
        # An indented tag leaves spaces, and a line that is meant to be blank none. One may also end a macro.
        if line.strip() or (previous and not line) or previous.endswith("\\"):
            kept.append((line.rstrip(), place))
    if kept and not kept[-1][0]:
        kept.pop()
    return "".join(f"{line}\n" for line, _ in kept), tuple(place for _, place in kept)
