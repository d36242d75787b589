"""Find the spec files under the paths that the user gave."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SPEC_SUFFIXES = (".yaml", ".yml")


def find_specs(paths: Iterable[str]) -> list[str]:
    """Each spec once, with its path as it was given. A file that is named directly may have any name."""
    specs: dict[str, str] = {}
    for path in paths:
        for spec in _specs_under(path) if os.path.isdir(path) else [path]:  # noqa: PTH112 (Path("") is ".")
            specs.setdefault(os.path.realpath(spec), spec)
    return list(specs.values())


def is_ignored(name: str) -> bool:
    return name.startswith(("_", ".")) or name.endswith(".golden")


def is_spec_name(name: str) -> bool:
    return name.lower().endswith(SPEC_SUFFIXES) and not is_ignored(name)


def _specs_under(top: str) -> Iterator[str]:
    # An unreadable folder is returned as if it were a spec, so that it is reported and not silently skipped.
    unreadable: list[OSError] = []
    visited = set()
    for folder, folders, files in os.walk(top, onerror=unreadable.append, followlinks=True):
        if (real := Path(folder).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_ignored(name))
        yield from (os.path.join(folder, name) for name in sorted(files) if is_spec_name(name))  # noqa: PTH118
    yield from (error.filename for error in unreadable)
