"""Move staged goldens into the golden folder atomically: an interruption leaves the old ones or the new."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from specrun.checks.goldens.manifest import (
    MANIFEST,
    DamagedGolden,
    ManifestEntry,
    NewerGoldenFormat,
    manifest_text,
    read_manifest,
)
from specrun.files import replacing
from specrun.results import CaseResult, Finding, Position, status_of

_MAX_NOTES = 20


# How a staged golden relates to the recorded one. A `restored` one equals a golden whose file is damaged.
GoldenStatus = Literal["new", "changed", "stale", "restored"]


@dataclass(frozen=True)
class StagedGolden:
    """A new golden in a temporary `file`. `change` says how it differs from the one it would replace.

    `output` names its expectation, which is at `position` and follows the launch `label`. `replaces` is the
    checksum of the golden that it was compared with.
    """

    key: str
    entry: ManifestEntry
    file: Path
    change: str
    status: GoldenStatus = "new"
    output: str = ""
    replaces: str | None = None
    position: Position | None = None
    label: str = ""

    def resolves(self, finding: Finding) -> bool:
        return (finding.position, finding.launch or "") == (self.position, self.label)


@dataclass(frozen=True)
class Recording:
    """The staged goldens of one case."""

    case_id: str
    goldens: tuple[StagedGolden, ...]


def accept(result: CaseResult, recording: Recording, folder: Path) -> CaseResult:
    """Record staged goldens in `folder`, and return the result without the findings that they resolve."""
    if not recording.goldens:
        return result
    try:
        commit(folder, recording)
    except (OSError, DamagedGolden) as error:
        return unwritable(result, folder, error)
    finally:
        for golden in recording.goldens:
            golden.file.unlink(missing_ok=True)
    notes = [f"golden `{golden.key}` {golden.change}" for golden in recording.goldens]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"golden files also written: {len(notes) - _MAX_NOTES:,}"]
    resolved = {(golden.position, golden.label) for golden in recording.goldens}
    left = tuple(each for each in result.findings if (each.position, each.launch or "") not in resolved)
    return replace(result, status=status_of(left), findings=left, notes=(*result.notes, *notes))


def unwritable(result: CaseResult, folder: Path, error: Exception) -> CaseResult:
    title = f"`{folder}` cannot be written: {getattr(error, 'strerror', None) or error}"
    failure = Finding("limit", title, Position(result.spec), mend="The old goldens are unchanged.")
    return replace(result, status="error", findings=(failure, *result.findings))


def move_folders(moves: Sequence[tuple[Path, Path, str]], keep: Collection[Path] = ()) -> None:
    """For each (source, folder, case id), move the goldens in `source` to `folder`.

    Whatever is in the way is renamed and not deleted. An interruption therefore loses nothing: every golden
    is in some folder with its manifest, where its fingerprint finds it again.
    """
    aside = {folder: _unused_name(folder) for _, folder, _ in moves if folder.exists()}
    for folder, name in aside.items():
        folder.rename(name)
    for source, folder, case_id in moves:
        draft = _unused_name(folder)
        shutil.copytree(aside.get(source, source), draft)
        write_manifest(draft, case_id, read_manifest(draft))
        draft.rename(folder)
    for source in {aside.get(source, source) for source, _, _ in moves if source not in keep}:
        shutil.rmtree(source)
        with suppress(OSError):  # rmdir removes only an empty folder
            source.parent.rmdir()


def _unused_name(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-{os.urandom(4).hex()}")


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
