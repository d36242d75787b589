"""The manifest is the JSON file that lists one case's goldens.

Each case has its own, to avoid git conflicts.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from specrun.checks.goldens.fingerprint import InputFingerprint
from specrun.dtypes import SCALARS

FORMAT = 1
MANIFEST = "manifest.json"
_LFS_POINTER = b"version https://git-lfs"
_FILE_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,200}\.npy")


class DamagedGolden(Exception):
    """A golden's file or manifest cannot be used. The message is the path followed by `reason`."""

    def __init__(self, path: Path, reason: str, mend: str = "") -> None:
        super().__init__(f"`{path}` {reason}")
        self.mend = mend or "Restore it from version control, or record it again with `--update`."


class NewerGoldenFormat(DamagedGolden):
    """The manifest was written by a newer specrun. Not even `--update` overwrites it."""


@dataclass(frozen=True)
class ManifestEntry:
    """The description of one golden. `sha256` covers its values, without the file's header."""

    file: str
    type: str
    shape: tuple[int, ...]
    sha256: str
    device: str
    inputs: InputFingerprint
    preview: tuple[str, ...]


def check_not_a_pointer(path: Path, start: bytes) -> None:
    if start.startswith(_LFS_POINTER):
        mend = "Run `git lfs pull`. In GitHub Actions, check out with `lfs: true`."
        raise DamagedGolden(path, "is a Git LFS pointer, and not the data that it stands for", mend)


def read_manifest(folder: Path) -> dict[str, ManifestEntry]:
    """The manifest's entries by key, or an empty dict if the case has no goldens yet."""
    path = folder / MANIFEST
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise DamagedGolden(path, f"cannot be read: {error.strerror}") from None
    check_not_a_pointer(path, content)
    if re.search(rb"^<{7} ", content, re.MULTILINE):
        raise DamagedGolden(
            path, "has a merge conflict in it", "Take one side, or record it again with `--update`."
        )
    try:
        document = json.loads(content)
        if document["format"] > FORMAT:
            reason = f"is in format {document['format']}, and this specrun reads format {FORMAT}"
            raise NewerGoldenFormat(path, reason, "Install a newer specrun.")
        return {key: entry_from_json(fields) for key, fields in document["goldens"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise DamagedGolden(path, "is truncated or damaged") from None


def recorded_case(folder: Path) -> str:
    """The id of the case that a folder belongs to, or "" if its manifest cannot be read."""
    try:
        return str(json.loads((folder / MANIFEST).read_bytes())["case"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return ""


def entry_from_json(fields: Mapping[str, Any]) -> ManifestEntry:
    shape = tuple(fields["shape"])
    is_shape = all(type(length) is int and length >= 0 for length in shape)
    if not (is_shape and fields["type"] in SCALARS and _FILE_NAME.fullmatch(fields["file"])):
        raise ValueError(fields)
    inputs, preview = InputFingerprint(**fields["inputs"]), tuple(fields["preview"])
    return ManifestEntry(
        fields["file"], fields["type"], shape, fields["sha256"], fields["device"], inputs, preview
    )


def manifest_text(case_id: str, entries: Mapping[str, ManifestEntry]) -> str:
    """The manifest as JSON. The same entries always produce the same text."""
    goldens = {key: asdict(entries[key]) for key in sorted(entries)}
    text = json.dumps({"format": FORMAT, "case": case_id, "goldens": goldens}, indent=2)
    return re.sub(r'(?<=\n      "shape": )\[[\d\s,]*\]', lambda shape: str(json.loads(shape[0])), text) + "\n"
