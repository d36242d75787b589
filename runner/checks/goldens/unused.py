"""Find the files in a golden folder that no case uses, and delete them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from specrun.checks.goldens.manifest import MANIFEST, DamagedGolden, read_manifest, recorded_case
from specrun.checks.goldens.record import locked, write_manifest
from specrun.dtypes import leaves
from specrun.files import UNFINISHED_SUFFIX
from specrun.plan.expected import Expectation, Golden
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of, golden_key


@dataclass(frozen=True)
class UnusedGoldens:
    """The unused `files` in one case's folder, and the `keys` of their manifest entries.

    `is_in_use` says whether other goldens in the folder are still used. If not, the manifest is deleted too.
    """

    folder: Path
    case_id: str
    keys: tuple[str, ...]
    files: tuple[Path, ...]
    is_in_use: bool

    @property
    def size(self) -> int:
        return sum(file.lstat().st_size for file in self.files if file.exists())


def keys_used(plan: Plan) -> frozenset[str]:
    """Every key that a plan's goldens could have: those of the target itself, and of each of its fields."""
    keys = set()
    for checkpoint in checkpoints_of(plan):
        for check in checkpoint.checks:
            if isinstance(check, Expectation) and isinstance(check.expected, Golden):
                view = check.target
                text = view.name if view.is_whole else view.text
                paths = [path for path, _ in leaves(plan.dataset.items[view.name].type)]
                endings = {path[depth:] for path in paths for depth in range(len(path) + 1)}
                keys |= {golden_key(checkpoint.label, ".".join((text, *ending))) for ending in endings}
    return frozenset(keys)


def unused_in(store: Path, used: Mapping[str, frozenset[str] | None]) -> Iterator[UnusedGoldens]:
    """Find unused goldens. `used` maps a case's folder name to the keys in use, or to None if unknown."""
    for folder in sorted(store.iterdir()):
        keys = used.get(folder.name, frozenset())
        if keys is None or folder.is_symlink() or not folder.is_dir():
            continue
        ours = [file for file in sorted(folder.iterdir()) if _is_store_file(file)]
        try:
            entries = read_manifest(folder)
        except DamagedGolden:
            if keys:
                continue
            entries = {}
        kept = {entry.file for key, entry in entries.items() if key in keys}
        if files := tuple(
            file for file in ours if file.name not in kept and not (kept and file.name == MANIFEST)
        ):
            stale = tuple(key for key in entries if key not in keys)
            yield UnusedGoldens(folder, recorded_case(folder), stale, files, bool(kept))


def _is_store_file(file: Path) -> bool:
    """Whether specrun wrote this file. Other files, such as a README, are never deleted."""
    is_data = re.search(r"-[0-9a-f]{12}\.npy$", file.name)
    return file.is_file() and bool(is_data or file.name == MANIFEST or file.name.endswith(UNFINISHED_SUFFIX))


def delete(unused: UnusedGoldens) -> None:
    """Delete unused goldens. The manifest is updated first, so it never lists a missing file."""
    folder = unused.folder
    with locked(folder):
        entries = read_manifest(folder) if unused.is_in_use else {}
        entries = {key: entry for key, entry in entries.items() if key not in unused.keys}
        if entries:
            write_manifest(folder, unused.case_id, entries)
        else:
            (folder / MANIFEST).unlink(missing_ok=True)
        listed = {entry.file for entry in entries.values()}
        for file in (file for file in unused.files if file.name not in listed):
            file.unlink(missing_ok=True)
    with suppress(OSError):  # rmdir removes only empty folders
        folder.rmdir()
        folder.parent.rmdir()
