"""Recipes for data in files. Planning reads only a file's shape, except for sheets, which it reads whole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import isclose, isfinite, prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.conversion import ConversionTarget, array_for, fit, unrepresentable_error
from specrun.data.numpy_arrays import convert, scaled
from specrun.data.readers import IMAGE_SUFFIXES, KEYED_SUFFIXES, READERS, with_channels
from specrun.data.recipes import Recipe, SheetRecipe, StructRecipe
from specrun.dtypes import Scalar, Struct, base_type
from specrun.file_versions import FileVersion, UnreadableFile, version_of
from specrun.results import Finding, Note, Position, Problem, counted, mistake
from specrun.sheets.columns import SheetColumns, read_columns
from specrun.sheets.grids import SUFFIXES as SHEET_SUFFIXES
from specrun.values import TypedArray, UnrepresentableValue, encode

if TYPE_CHECKING:
    from specrun.formula.scope import Scope

SUFFIXES = (*READERS, *SHEET_SUFFIXES, ".bin")


@dataclass(frozen=True)
class FileSource:
    """A spec's `file` source with its settings. `places` has the position of each key in the spec."""

    path: Path
    key: str | None = None
    columns: tuple[str, ...] = ()
    sheet: str | None = None
    label: str | None = None
    scale: float = 1
    places: Mapping[str, Position] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FileRecipe(Recipe):
    """Contents that are read from an array or image file. An image is converted to `channels` channels."""

    path: Path
    key: str | None = None
    scale: float = 1
    channels: int | None = None

    def stored(self, scope: Scope) -> NDArray[Any]:
        base = base_type(self.type)
        with _reading(FileSource(self.path), self.position):
            source = self._read()
            if isinstance(source, TypedArray) and source.type == base and self.scale == 1:
                stored = source.array
            else:
                stored = convert(source, base, self.name, self.position, self.scale)
        return fit(stored, self.data_shape, self.name, self.position, spread=True)

    def _read(self) -> NDArray[Any] | TypedArray:
        if self.path.suffix.lower() == ".bin":
            base = base_type(self.type)
            return TypedArray(base, np.fromfile(self.path, base.storage))
        source = READERS[self.path.suffix.lower()](self.path, self.key)
        if self.channels and isinstance(source, np.ndarray):
            return with_channels(source, self.channels, self.path)
        return source


def file_recipe(source: FileSource, target: ConversionTarget) -> Recipe:
    suffix = source.path.suffix.lower()
    _check_settings(source, suffix, target.position)
    version = version_of(source.path, target.position)
    with _reading(source, target.position):
        if suffix in SHEET_SUFFIXES:
            return _sheet_recipe(source, version, target)
        shape = _raw_shape(version, target) if suffix == ".bin" else _shape_in(version, source.key)
    channels = None
    if suffix in IMAGE_SUFFIXES and (channels := _channels_for(shape, target)):
        shape = shape[:2] if channels == 1 else (*shape[:2], channels)
    shape = target.shape_for(shape)
    return FileRecipe(
        target.name, target.type, shape, target.position, version.path, source.key, source.scale, channels
    )


def _check_settings(source: FileSource, suffix: str, position: Position) -> None:
    if suffix not in SUFFIXES:
        title = f"specrun does not read data from a file like `{source.path.name}`"
        raise mistake(title, position, f"Save it as one of {', '.join(SUFFIXES)}.")
    settings = {
        "key": (source.key, KEYED_SUFFIXES),
        "column": (source.columns or None, SHEET_SUFFIXES),
        "label": (source.label, SHEET_SUFFIXES),
        "sheet": (source.sheet, (".xlsx",)),
    }
    for setting, (value, suffixes) in settings.items():
        if value is not None and suffix not in suffixes:
            mend = f"Remove it: it is for {', '.join(suffixes)} files."
            raise mistake(
                f"`{setting}` means nothing for a {suffix} file", source.places.get(setting, position), mend
            )


@contextmanager
def _reading(source: FileSource, position: Position) -> Iterator[None]:
    path = source.path
    try:
        yield
    except UnreadableFile as error:
        notes = (Note("It is on this line", Position(str(path), error.line)),) if error.line else ()
        place = source.places.get(error.key, position)
        raise Problem(Finding("spec", error.title, place, mend=error.mend, notes=notes)) from None
    except OSError as error:
        raise mistake(f"`{path}` cannot be read: {str(error.strerror).lower()}", position) from None
    except MemoryError:
        title = f"the data in `{path.name}` does not fit in memory"
        raise mistake(title, position, "Use less of it, saved as .npy.", kind="limit") from None


@lru_cache(maxsize=1024)
def _shape_in(version: FileVersion, key: str | None) -> tuple[int, ...]:
    source = READERS[version.path.suffix.lower()](version.path, key)
    return source.array.shape if isinstance(source, TypedArray) else source.shape


def _raw_shape(version: FileVersion, target: ConversionTarget) -> tuple[int, ...]:
    count, spare = divmod(version.size, target.type.size)
    if spare or (target.shape is not None and count != prod(target.shape)):
        needed = "a whole number of" if target.shape is None else f"{prod(target.shape):,}"
        raise UnreadableFile(
            f"`{version.path.name}` has {counted(version.size, 'byte')}, but `{target.name}` needs {needed} "
            f"{target.type.name} values of {counted(target.type.size, 'byte')}",
            "A .bin file holds the values alone, little-endian. Check the type and the shape.",
        )
    return (count * prod(target.type.storage.shape),)


def _channels_for(image: tuple[int, ...], target: ConversionTarget) -> int | None:
    """How many channels the target has for each pixel, or None to take the image as it is."""
    components = prod(target.type.storage.shape)
    if target.shape is None:
        return components if components <= 4 and (components > 1 or target.is_array) else None
    channels, spare = divmod(prod(target.shape) * components, image[0] * image[1])
    return channels if 1 <= channels <= 4 and not spare else None


def _sheet_recipe(source: FileSource, version: FileVersion, target: ConversionTarget) -> Recipe:
    base = base_type(target.type)
    if isinstance(base, Struct):
        return _sheet_of_structs(source, version, target, base)
    size = None if target.shape is None else prod(target.shape + target.type.storage.shape)
    found = read_columns(version, source.sheet, source.columns, source.label, size)
    width = len(found.names)
    if size is not None and size != len(found.numbers):
        raise UnreadableFile(
            f"`{target.name}` has {counted(size, 'value')}, but {found.place} gives {len(found.numbers):,}, "
            f"in rows {found.rows[0]} to {found.rows[-1]}",
            "Add or delete rows, or change the shape. Left out, a buffer's shape is taken from the sheet.",
        )
    shape = target.shape_for((len(found.rows), width) if width > 1 else (len(found.rows),))
    return SheetRecipe(
        target.name,
        target.type,
        shape,
        target.position,
        _encode_cells(found, base, source.scale, target).tobytes(),
        file=str(source.path),
        columns=found.names,
        rows=found.rows,
        labels=found.labels,
        decimals=found.decimals,
    )


def _encode_cells(
    found: SheetColumns, scalar: Scalar, scale: float, target: ConversionTarget
) -> NDArray[Any]:
    numbers = scaled(array_for(scalar, found.numbers), scale)
    if scale != 1 and not scalar.is_float:
        numbers = array_for(scalar, [_without_binary_error(number) for number in numbers])
    try:
        return encode(scalar, numbers)
    except UnrepresentableValue as error:
        raise unrepresentable_error(
            error, f"`{target.name}`, in {found.cell(error.index)}", target.position
        ) from None


def _without_binary_error(number: float) -> float:
    """Round away the error of scaling: 0.29 * 100 is 28.999999999999996 in floats, and means 29."""
    is_near = isinstance(number, float) and isfinite(number) and isclose(number, round(number), rel_tol=1e-15)
    return round(number) if is_near else number


def _sheet_of_structs(
    source: FileSource, version: FileVersion, target: ConversionTarget, struct: Struct
) -> Recipe:
    """Fill structs from a sheet.

    Fields take the listed columns in order, or else the columns of their names.
    """
    widths = [prod(member.type.storage.shape) for member in struct.fields]
    columns = source.columns or tuple(member.name for member in struct.fields)
    if len(columns) != sum(widths) or target.type != struct:
        title = f"`{target.name}` needs {counted(sum(widths), 'column')} for the fields of `{struct.name}`"
        raise UnreadableFile(title, "List them in `column`, in the order of the fields.")
    fields: dict[str, Recipe] = {}
    for member, width in zip(struct.fields, widths, strict=True):
        part = replace(target, name=f"{target.name}.{member.name}", type=member.type)
        fields[member.name] = _sheet_recipe(replace(source, columns=columns[:width]), version, part)
        columns, target = columns[width:], replace(target, shape=fields[member.name].shape)
    assert target.shape is not None
    return StructRecipe(target.name, target.type, target.shape, target.position, fields)
