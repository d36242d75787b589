"""Reads the array in a NumPy or safetensors file."""

from __future__ import annotations

import json
import threading
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.layouts import unpack_halves
from specrun.dtypes import SCALARS
from specrun.file_versions import UnreadableFile
from specrun.results import suggest
from specrun.values import TypedArray

KEYED_SUFFIXES = (".npz", ".safetensors")
_TENSOR_TYPES = {"F8_E4M3": "f8e4m3", "F8_E5M2": "f8e5m2", "F8_E8M0": "f8e8m0", "F4": "f4e2m1"}
_NUMPY_ERRORS = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)
# NumPy reads a header with `ast`, which Python 3.11 cannot run on two threads at once, as planning would.
_ONE_HEADER_AT_A_TIME = threading.Lock()


def _read_numpy(path: Path, key: str | None) -> NDArray[Any]:
    try:
        with _ONE_HEADER_AT_A_TIME:
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return np.asarray(loaded)
            with loaded:
                return np.asarray(loaded[_chosen_key(key, loaded.files, path)])
    except _NUMPY_ERRORS as error:
        if "'<f1'" in str(error):
            title = f"`{path.name}` has float8_e5m2 values, which NumPy saves but cannot load"
            raise UnreadableFile(title, "Save them as float32, or in a .safetensors file.") from None
        raise UnreadableFile(
            f"`{path.name}` is cut short, is not a NumPy file, or holds pickled Python objects",
            "Save an array of numbers with `numpy.save` or `numpy.savez`.",
        ) from None


def _read_safetensors(path: Path, key: str | None) -> TypedArray:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as tensors:
            key = _chosen_key(key, tensors.keys(), path)
    except SafetensorError:
        raise UnreadableFile(
            f"`{path.name}` is cut short or is not a safetensors file", "Save it again."
        ) from None
    # The library has checked the header, but cannot give NumPy a bf16 or f8 tensor.
    with path.open("rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[key]
        start, stop = (file.tell() + offset for offset in entry["data_offsets"])
    scalar = SCALARS.get(_TENSOR_TYPES.get(entry["dtype"], entry["dtype"].lower()))
    if scalar is None:
        title = f"`{key}` in `{path.name}` has the type {entry['dtype']}, which specrun does not know"
        raise UnreadableFile(title, "Save it as float32.")
    content = np.asarray(np.memmap(path, np.uint8, "r"))[start:stop]
    if scalar.packed_bits:
        content = unpack_halves(content, scalar)
    return TypedArray(scalar, content.view(scalar.storage).reshape(entry["shape"]))


def _chosen_key(key: str | None, keys: Collection[str], path: Path) -> str:
    if key is None and len(keys) == 1:
        return next(iter(keys))
    if key is None:
        raise UnreadableFile(
            f"say with `key` which array of `{path.name}` is meant", suggest("", keys, "keys")
        )
    if key not in keys:
        raise UnreadableFile(f"`{path.name}` has no array `{key}`", suggest(key, keys, "keys"), key="key")
    return key


READERS: Mapping[str, Callable[[Path, str | None], NDArray[Any] | TypedArray]] = {
    ".npy": _read_numpy,
    ".npz": _read_numpy,
    ".safetensors": _read_safetensors,
}
