"""Move staged goldens into the golden folder atomically: an interruption leaves the old ones or the new."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.checks.goldens.manifest import (
    MANIFEST,
    DamagedGolden,
    ManifestEntry,
    NewerGoldenFormat,
    manifest_text,
    read_manifest,
)
from specrun.files import replacing
from specrun.results import CaseResult, Finding, Position

_MAX_NOTES = 20


@dataclass(frozen=True)
class StagedGolden:
    """A new golden in a temporary `file`. `change` says how it differs from the one it would replace."""

    key: str
    entry: ManifestEntry
    file: Path
    change: str


@dataclass(frozen=True)
class Recording:
    """The staged goldens of one case, and the `folder` that they are recorded in if accepted."""

    folder: str
    case_id: str
    goldens: tuple[StagedGolden, ...]


def accept(result: CaseResult, recording: Recording, folder: Path | None = None) -> CaseResult:
    """Record a case's staged goldens, and return its updated result."""
    folder = folder or Path(recording.folder)
    try:
        commit(folder, recording)
    except (OSError, DamagedGolden) as error:
        title = f"`{folder}` cannot be written: {getattr(error, 'strerror', None) or error}"
        failure = Finding("limit", title, Position(result.spec), mend="The old goldens are unchanged.")
        return replace(result, status="error", findings=(failure, *result.findings))
    finally:
        for golden in recording.goldens:
            golden.file.unlink(missing_ok=True)
    notes = [f"golden `{golden.key}` {golden.change}" for golden in recording.goldens]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"golden files also written: {len(notes) - _MAX_NOTES:,}"]
    return replace(result, status="passed", findings=(), notes=(*result.notes, *notes))


def commit(folder: Path, recording: Recording) -> None:
    """Copy the data files in under new names, and then replace the manifest in one step."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        try:
            old = read_manifest(folder)
        except NewerGoldenFormat:
            raise
        except DamagedGolden:
            old = {}
        entries = old | {golden.key: golden.entry for golden in recording.goldens}
        added = [
            golden.entry.file for golden in recording.goldens if not (folder / golden.entry.file).exists()
        ]
        try:
            for golden in recording.goldens:
                with golden.file.open("rb") as source, replacing(folder / golden.entry.file) as file:
                    shutil.copyfileobj(source, file, 1 << 22)
            write_manifest(folder, recording.case_id, entries)
        except OSError:
            _remove(folder, added)
            raise
        _remove(folder, {entry.file for entry in old.values()} - {entry.file for entry in entries.values()})


def write_manifest(folder: Path, case_id: str, entries: Mapping[str, ManifestEntry]) -> None:
    """Replace the manifest atomically. The caller must have the folder `locked`."""
    with replacing(folder / MANIFEST) as file:
        file.write(manifest_text(case_id, entries).encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a case's folder against other processes. The lock is released even if this process is killed."""
    if folder.is_symlink():
        raise DamagedGolden(folder, "is a link, and could lead outside the golden folder")
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        with suppress(OSError):
            (folder / name).unlink()
