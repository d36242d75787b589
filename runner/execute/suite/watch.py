"""Implements `--watch`: find the files that a run depends on, and wait for one of them to change."""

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
    """The files that `--watch` waits on.

    A broken spec does not reveal which files it needs, so every spec, source or data file beside a known file
    is watched too. Changes are detected by comparing file times, and file system events only end the wait
    early. So a file saved during a run is not missed, and network folders, which send no events, work too.
    """

    def __init__(self, paths: Sequence[str], ignored: Sequence[Path]) -> None:
        self._given = [Path(path).resolve() for path in paths]
        self._ignored = {path.resolve() for path in ignored}
        self._files = {path for path in self._given if not path.is_dir()}
        self._marked_at = 0
        self._times: dict[Path, int] = {}

    def mark(self) -> None:
        """Record the files' times. Call this just before a run."""
        self._marked_at = time.time_ns()
        self._times = self._change_times()

    def learn(self, plans: Sequence[Plan], result: RunResult) -> None:
        """Add the files that a finished run turned out to depend on."""
        headers = {Path(header).resolve() for header in headers_read() if Path(header).is_file()}
        self._files |= headers | files_named_in((plans, result))
        older = {
            file: changed_at
            for file, changed_at in self._change_times().items()
            if changed_at < self._marked_at
        }
        self._times = older | self._times

    def wait(self) -> set[Path]:
        """Wait until files have changed since `mark`, and return them."""
        from watchfiles import watch

        while not (changed := self._changed()):
            with suppress(FileNotFoundError):  # a folder was just deleted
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
        return {file for file, _ in self._change_times().items() ^ self._times.items()}

    def _folders(self) -> set[Path]:
        folders = {file.parent for file in self._files}
        for top in self._given:
            for folder, inner, _ in os.walk(top):
                inner[:] = [name for name in inner if not name.startswith(".")]
                folders.add(Path(folder))
        return {folder for folder in folders if folder.is_dir() and not self._is_written_by_runs(folder)}

    def _is_written_by_runs(self, folder: Path) -> bool:
        saved = not self._ignored.isdisjoint(folder.parents)
        return saved or any(part.endswith(".golden") for part in folder.parts)

    def _change_times(self) -> dict[Path, int]:
        from specrun.data.files import SUFFIXES

        suffixes = {*SPEC_SUFFIXES, *_SOURCE_SUFFIXES, *SUFFIXES}
        beside = (file for folder in self._folders() for file in folder.glob("[!.~]*"))
        times = {}
        for file in (
            self._files.union(file for file in beside if file.suffix.lower() in suffixes) - self._ignored
        ):
            with suppress(OSError):
                times[file] = file.stat().st_ctime_ns
        return times


def files_named_in(value: object) -> set[Path]:
    """The files that a value refers to. A pickler is used because it visits every nested object."""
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
