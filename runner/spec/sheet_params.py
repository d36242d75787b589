"""Reads the params that come from sheets. Rows with different values become different cases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from specrun.file_versions import UnreadableFile, reporting_errors, version_of
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.scope import Scope
from specrun.results import mistake
from specrun.sheets.cells import Number
from specrun.sheets.columns import ColumnRequest, RowSelection, read_columns
from specrun.sheets.grids import SUFFIXES
from specrun.sheets.numbers import CellFormat
from specrun.sheets.single_cells import read_cell
from specrun.spec.models.data import DataSourceSpec
from specrun.spec.models.sheet_keys import SheetParamSpec


@dataclass(frozen=True)
class RowGroup:
    """One combination of the params' values, and the rows that have it, or None if all rows do."""

    values: Mapping[str, Number]
    rows: RowSelection | None = None


def cell_format_of(model: DataSourceSpec | SheetParamSpec) -> CellFormat:
    mark = {"point": ".", "comma": ",", None: None}[model.decimal]
    return CellFormat(tuple((model.codes or {}).items()), mark)


def row_groups(params: Mapping[str, SheetParamSpec]) -> list[RowGroup]:
    columns = {name: _values(model) for name, model in params.items()}
    constant = {name: values[0] for name, values in columns.items() if len(set(map(repr, values))) == 1}
    varying = {name: values for name, values in columns.items() if name not in constant}
    if not varying:
        return [RowGroup(constant)]
    first, *others = varying
    total = len(varying[first])
    if other := next((name for name in others if len(varying[name]) != total), None):
        title = f"`{first}` has {total:,} rows in its sheet, but `{other}` has {len(varying[other]):,}"
        raise mistake(title, params[other].at, "Params that differ from row to row need the same rows.")
    rows: dict[tuple[Number, ...], list[int]] = defaultdict(list)
    for index, values in enumerate(zip(*varying.values(), strict=True)):
        rows[values].append(index)
    return [
        RowGroup(constant | dict(zip(varying, values, strict=True)), RowSelection(total, tuple(indices)))
        for values, indices in rows.items()
    ]


def _values(model: SheetParamSpec) -> list[Number]:
    path = Path(model.file.folder, model.file.text)
    version = version_of(path, model.file.at)
    with reporting_errors(path, model.at, {key: model.where(key) for key in model.places}):
        if path.suffix.lower() not in SUFFIXES:
            raise UnreadableFile(f"`{path.name}` is not a sheet", f"Use one of {', '.join(SUFFIXES)}.")
        if model.cell:
            found = read_cell(version, model.sheet, model.cell, cell_format_of(model))
        else:
            # A value may be written once, in the first row.
            request = ColumnRequest(
                model.sheet, (model.column or "",), size=1, cell_format=cell_format_of(model)
            )
            found = read_columns(version, request)
    if model.scale is None:
        return found.numbers
    scale = evaluate(model.scale, Scope({}, {}))
    if not isinstance(scale, int | float):
        raise mistake("`scale` takes one number", model.scale.position, "Write it as in `scale: 0.01`.")
    # In decimal, so that 7 times 0.01 shows as 0.07 in the case's id.
    return [float(Decimal(repr(number + 0)) * Decimal(repr(scale + 0))) for number in found.numbers]
