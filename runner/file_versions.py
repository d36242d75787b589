"""Identifies a version of a data file, so that what was read from it can be cached until it changes."""

from __future__ import annotations

import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from specrun.confinement import require_readable
from specrun.results import Finding, Note, Position, Problem, mistake, suggest


@dataclass(frozen=True)
class FileVersion:
    """A cache key for a file: its path, its modification and change times, and its size."""

    path: Path
    changed: tuple[int, int]
    size: int


class UnreadableFile(Exception):
    """An error in a data file. `line` is in the file, and `key` is the spec key to report it at."""

    def __init__(self, title: str, mend: str = "", line: int = 0, key: str = "file") -> None:
        super().__init__(title, mend, line, key)
        self.title, self.mend, self.line, self.key = title, mend, line, key


@contextmanager
def reporting_errors(path: Path, position: Position, places: Mapping[str, Position]) -> Iterator[None]:
    """Report an error in a data file at the spec key that it concerns, from `places`, or at `position`."""
    try:
        yield
    except UnreadableFile as error:
        notes = (Note("It is on this line", Position(str(path), error.line)),) if error.line else ()
        place = places.get(error.key, position)
        raise Problem(Finding("spec", error.title, place, mend=error.mend, notes=notes)) from None
    except OSError as error:
        raise mistake(f"`{path}` cannot be read: {str(error.strerror).lower()}", position) from None
    except MemoryError:
        title = f"the data in `{path.name}` does not fit in memory"
        raise mistake(title, position, "Use less of it, saved as .npy.", kind="limit") from None


def version_of(path: Path, position: Position) -> FileVersion:
    require_readable(path, position)
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise mistake(f"there is no file `{path}`", position, _near(path)) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "that is not a file name"
        raise mistake(f"`{path}` cannot be read: {reason.lower()}", position) from None
    if not stat.S_ISREG(status.st_mode):
        raise mistake(f"`{path}` is not an ordinary file", position, "Name a data file, not a folder.")
    return FileVersion(path.absolute(), (status.st_mtime_ns, status.st_ctime_ns), status.st_size)


def _near(path: Path) -> str:
    advice = "A file name is relative to the folder of the spec that holds it."
    if "\\" in path.name:
        return "Write `/` between folders, not `\\`."
    try:
        names = sorted(other.name for other in path.parent.iterdir() if other.is_file())
    except OSError:
        return advice
    nearest = suggest(path.name, names, "files")
    return nearest if nearest.startswith("Did") else advice
