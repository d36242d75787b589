"""Reads the pixels of an image file, and converts them to the number of channels that a buffer needs."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.file_versions import FileVersion, UnreadableFile

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "GIF", "WEBP")
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "F")


@dataclass(frozen=True, eq=False)
class ImageFile:
    """A decoded image. `pixels` has the top row first, and a last axis of channels unless it is grey.

    `indices` are the palette numbers of an image with a palette. `bits` is set for grey of fewer than 8 bits.
    """

    name: str
    pixels: NDArray[Any]
    is_lossy: bool = False
    indices: NDArray[Any] | None = None
    bits: int | None = None

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[2]) if self.pixels.ndim > 2 else 1

    @property
    def is_grey(self) -> bool:
        """Whether every pixel is grey and opaque, however the file stores it."""
        colour, alpha = self._colour_and_alpha()
        return not (colour != colour[..., :1]).any() and bool((alpha == self._opaque).all())

    def with_channels(self, channels: int | None) -> NDArray[Any]:
        """The pixels in 1 to 4 channels. It is an error if that would lose data. An added alpha is opaque."""
        if channels in (None, self.channels):
            return self.pixels
        if channels == 1 and self.indices is not None and not self.is_grey:
            return self.indices
        assert channels is not None
        colour, alpha = self._colour_and_alpha()
        loses_colour = channels < 3 and bool((colour != colour[..., :1]).any())
        if loses_colour or (channels % 2 and (alpha != self._opaque).any()):
            lost = "colour" if loses_colour else "transparency"
            raise UnreadableFile(
                f"`{self.name}` has {lost}, which needs more channels",
                "Write `channels: 4` for an array, or a type such as `u8x4` for a buffer; "
                "or save it as grey.",
            )
        colour = colour[..., :1] if channels < 3 else np.broadcast_to(colour, (*colour.shape[:2], 3))
        joined = colour if channels % 2 else np.concatenate([colour, alpha], axis=2)
        return joined[..., 0] if channels == 1 else joined

    def notes(self, buffer: str, channels: int | None) -> tuple[str, ...]:
        """What a user may not expect of the values that a buffer gets from this image."""
        if channels is None and self.channels > 1 and self.is_grey:
            return (
                f"`{self.name}` looks grey but is saved with {self.channels} channels, so `{buffer}` has "
                f"{self.channels} values for each pixel. If the kernel expects one, add `channels: 1`",
            )
        if self.bits:
            most = 2**self.bits - 1
            return (f"`{self.name}` has {self.bits} bits a pixel, so its values are 0 to {most}",)
        return ()

    @property
    def _opaque(self) -> int:
        return 255 if self.pixels.itemsize == 1 else 65535

    def _colour_and_alpha(self) -> tuple[NDArray[Any], NDArray[Any]]:
        planes = self.pixels.reshape(*self.pixels.shape[:2], -1)
        if self.channels % 2:
            return planes, np.full_like(planes[..., :1], self._opaque)
        return planes[..., :-1], planes[..., -1:]


@lru_cache(maxsize=4)
def read_image(version: FileVersion) -> ImageFile:
    from PIL import Image

    name = version.path.name
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(version.path, formats=_FORMATS) as image:
            return _decoded(image, name)
    except Image.DecompressionBombError:
        raise MemoryError from None
    except (OSError, ValueError, SyntaxError):
        raise UnreadableFile(
            f"`{name}` is cut short or is not an image", "Save it again as a PNG file."
        ) from None


def _decoded(image: Any, name: str) -> ImageFile:
    from PIL import ImageOps

    kind, tile = image.format, image.tile[0] if image.tile else None
    layout = str(tile.args) if tile else ""
    maximum = tile.args[-1] if tile and tile.codec_name.startswith("ppm") and image.mode != "1" else None
    if image.mode in ("RGB", "RGBA") and (";16" in layout or (maximum or 0) > 255) and kind != "BMP":
        title = f"`{name}` has 16 bits in each colour, and only 8 can be read"
        raise UnreadableFile(title, "Save it with 8 bits a colour, or as .npy.")
    if kind == "TIFF" and image.n_frames > 1:
        title = f"`{name}` has {image.n_frames} pages, and only an image with one can be read"
        raise UnreadableFile(title, "Save the page that you mean as a file of its own.")
    bits = int(found[1]) if (found := re.search(r"\bL;([24])", layout)) else None
    if kind in ("JPEG", "MPO", "TIFF"):
        image = ImageOps.exif_transpose(image)  # a camera stores a portrait sideways, with a tag that says so
    indices = np.asarray(image) if image.mode == "P" else None
    if image.mode not in _PLAIN_MODES:
        image = image.convert("L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB")
    pixels = np.asarray(image)
    if maximum := (2**bits - 1 if bits else maximum):
        # Pillow stretches the stored numbers from their own maximum to that of 8 or 16 bits.
        pixels = np.rint(pixels * (maximum / (255 if maximum < 256 else 65535))).astype(pixels.dtype)
    return ImageFile(name, pixels, kind in ("JPEG", "MPO"), indices, bits)
