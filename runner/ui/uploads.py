"""Files that were dropped on the page. They stay out of sight until a test that uses them is created."""

from __future__ import annotations

import filecmp
import itertools
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from specrun.data.images import IMAGE_SUFFIXES
from specrun.plan.sources import LANGUAGES
from specrun.results import mistake
from specrun.sheets.grids import SUFFIXES as SHEET_SUFFIXES
from specrun.ui.folder import STATE, inside, scratch_folder

MAX_BYTES = 100 << 20
DATA_SUFFIXES = (*SHEET_SUFFIXES, *IMAGE_SUFFIXES)
# Python is left out, so that no code can be uploaded that `--allow-python` would run.
KERNEL_SUFFIXES = tuple(suffix for suffix, language in LANGUAGES.items() if language != "triton")


async def receive(name: str, parts: AsyncIterator[bytes]) -> Path:
    if Path(name).name != name or not name.isprintable() or name.startswith((".", "-")):
        raise mistake(f"`{name}` cannot be the name of a file here", None, "Rename the file.")
    if Path(name).suffix.lower() not in (*DATA_SUFFIXES, *KERNEL_SUFFIXES):
        fix = f"Use a file that ends in one of {', '.join((*DATA_SUFFIXES, *KERNEL_SUFFIXES))}."
        raise mistake(f"`{name}` is not a sheet, a picture or a kernel", None, fix)
    path = scratch_folder(os.urandom(8).hex()) / name
    try:
        with path.open("xb") as file:
            async for part in parts:
                file.write(part)
    except BaseException:
        shutil.rmtree(path.parent)
        raise
    return path


def final_path(file: str) -> str:
    """Where a file will be once the test is created. An upload never takes the place of another file."""
    path = inside(file)
    if not path.is_relative_to(STATE):
        return file
    names = (
        f"{path.stem}-{number}{path.suffix}" if number > 1 else path.name for number in itertools.count(1)
    )
    return next(name for name in names if not os.path.lexists(name) or _is_copy(Path(name), path))


def keep(file: str) -> str:
    """Copy an upload to its final path, and return that."""
    if not os.path.lexists(final := final_path(file)):
        with Path(file).open("rb") as source, Path(final).open("xb") as copy:
            shutil.copyfileobj(source, copy)
    return final


def _is_copy(path: Path, upload: Path) -> bool:
    return not path.is_symlink() and filecmp.cmp(path, upload, shallow=False)
