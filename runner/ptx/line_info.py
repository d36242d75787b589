"""Read and rewrite the `.file` and `.loc` directives that map compiled PTX back to its source.

This works on the text, so it also serves for PTX that the assembler or the parser refuses.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from specrun.results import Position

_FILE = re.compile(r'(\.file\s+(\d+)\s+)"((?:\\.|[^"\\\n])*)"')
_LOC = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)")


def line_files(ptx: str) -> dict[int, str]:
    """Return the path for each `.file` number."""
    return {int(match[2]): _unescaped(match[3]) for match in _FILE.finditer(ptx)}


def _unescaped(text: str) -> str:
    escape = re.compile(rb"\\([0-3][0-7]{2})|\\(.)")
    return os.fsdecode(escape.sub(lambda match: match[2] or bytes([int(match[1], 8)]), os.fsencode(text)))


def with_files_as_given(ptx: str, paths: Iterable[str]) -> str:
    """Restore the user's spelling of each `.file` path for findings. NVRTC makes them absolute."""
    given = {os.path.abspath(path): path for path in set(paths) if '"' not in path}  # noqa: PTH100

    def restore(match: re.Match[str]) -> str:
        path = given.get(os.path.abspath(_unescaped(match[3])))  # noqa: PTH100
        return f'{match[1]}"{path}"' if path else match[0]

    return _FILE.sub(restore, ptx)


def source_of_line(ptx: str, line: int) -> Position | None:
    """Return the source position that a line of compiled PTX came from."""
    places, files = _LOC.findall("\n".join(ptx.split("\n")[:line])), line_files(ptx)
    for file, source_line, column in reversed(places):
        if int(source_line) and int(file) in files:
            return Position(files[int(file)], int(source_line), int(column))
    return None
