"""The files that a run depends on, and the wait for one of them to change."""

from __future__ import annotations

import io
import os
import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.execute.suite.discovery import SPEC_SUFFIXES
from specrun.kernels.compile import headers_read
from specrun.kernels.module import Module
from specrun.results import Position, RunResult

if TYPE_CHECKING:
    from specrun.plan.model import Plan

_SOURCE_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".ptx", ".cubin", ".fatbin", ".j2")


class WatchedFiles:
    """A broken spec does not tell which files it needs, so any input beside a known file counts too.

    The files' own times decide what changed, and the system's events only wake the wait. So a save in the
    middle of a run is not lost, and a network folder, which sends no events, works as well.
    """

    def __init__(self, paths: Sequence[str], ignored: Path | None) -> None:
        self._given = [Path(path).resolve() for path in paths]
        self._ignored = ignored and ignored.resolve()
        self._files = {path for path in self._given if not path.is_dir()}
        self._marked_at = 0
        self._stamps: dict[Path, int] = {}

    def mark(self) -> None:
        """A run is about to read the files."""
        self._marked_at = time.time_ns()
        self._stamps = self._look()

    def learn(self, plans: Sequence[Plan], result: RunResult) -> None:
        headers = {Path(header).resolve() for header in headers_read() if Path(header).is_file()}
        self._files |= headers | _files_named_in((plans, result))
        older = {file: stamp for file, stamp in self._look().items() if stamp < self._marked_at}
        self._stamps = older | self._stamps

    def wait(self) -> set[Path]:
        """The files that changed since the mark, as soon as there are any."""
        from watchfiles import watch

        while not (changed := self._changed()):
            with suppress(FileNotFoundError):  # a folder has just gone
                events = watch(
                    *self._folders(),
                    watch_filter=None,
                    debounce=200,
                    step=10,
                    rust_timeout=500,
                    yield_on_timeout=True,
                    recursive=False,
                    ignore_permission_denied=True,
                )
                next(events)
        return changed

    def _changed(self) -> set[Path]:
        return {file for file, _ in self._look().items() ^ self._stamps.items()}

    def _folders(self) -> set[Path]:
        folders = {file.parent for file in self._files}
        for top in self._given:
            for folder, inner, _ in os.walk(top):
                inner[:] = [name for name in inner if not name.startswith(".")]
                folders.add(Path(folder))
        return {folder for folder in folders if folder.is_dir() and not self._is_written_by_runs(folder)}

    def _is_written_by_runs(self, folder: Path) -> bool:
        saved = self._ignored and self._ignored in folder.parents
        return bool(saved) or any(part.endswith(".golden") for part in folder.parts)

    def _look(self) -> dict[Path, int]:
        from specrun.data.files import SUFFIXES

        suffixes = {*SPEC_SUFFIXES, *_SOURCE_SUFFIXES, *SUFFIXES}
        beside = (file for folder in self._folders() for file in folder.glob("[!.~]*"))
        stamps = {}
        for file in self._files.union(file for file in beside if file.suffix.lower() in suffixes):
            with suppress(OSError):
                stamps[file] = file.stat().st_ctime_ns
        return stamps


def _files_named_in(value: object) -> set[Path]:
    """A pickler visits every part of a value, whatever its shape."""
    names: set[str | Path] = set()

    class Finder(pickle.Pickler):
        def persistent_id(self, part: object) -> object:
            if isinstance(part, Module):
                names.update(part.files)
            elif isinstance(part, Position | Path):
                names.add(part.file if isinstance(part, Position) else part)
            else:
                return None
            return "found"

    Finder(io.BytesIO()).dump(value)
    return {Path(name).resolve() for name in names if Path(name).is_file()}
