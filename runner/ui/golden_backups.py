"""Copies of `.golden` folders from before a change, so that the change can be undone."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from specrun.checks.goldens.manifest import MANIFEST
from specrun.results import mistake
from specrun.ui.folder import inside, scratch_folder


class GoldenBackup:
    """Make it before the change, and call `changed` after it."""

    def __init__(self, stores: Iterable[Path]) -> None:
        folder = scratch_folder(os.urandom(8).hex())
        self._copies = {inside(store): folder / str(number) for number, store in enumerate(set(stores))}
        self._manifests: dict[Path, bytes] = {}
        for store, copy in self._copies.items():
            if store.exists():
                shutil.copytree(store, copy, symlinks=True, copy_function=_link_or_copy)

    def changed(self) -> None:
        self._manifests = self._read_manifests()

    def restore(self) -> None:
        if self._read_manifests() != self._manifests:
            fix = "Restore the goldens from version control if you need the older ones."
            raise mistake("this cannot be undone, because the goldens have changed again since", None, fix)
        for store, copy in self._copies.items():
            real = inside(store).resolve()
            if real.exists():
                shutil.move(real, copy.with_suffix(".undone"))
            if copy.exists():
                shutil.move(copy, real)
                # A case that ran with the undone goldens now has an outdated result.
                for folder in real.iterdir():
                    os.utime(folder, follow_symlinks=False)

    def _read_manifests(self) -> dict[Path, bytes]:
        return {file: file.read_bytes() for store in self._copies for file in store.glob(f"*/{MANIFEST}")}


def _link_or_copy(source: str, target: str) -> None:
    """A hard link is enough, because a golden's files are replaced and never written in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
