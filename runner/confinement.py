"""Limits which files a spec may name. Only `specrun ui` sets a limit, since its users can edit specs.

Whatever opens a file that a spec names calls `require_readable` first.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from specrun.results import Position, mistake

_folders: list[Path] = []


def confine_to(folders: Iterable[Path]) -> None:
    """From now on, specs in this process may name only files below these folders."""
    _folders[:] = [folder.resolve() for folder in folders]


def is_confined() -> bool:
    return bool(_folders) and Path("/") not in _folders


def is_readable(path: Path | str) -> bool:
    if not is_confined() or "\0" in str(path):  # which no file has in its name
        return True
    return any(map(Path(os.path.realpath(path)).is_relative_to, _folders))


def require_readable(path: Path | str, position: Position | None) -> None:
    if not is_readable(path):
        fix = "Copy it into the folder, or have `specrun ui` started with `--allow-read` and its folder."
        raise mistake(f"`{path}` is outside the folder that this page works in", position, fix)
