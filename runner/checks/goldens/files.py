"""Write a golden's `.npy` file and its preview, and open the file again with checks for damage."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np

from specrun.checks.diagnostics.formatting import show_values
from specrun.checks.goldens.fingerprint import InputFingerprint
from specrun.checks.goldens.manifest import DamagedGolden, ManifestEntry, check_not_a_pointer
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray
from specrun.checks.outputs.npy import FileArray, write_npy
from specrun.dtypes import SCALARS
from specrun.plan.naming import file_name
from specrun.values import decode

_MAGIC = b"\x93NUMPY\x01\x00"
_PER_LINE = 8
_HEAD, _TAIL = 48, 16


def write_golden(
    folder: Path, key: str, array: ChunkedArray, device: str, inputs: InputFingerprint
) -> ManifestEntry:
    """Write a golden. Its file name has a hash of its contents, so it never overwrites a different golden."""
    scalar, unnamed = array.scalar, folder / "unnamed"
    checksum = write_npy(unnamed, scalar.storage, array.shape, array.chunks())
    name = file_name(key, repr((key, scalar.name, array.shape, checksum))) + ".npy"
    unnamed.replace(folder / name)
    return ManifestEntry(name, scalar.name, array.shape, checksum, device, inputs, _preview(array))


def _preview(array: ChunkedArray) -> tuple[str, ...]:
    """Text for the manifest: the range of the values, then the first and last ones with their indices."""
    size = array.size
    spans = [(0, size)] if size <= _HEAD + _TAIL else [(0, _HEAD), (size - _TAIL, size)]
    lines = [_summary(array)]
    for first, last in spans:
        for start in range(first, last, _PER_LINE):
            values = show_values(array.scalar, array.read_range(start, min(start + _PER_LINE, last)))
            index = [int(axis) for axis in np.unravel_index(start, array.shape)]
            lines.append(f"{index} {' '.join(values)}")
    return tuple(lines)


def _summary(array: ChunkedArray) -> str:
    low, high, total, finite = np.inf, -np.inf, 0.0, 0
    with np.errstate(all="ignore"):
        for chunk in array.chunks():
            numbers = decode(array.scalar, chunk)
            numbers = np.abs(numbers) if numbers.dtype.kind == "c" else numbers.astype(np.float64, copy=False)
            if not np.isfinite(numbers.sum()):
                numbers = numbers[np.isfinite(numbers)]
            low, high = numbers.min(initial=low), numbers.max(initial=high)
            total, finite = total + numbers.sum(), finite + numbers.size
    facts = [f"min {low:.7g}, max {high:.7g}, mean {total / finite:.7g}"] if finite else []
    facts += [f"{array.size - finite:,} NaN or infinite"] if finite < array.size else []
    return ", ".join(facts) or "empty"


def open_golden(folder: Path, entry: ManifestEntry) -> FileArray:
    """Open a golden, or raise `DamagedGolden`.

    A small file's checksum is verified here. For a large file, call `verify` if the values differ.
    """
    path = folder / entry.file
    try:
        with path.open("rb") as file:
            offset = _start_of_values(path, file, entry)
            array = FileArray(SCALARS[entry.type], entry.shape, os.dup(file.fileno()), offset)
    except FileNotFoundError:
        raise DamagedGolden(path, "is not there, though the manifest lists it") from None
    except OSError as error:
        raise DamagedGolden(path, f"cannot be read: {error.strerror}") from None
    if array.size <= CHUNK:
        verify(folder, entry, array)
    return array


def verify(folder: Path, entry: ManifestEntry, array: FileArray) -> None:
    if array.checksum() != entry.sha256:
        raise DamagedGolden(folder / entry.file, "is damaged: its checksum is not the one in the manifest")


def _start_of_values(path: Path, file: BinaryIO, entry: ManifestEntry) -> int:
    start = file.read(64)
    check_not_a_pointer(path, start)
    offset = 10 + int.from_bytes(start[8:10], "little")
    whole = offset + math.prod(entry.shape) * SCALARS[entry.type].size
    size = os.fstat(file.fileno()).st_size
    if not _MAGIC.startswith(start[: len(_MAGIC)]):
        raise DamagedGolden(path, "is damaged: it is not a .npy file")
    if size < whole:
        raise DamagedGolden(path, f"is truncated: it has {size:,} bytes, and should have {whole:,}")
    if size > whole:
        raise DamagedGolden(path, f"is damaged: it has {size:,} bytes, and should have {whole:,}")
    return offset
