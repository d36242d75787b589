"""Keep track of the template line that each rendered line came from.

Every line of a template's text is given a mark just before its end, and the marks are taken out afterwards.
A rendered line whose end follows a tag, as after `{%- endfor %}`, maps to the line where it began.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from functools import lru_cache

from jinja2 import Environment
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_BLOCK_END, TOKEN_DATA, TOKEN_VARIABLE_BEGIN, Token, TokenStream

from specrun.results import Position

# Unicode keeps these two for a program's own use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
# A mark's flags: only a tag stands before this line end; the next template line begins with output.
_AFTER_TAG, _LEADS_ON = "t", "n"
_MARK = re.compile(f"{_OPEN}(\\d+):(\\d+)({_AFTER_TAG}?)({_LEADS_ON}?){_CLOSE}")

_files: list[str] = []
_files_lock = threading.Lock()


def is_marked(file: str) -> bool:
    return file in _files


def mark(text: str, file: str, first_line: int = 1, before: str = "", after: str = "") -> str:
    """Put a mark before each line end.

    `before` and `after` are the types of the neighbouring Jinja tokens.
    """
    with _files_lock:
        if file not in _files:
            _files.append(file)
    *complete, rest = text.replace(_OPEN, "").split("\n")
    number, marked = _files.index(file), []
    for index, line in enumerate(complete):
        is_after_tag = index == 0 and before == TOKEN_BLOCK_END and not line.strip()
        leads_on = index + 1 < len(complete) or bool(rest.strip()) or after == TOKEN_VARIABLE_BEGIN
        flags = _AFTER_TAG * is_after_tag + _LEADS_ON * leads_on
        marked.append(f"{line}{_OPEN}{number}:{first_line + index}{flags}{_CLOSE}\n")
    return "".join(marked) + rest


@lru_cache(maxsize=32)
def attribute_to(text: str, place: Position) -> str:
    """Return the text with all its lines marked as coming from one position."""
    line_end = mark("\n", place.file, place.line)
    return _MARK.sub("", text).replace("\n", line_end)


class LineMarks(Extension):
    """A Jinja extension that marks the line ends in a template's literal text."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.filters["trim"] = _trim

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        file = stream.filename or ""
        mark("", file)
        before = ""
        for token in stream:
            if token.type == TOKEN_DATA:
                text = mark(token.value, file, token.lineno, before, after=stream.current.type)
                yield Token(token.lineno, token.type, text)
            else:
                yield token
            before = token.type


def _trim(text: object, chars: str | None = None) -> str:
    """Jinja's `trim` filter, changed to treat marks as white space."""
    if chars is not None:
        return _MARK.sub("", str(text)).strip(chars)
    pieces = str(text).split("\n")
    kept = [number for number, piece in enumerate(pieces) if _MARK.sub("", piece).strip()]
    if not kept:
        return ""
    return "\n".join([*pieces[kept[0] : kept[-1]], _MARK.sub("", pieces[kept[-1]])]).strip()


@lru_cache(maxsize=32)
def unmark(text: str, origin: Position) -> tuple[str, tuple[Position, ...]]:
    """Return the rendered code and each line's position, without the blank lines that tags leave behind."""
    found: list[tuple[str, Position]] = []
    place, marked = origin, text.split("\n")
    # A value with several lines has no marks of its own, and belongs to the line that it ends on.
    for line, own in zip(reversed(marked), reversed(list(_positions(marked))), strict=True):
        place = own or place
        found.append((_MARK.sub("", line), place))
    kept: list[tuple[str, Position]] = []
    for line, place in reversed(found):
        previous = kept[-1][0] if kept else ""
        # A line of spaces is left by an indented tag. An empty one is deliberate, or ends a `#define`.
        if line.strip() or (previous and not line) or previous.endswith("\\"):
            kept.append((line.rstrip(), place))
    if kept and not kept[-1][0]:
        kept.pop()
    return "".join(f"{line}\n" for line, _ in kept), tuple(place for _, place in kept)


def _positions(marked: list[str]) -> Iterator[Position | None]:
    """Yield the position of each line, or None if it has no mark."""
    began = None
    for line in marked:
        if not (marks := _MARK.findall(line)):
            yield None
            continue
        number, at, after_tag, leads_on = marks[-1]
        ended = Position(_files[int(number)], int(at))
        yield began if began and after_tag else ended
        began = Position(ended.file, ended.line + 1) if leads_on else None
