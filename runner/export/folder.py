"""Collect the files of an export, and write them without overwriting any that the user made or edited."""

from __future__ import annotations

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from specrun.data.conversion import contiguous
from specrun.files import replacing
from specrun.results import mistake
from specrun.values import bytes_of

MANIFEST = ".specrun-export.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ExportFiles:
    """The files of an export, kept in memory until `write`. `contents` maps relative paths to bytes."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}
        self._data: dict[str, str] = {}
        self._taken: set[str] = set()

    def reserve(self, folder: str, name: str) -> str:
        """Return an unused path based on `name`, with only characters that are safe in any shell."""
        stem, suffix = os.path.splitext(re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-.")[-80:])  # noqa: PTH122
        path, number = f"{folder}/{stem or 'file'}{suffix}", 1
        while path.lower() in self._taken:
            number += 1
            path = f"{folder}/{stem or 'file'}-{number}{suffix}"
        self._taken.add(path.lower())
        return path

    def put(self, path: str, content: str | bytes) -> str:
        self.contents[path] = (
            content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
        )
        return path

    def data(self, name: str, stored: NDArray[Any]) -> str:
        """Add a data file, and return its path. Identical data shares one file."""
        content = bytes_of(contiguous(stored)).tobytes()
        if (digest := _digest(content)) not in self._data:
            self._data[digest] = self.put(self.reserve("data", f"{name}.bin"), content)
        return self._data[digest]

    def write(self, folder: Path) -> None:
        """Write the files. Those of an earlier export are replaced or removed only if nobody edited them."""
        try:
            ours = _untouched(folder)
            taken = [path for path in self.contents if path not in ours and os.path.lexists(folder / path)]
            if taken:
                title = f"`{folder / taken[0]}` would be overwritten, but you made or edited it"
                raise mistake(title, None, "Nothing was written. Move it away, or give `-o` another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            for path in ours:
                (folder / path).unlink()
            with replacing(folder / MANIFEST, durable=False) as file:
                digests = {path: _digest(content) for path, content in self.contents.items()}
                file.write(json.dumps(digests, indent=1).encode())
            for path, content in self.contents.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with replacing(folder / path, durable=False) as file:
                    file.write(content)
        except OSError as error:
            title = f"`{error.filename or folder}` cannot be written: {error.strerror}"
            raise mistake(title, None, "Give `-o` a folder that you may write in.") from None


def _untouched(folder: Path) -> set[str]:
    """The files of an earlier export that still have the digests in its manifest."""
    try:
        digests = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return set()
    files = ((path, folder / str(path)) for path in digests)
    return {
        path
        for path, file in files
        if file.is_file()
        and not file.is_symlink()
        and file.resolve().is_relative_to(folder.resolve())
        and _digest(file.read_bytes()) == digests[path]
    }
