"""Draws a comparison as full-size images, if its values look like a picture."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.outputs.chunked_arrays import ChunkedArray
from specrun.value_tables import ComparedImage
from specrun.values import decode

_MAX_PIXELS = 40_000_000
# A table of numbers with a shorter side reads better as a heat map with large cells.
_LEAST_SIDE = 49
_LEAST_COLOUR_SIDE = 8
_WRONG = (255, 32, 32)
_NOT_FINITE = (255, 0, 208)


def image_shape(values: ChunkedArray, known: Sequence[tuple[int, ...]] = ()) -> tuple[int, int, int] | None:
    """The height, width and channels, or None for other data. `known` has the sizes of input pictures."""
    shape, scalar = values.shape, values.scalar
    if scalar.kind == "complex" or scalar.size > 8 or not 0 < values.size <= _MAX_PIXELS:
        return None
    for height, width, *_ in known:
        channels, spare = divmod(values.size, height * width)
        if not spare and channels in (1, 3, 4) and (len(shape) == 1 or shape[:2] == (height, width)):
            return height, width, channels
    if len(shape) == 3 and shape[2] in (1, 3, 4) and min(shape[:2]) >= _LEAST_COLOUR_SIDE:
        return shape[0], shape[1], shape[2]
    least = _LEAST_COLOUR_SIDE if scalar.name == "u8" else _LEAST_SIDE
    return (shape[0], shape[1], 1) if len(shape) == 2 and min(shape) >= least else None


def draw_images(comparison: Comparison, shape: tuple[int, int, int], stem: Path) -> ComparedImage:
    """Both sides are scaled by the expected values, so that a wild result cannot wash out the picture."""
    from PIL import Image

    scalar, size = comparison.expected.scalar, comparison.part.values.size
    sides = (comparison.expected, comparison.part.values)
    expected, got = (decode(scalar, side.read_range(0, size)).reshape(shape).astype(float) for side in sides)
    low, high = (0.0, 255.0) if scalar.name == "u8" else _range_of(expected, scalar.is_float)
    masks = [
        comparison.wrong.mask(start, min(size - start, sides[0].starts.step)) for start in sides[0].starts
    ]
    pictures = [_levels(expected, low, high), _levels(got, low, high)]
    difference = np.repeat(pictures[0][..., :3].mean(axis=2, keepdims=True) / 3 + 160, 3, axis=2).astype(
        np.uint8
    )
    difference[np.concatenate(masks).reshape(shape).any(axis=2)] = _WRONG
    files = [stem.with_name(f"{stem.name}-{side}.png") for side in ("expected", "got", "difference")]
    for pixels, file in zip([*pictures, difference], files, strict=True):
        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, compress_level=3)
    is_exact = not scalar.is_float and high - low == 255 and bool(((low <= got) & (got <= high)).all())
    return ComparedImage(shape[1], shape[0], shape[2], files[0], files[1], files[2], low, high, is_exact)


def _range_of(expected: NDArray[Any], is_float: bool) -> tuple[float, float]:
    """0 to 1 or 0 to 255, as in pictures, if the values fill a fair part of that, or else their own range."""
    finite = expected[np.isfinite(expected)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    for white in (1.0, 255.0) if is_float else (255.0,):
        if low >= 0 and white / 4 <= high <= white:
            return 0.0, white
    return low, high if high > low else low + max(1.0, abs(low))


def _levels(values: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    with np.errstate(all="ignore"):
        share = np.nan_to_num((values / 2 - low / 2) / (high / 2 - low / 2))
    levels: NDArray[np.uint8] = np.rint(np.clip(share, 0, 1) * 255).astype(np.uint8)
    if (not_finite := ~np.isfinite(values).all(axis=2)).any():
        levels = np.repeat(levels, 3, axis=2) if levels.shape[2] == 1 else levels
        levels[not_finite] = (*_NOT_FINITE, 255)[: levels.shape[2]]
    return levels
