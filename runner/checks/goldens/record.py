"""Write staged goldens into the store, so that whatever stops it leaves the old ones or the new, whole."""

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

_MOST_NOTES = 20


@dataclass(frozen=True)
class StagedGolden:
    """A golden that waits in `file`. `change` says how it differs from the one that it would replace."""

    key: str
    entry: ManifestEntry
    file: Path
    change: str


@dataclass(frozen=True)
class Recording:
    folder: str
    case_id: str
    goldens: tuple[StagedGolden, ...]


def accept(result: CaseResult, recording: Recording, folder: Path | None = None) -> CaseResult:
    """Record a case's staged goldens, and give its result as it then stands."""
    folder = folder or Path(recording.folder)
    try:
        commit(folder, recording)
    except (OSError, DamagedGolden) as error:
        title = f"`{folder}` cannot be written: {getattr(error, 'strerror', None) or error}"
        failure = Finding("limit", title, Position(result.spec), mend="The old goldens are as they were.")
        return replace(result, status="error", findings=(failure, *result.findings))
    finally:
        for golden in recording.goldens:
            golden.file.unlink(missing_ok=True)
    notes = [f"golden `{golden.key}` {golden.change}" for golden in recording.goldens]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"golden files also written: {len(notes) - _MOST_NOTES:,}"]
    return replace(result, status="passed", findings=(), notes=(*result.notes, *notes))


def commit(folder: Path, recording: Recording) -> None:
    """Data files have new names, so nothing changes for a reader until the manifest is swapped."""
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
    """The folder must be `locked`."""
    with replacing(folder / MANIFEST) as file:
        file.write(manifest_text(case_id, entries).encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs from writing a case's folder. The system lets go of it if this process is killed."""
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
