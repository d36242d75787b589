"""Builds recipes from the columns of sheets, and checks that the rows of different tables are in step."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from math import isclose, isfinite, prod
from typing import Any

from numpy.typing import NDArray

from specrun.data.conversion import ConversionTarget, array_for, unrepresentable_error
from specrun.data.file_source import FileSource
from specrun.data.numpy_arrays import scaled
from specrun.data.recipes import Recipe, SheetRecipe, StructRecipe
from specrun.dtypes import Scalar, Struct, base_type
from specrun.file_versions import FileVersion, UnreadableFile
from specrun.results import counted, mistake
from specrun.sheets.columns import ColumnRequest, SheetColumns, read_columns
from specrun.sheets.single_cells import read_cell
from specrun.values import UnrepresentableValue, encode


def sheet_recipe(source: FileSource, version: FileVersion, target: ConversionTarget) -> Recipe:
    base = base_type(target.type)
    if isinstance(base, Struct):
        return _sheet_of_structs(source, version, target, base)
    size = None if target.shape is None else prod(target.shape + target.type.storage.shape)
    if source.cell:
        found = read_cell(version, source.sheet, source.cell, source.cell_format)
    else:
        request = ColumnRequest(
            source.sheet, source.columns, source.label, size, source.cell_format, source.selection
        )
        found = read_columns(version, request)
    width = len(found.names)
    if target.is_strict and source.selection and not found.is_selected:
        raise UnreadableFile(
            f"a param splits the {source.selection.total:,} rows into cases, but `{target.name}` has "
            f"{counted(len(found.rows), 'right answer')} for all of them together",
            "Give the param's column the same value in every row, or move the other rows to another sheet.",
        )
    if size is not None and size != len(found.numbers):
        raise UnreadableFile(
            f"`{target.name}` has {counted(size, 'value')}, but {found.table.place} gives "
            f"{len(found.numbers):,}, in rows {found.rows[0].number} to {found.rows[-1].number}",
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
        rows=tuple(row.number for row in found.rows),
        labels=found.labels,
        decimals=found.decimals,
        table=found.table.place,
        row_names=found.row_names,
        remarks=found.notes,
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
        fields[member.name] = sheet_recipe(replace(source, columns=columns[:width]), version, part)
        columns, target = columns[width:], replace(target, shape=fields[member.name].shape)
    assert target.shape is not None
    return StructRecipe(target.name, target.type, target.shape, target.position, fields)


def check_row_order(recipes: Iterable[SheetRecipe]) -> None:
    """Rows are paired by their order, so reject two tables that sort the same items differently."""
    by_table = {(recipe.file, recipe.table): recipe for recipe in recipes if recipe.row_names}
    for first, second in combinations(by_table.values(), 2):
        for column in first.row_names.keys() & second.row_names.keys():
            ours, theirs = first.row_names[column], second.row_names[column]
            if ours != theirs and sorted(ours) == sorted(theirs):
                at = next(at for at in range(len(ours)) if ours[at] != theirs[at])
                raise mistake(
                    f"{first.table} and {second.table} list the same rows in different orders",
                    second.position,
                    "Sort both in the same way.",
                    detail=f"Row {first.rows[at]} of the first is `{ours[at][:60]}`, "
                    f"but row {second.rows[at]} of the second is `{theirs[at][:60]}`.",
                )
