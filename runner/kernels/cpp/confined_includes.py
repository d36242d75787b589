"""Refuses the includes that lead out of a confined folder, before NVRTC can open them by itself."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from specrun.confinement import require_readable
from specrun.kernels.compiler import toolkit
from specrun.kernels.cpp.macros import Macros
from specrun.kernels.cpp.tokens import Directive, scan
from specrun.results import Position, mistake

_OPENS_A_FILE = ("include", "include_next", "import", "embed")
_SPLICE = re.compile(r"\\[ \t]*\n")
HEADER_NAME = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')


def require_readable_includes(
    texts: Mapping[str, str], folders: Iterable[str], defines: Iterable[tuple[str, str]]
) -> None:
    """Check the directives of these files, against every folder in which specrun or NVRTC would look."""
    macros, includes = Macros(defines), []
    for path, written in texts.items():
        # The preprocessor joins continued lines first, and reads `%:` as `#`.
        text = _SPLICE.sub("", written).replace("%:", "#")
        for directive in (each for each in scan(text).directives if each.tokens):
            if directive.name == "define":
                macros.define(path, directive)
            elif directive.name in _OPENS_A_FILE:
                includes.append((directive, text, Position(path)))
    searched = [Path(), *map(Path, folders), *toolkit.include_folders()]
    for directive, text, position in includes:
        for name in _header_names(directive, text, macros, position):
            for folder in (Path(position.file).parent, *searched):
                if os.path.exists(header := folder / name.replace("\\", "/")):  # noqa: PTH110 (never raises)
                    require_readable(header, position)


def _header_names(directive: Directive, text: str, macros: Macros, position: Position) -> list[str]:
    """The name that is written, or each name in quotes that its macro can stand for."""
    if written := HEADER_NAME.match(text, directive.tokens[0].start):
        return [written[1] or written[2]]
    words = [word for word in macros.expand(each.text for each in directive.tokens) if not macros.named(word)]
    # A word that the user's files do not define names no file, unless the compiler defines it.
    unclear = [word for word in words if not re.fullmatch(r'"[^"]*"|[^\W_]\w*', word)]
    if unclear:
        title = f"the page cannot tell which file `{text[directive.start : directive.end]}` reads"
        raise mistake(title, position, "Write the header's name in quotes, here or in its macro.")
    return [word[1:-1] for word in words if word.startswith('"')]
