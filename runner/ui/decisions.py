"""The latest decisions of the golden review. They are kept in files, so that Undo works after a restart."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from specrun.checks.goldens.manifest import MANIFEST
from specrun.files import replacing
from specrun.results import mistake
from specrun.ui.folder import STATE, inside, is_inside, state_folder

_MAX_KEPT = 100
_FOLDER, _INDEX = "decisions", "decision.json"


class _Decision(BaseModel, frozen=True):
    """What a decision changed. Beside it is a numbered copy of each of `stores`, from before the change.

    `manifests` has the digests of their manifests after it, and `created` the files that it added.
    """

    text: str
    stores: list[Path]
    manifests: dict[str, str]
    created: list[Path]


@contextmanager
def undoable(text: str, stores: Iterable[Path] = (), created: Iterable[Path] = ()) -> Iterator[None]:
    """Record a change to these `.golden` folders, even one that fails halfway."""
    stores = [inside(store).relative_to(Path.cwd()) for store in {each.resolve() for each in stores}]
    folder = state_folder(_FOLDER, f"{time.time_ns():020}")
    for number, store in enumerate(stores):
        if store.exists():
            shutil.copytree(store, folder / str(number), symlinks=True, copy_function=_link_or_copy)
    try:
        yield
    finally:
        decision = _Decision(text=text, stores=stores, manifests=_digests(stores), created=list(created))
        with replacing(folder / _INDEX) as file:
            file.write(decision.model_dump_json().encode())
        for old in _folders()[:-_MAX_KEPT]:
            shutil.rmtree(old)


def last_decision() -> str:
    return last[1].text if (last := _last()) else ""


def undo_last_decision() -> None:
    if not (last := _last()):
        raise mistake("there is nothing to undo", None)
    folder, decision = last
    if _digests(decision.stores) != decision.manifests:
        shutil.rmtree(folder)
        fix = "Restore the goldens from version control if you need the older ones."
        raise mistake("this cannot be undone, because the goldens have changed again since", None, fix)
    for number, store in enumerate(map(inside, decision.stores)):
        if store.exists():
            shutil.move(store, folder / f"{number}.undone")
        if (copy := folder / str(number)).exists():
            shutil.move(copy, store)
            # A case that ran with the undone goldens now has an outdated result.
            for case in store.iterdir():
                os.utime(case, follow_symlinks=False)
    for file in decision.created:
        inside(file).unlink(missing_ok=True)
    shutil.rmtree(folder)


def _folders() -> list[Path]:
    return sorted(filter(is_inside, (STATE / _FOLDER).glob("[0-9]*")))


def _last() -> tuple[Path, _Decision] | None:
    for folder in reversed(_folders()):
        try:
            return folder, _Decision.model_validate_json((folder / _INDEX).read_bytes())
        except (OSError, ValueError):
            continue  # the server was killed while it made this one
    return None


def _digests(stores: list[Path]) -> dict[str, str]:
    manifests = (file for store in stores for file in inside(store).glob(f"*/{MANIFEST}"))
    return {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in manifests}


def _link_or_copy(source: str, target: str) -> None:
    """A hard link is enough, because a golden's files are replaced and never written in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
