"""Read the lines of specs and kernels that findings point at."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from specrun.encoding import decode_text
from specrun.reports.text import harmless
from specrun.results import Position

_MAX_FILE_BYTES = 32 << 20
_MAX_WIDTH = 140


@dataclass(frozen=True)
class SourceLine:
    """An escaped line, split around the `marked` part that a finding points at. Long lines are shortened."""

    number: int
    before: str
    marked: str = ""
    after: str = ""


def width(text: str) -> int:
    """The number of columns that this text takes in a terminal."""
    shown = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in shown)


class SourceFiles:
    """A cache of the lines of source files. Make a new one for each run, since files can change."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}

    def around(self, position: Position, context: int = 0) -> list[SourceLine]:
        """The line at a position and `context` lines on each side, or none if the file cannot be read."""
        if position.file not in self._files:
            self._files[position.file] = _read(Path(position.file))
        lines = self._files[position.file]
        if not 1 <= position.line <= len(lines):
            return []
        last = max(position.line, len(lines) if lines[-1] else len(lines) - 1)
        numbers = range(max(1, position.line - context), min(last, position.line + context) + 1)
        return [_line(number, lines[number - 1], position) for number in numbers]


def _read(path: Path) -> list[str]:
    try:
        readable = path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES
        return decode_text(path.read_bytes()).split("\n") if readable else []
    except (OSError, ValueError):
        return []


def _line(number: int, text: str, position: Position) -> SourceLine:
    text = text.rstrip()
    if number != position.line or not position.column:
        return SourceLine(number, _shown(_cut(text, _MAX_WIDTH)))
    start = position.column - 1
    end = start + max(1, position.length)
    before = text[:start] if start <= _MAX_WIDTH - 40 else "..." + text[start - 40 : start]
    marked = _cut(text[start:end], _MAX_WIDTH - len(before)) or " "
    after = _cut(text[end:], max(20, _MAX_WIDTH - len(before) - len(marked)))
    return SourceLine(number, _shown(before), _shown(marked), _shown(after))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "..."


def _shown(text: str) -> str:
    return harmless(text).replace("\t", "    ")
