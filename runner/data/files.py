"""Recipes for data in files. Planning reads sheets and images, but only the shape of other files."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.conversion import ConversionTarget, fit
from specrun.data.file_source import FileSource
from specrun.data.images import IMAGE_SUFFIXES, read_image
from specrun.data.layouts import unpack_halves
from specrun.data.numpy_arrays import convert
from specrun.data.readers import KEYED_SUFFIXES, READERS
from specrun.data.recipes import Recipe
from specrun.data.sheet_recipes import sheet_recipe
from specrun.dtypes import Scalar, base_type, is_packed
from specrun.file_versions import FileVersion, UnreadableFile, reporting_errors, version_of
from specrun.results import Position, counted, mistake
from specrun.sheets.grids import SUFFIXES as SHEET_SUFFIXES
from specrun.sheets.grids import WORKBOOK_SUFFIXES
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.formula.scope import Scope

SUFFIXES = (*READERS, *IMAGE_SUFFIXES, *SHEET_SUFFIXES, ".bin")


@dataclass(frozen=True, eq=False)
class FileRecipe(Recipe):
    """Contents that are read from an array or image file. An image is converted to `channels` channels."""

    path: Path
    key: str | None = None
    scale: float = 1
    channels: int | None = None
    image_size: tuple[int, ...] = ()
    remarks: tuple[str, ...] = ()

    def stored(self, scope: Scope) -> NDArray[Any]:
        base = base_type(self.type)
        with reporting_errors(self.path, self.position, {}):
            source = self._read()
            if isinstance(source, TypedArray) and source.type == base and self.scale == 1:
                stored = source.array
            else:
                stored = convert(source, base, self.name, self.position, self.scale)
        return fit(stored, self.data_shape, self.name, self.position, spread=True)

    def _read(self) -> NDArray[Any] | TypedArray:
        suffix = self.path.suffix.lower()
        if suffix == ".bin":
            base = base_type(self.type)
            content = np.fromfile(self.path, base.storage)
            if isinstance(base, Scalar) and base.packed_bits:
                content = unpack_halves(content.view(np.uint8), base)[: prod(self.shape)].view(base.storage)
            return TypedArray(base, content)
        if suffix in IMAGE_SUFFIXES:
            return read_image(version_of(self.path, self.position)).with_channels(self.channels)
        return READERS[suffix](self.path, self.key)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.remarks


def file_recipe(source: FileSource, target: ConversionTarget) -> Recipe:
    suffix = source.path.suffix.lower()
    _check_settings(source, suffix, target.position)
    version = version_of(source.path, target.position)
    with reporting_errors(source.path, target.position, source.places):
        if suffix in SHEET_SUFFIXES:
            return sheet_recipe(source, version, target)
        if suffix in IMAGE_SUFFIXES:
            return _image_recipe(source, version, target)
        shape = _raw_shape(version, target) if suffix == ".bin" else _shape_in(version, source.key)
    shape = target.shape_for(shape)
    return FileRecipe(
        target.name, target.type, shape, target.position, version.path, source.key, source.scale
    )


def _image_recipe(source: FileSource, version: FileVersion, target: ConversionTarget) -> Recipe:
    image = read_image(version)
    channels = source.channels or _channels_for(image.pixels.shape, target)
    shape = target.shape_for(image.with_channels(channels).shape)
    notes = image.notes(target.name, channels)
    head = (target.name, target.type, shape, target.position)
    return FileRecipe(
        *head,
        version.path,
        scale=source.scale,
        channels=channels,
        image_size=image.pixels.shape[:2],
        remarks=notes,
    )


def _channels_for(image: tuple[int, ...], target: ConversionTarget) -> int | None:
    """How many channels the target has for each pixel, or None to take the image as it is."""
    components = prod(target.type.storage.shape)
    if target.shape is None:
        return components if components <= 4 and (components > 1 or target.is_array) else None
    channels, spare = divmod(prod(target.shape) * components, image[0] * image[1])
    return channels if 1 <= channels <= 4 and not spare else None


def _check_settings(source: FileSource, suffix: str, position: Position) -> None:
    if suffix not in SUFFIXES:
        title = f"specrun does not read data from a file like `{source.path.name}`"
        raise mistake(title, position, f"Save it as one of {', '.join(SUFFIXES)}.")
    settings = {
        "key": (source.key, KEYED_SUFFIXES),
        "column": (source.columns or None, SHEET_SUFFIXES),
        "label": (source.label, SHEET_SUFFIXES),
        "sheet": (source.sheet, WORKBOOK_SUFFIXES),
        "cell": (source.cell, SHEET_SUFFIXES),
        "codes": (source.cell_format.codes or None, SHEET_SUFFIXES),
        "decimal": (source.cell_format.decimal_mark, SHEET_SUFFIXES),
        "channels": (source.channels, IMAGE_SUFFIXES),
    }
    for setting, (value, suffixes) in settings.items():
        if value is not None and suffix not in suffixes:
            mend = f"Remove it: it is for {', '.join(suffixes)} files."
            raise mistake(
                f"`{setting}` means nothing for a {suffix} file", source.places.get(setting, position), mend
            )


@lru_cache(maxsize=1024)
def _shape_in(version: FileVersion, key: str | None) -> tuple[int, ...]:
    source = READERS[version.path.suffix.lower()](version.path, key)
    return source.array.shape if isinstance(source, TypedArray) else source.shape


def _raw_shape(version: FileVersion, target: ConversionTarget) -> tuple[int, ...]:
    count, spare = divmod(version.size, target.type.size)
    each = counted(target.type.size, "byte")
    if is_packed(target.type):
        count, each = 2 * version.size - prod(target.shape or [0]) % 2, "4 bits"
    if spare or (target.shape is not None and count != prod(target.shape)):
        needed = "a whole number of" if target.shape is None else f"{prod(target.shape):,}"
        raise UnreadableFile(
            f"`{version.path.name}` has {counted(version.size, 'byte')}, but `{target.name}` needs {needed} "
            f"{target.type.name} values of {each}",
            "A .bin file holds the values alone, little-endian. Check the type and the shape.",
        )
    return (count * prod(target.type.storage.shape),)
