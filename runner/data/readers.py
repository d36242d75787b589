"""Reads the array in a NumPy or safetensors file, or the pixels of an image."""

from __future__ import annotations

import json
import threading
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import SCALARS
from specrun.file_versions import UnreadableFile
from specrun.results import suggest
from specrun.values import TypedArray

IMAGE_SUFFIXES = (".png", ".pgm", ".ppm")
KEYED_SUFFIXES = (".npz", ".safetensors")
_TENSOR_TYPES = {"F8_E4M3": "f8e4m3", "F8_E5M2": "f8e5m2"}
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
    except _NUMPY_ERRORS:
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


def _read_image(path: Path, key: str | None) -> NDArray[Any]:
    """The pixels of an image, top row first. The last axis is the channels, unless the image is grey."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            return _pixels(image, path)
    except Image.DecompressionBombError:
        raise MemoryError from None
    except (OSError, ValueError, SyntaxError):
        title = f"`{path.name}` is cut short or is not an image"
        raise UnreadableFile(title, "Save it again as a PNG or PGM file.") from None


def _pixels(image: Any, path: Path) -> NDArray[Any]:
    tile = image.tile[0] if image.tile else None
    maximum = tile.args[-1] if tile and tile.codec_name.startswith("ppm") and image.mode != "1" else None
    if image.mode in ("RGB", "RGBA") and tile and (";16" in str(tile.args) or (maximum or 0) > 255):
        title = f"`{path.name}` has 16 bits in each colour, and only 8 can be read"
        raise UnreadableFile(title, "Save it with 8 bits a colour, or as .npy.")
    if image.mode not in ("L", "LA", "RGB", "RGBA", "I", "I;16", "F"):
        image = image.convert("L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB")
    pixels = np.asarray(image)
    if maximum:
        # Pillow stretches a PGM's numbers from its own maximum to that of 8 or 16 bits.
        pixels = np.rint(pixels * (maximum / (255 if maximum < 256 else 65535))).astype(pixels.dtype)
    return pixels


def with_channels(pixels: NDArray[Any], channels: int, path: Path) -> NDArray[Any]:
    """Convert an image to 1 to 4 channels, or raise an error if that would lose data.

    An added alpha is opaque.
    """
    planes = pixels.reshape(*pixels.shape[:2], -1)
    count = planes.shape[2]
    opaque = np.full_like(planes[..., :1], 255 if pixels.itemsize == 1 else 65535)
    colour, alpha = (planes, opaque) if count % 2 else (planes[..., :-1], planes[..., -1:])
    is_coloured = channels < 3 and bool((colour != colour[..., :1]).any())
    if is_coloured or (channels % 2 and (alpha != opaque).any()):
        raise UnreadableFile(
            f"`{path.name}` has {'colour' if is_coloured else 'transparency'}, which needs more channels",
            "Write `channels: 4` for an array, or a type such as `u8x4` for a buffer; or save it as grey.",
        )
    colour = colour[..., :1] if channels < 3 else np.broadcast_to(colour, (*planes.shape[:2], 3))
    joined = colour if channels % 2 else np.concatenate([colour, alpha], axis=2)
    return joined[..., 0] if channels == 1 else joined


READERS: Mapping[str, Callable[[Path, str | None], NDArray[Any] | TypedArray]] = {
    ".npy": _read_numpy,
    ".npz": _read_numpy,
    ".safetensors": _read_safetensors,
    **dict.fromkeys(IMAGE_SUFFIXES, _read_image),
}
