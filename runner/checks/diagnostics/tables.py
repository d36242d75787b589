"""Writes every value of a case's comparisons to files, with its inputs, for the reports."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.comparison.rule import decimal_slack
from specrun.checks.diagnostics.images import draw_images, image_shape
from specrun.checks.outputs.chunked_arrays import ChunkedArray, Indices
from specrun.checks.outputs.snapshot import field_arrays
from specrun.data.contents import Contents
from specrun.data.files import FileRecipe
from specrun.data.recipes import Recipe, SheetRecipe, leaf_recipes
from specrun.dtypes import leaves
from specrun.plan.expected import Expectation, ExpectedData
from specrun.plan.naming import golden_key
from specrun.results import mistake
from specrun.value_tables import MAX_ROWS, TableRequest, TableRows, ValueTable
from specrun.values import decode

_MAX_TABLES = 100
_MAX_INPUTS = 24
_MAX_COMPONENTS = 8
_LONGEST_LABEL = 200


class TableWriter:
    """Collects the tables of one case. Past a limit, as in a long loop, only failing ones are added."""

    def __init__(self, request: TableRequest, contents: Contents) -> None:
        self._request, self._contents = request, contents
        self.tables: list[ValueTable] = []

    def add(self, check: Expectation, label: str, comparisons: Sequence[Comparison]) -> None:
        for comparison in comparisons:
            is_wanted = comparison.wrong or (self._request.rows and len(self.tables) < _MAX_TABLES)
            try:
                if is_wanted and (table := self._write(check, label, comparison)):
                    self.tables.append(table)
            except OSError as error:
                title = f"the values for the report cannot be written: {error.strerror}"
                fix = f"Make room in `{self._request.folder}`, or set TMPDIR."
                raise mistake(title, check.position, fix, kind="limit") from None

    def _write(self, check: Expectation, label: str, comparison: Comparison) -> ValueTable | None:
        part, stem = comparison.part, self._request.folder / os.urandom(12).hex()
        stem.parent.mkdir(parents=True, exist_ok=True)
        table = ValueTable(golden_key(label, part.name), part.values.shape, comparison.wrong.count)
        if shape := image_shape(part.values, self._picture_shapes(check)):
            table = replace(table, image=draw_images(comparison, shape, stem))
        if not self._request.rows:
            return table if table.image else None
        indices = _kept_indices(comparison)
        inputs = list(self._inputs(comparison, indices))[:_MAX_INPUTS] if check.target.is_whole else []
        rows, file = _rows(comparison, indices), stem.with_suffix(".npz")
        np.savez(
            file, *(values for _, values in inputs), **{k: v for k, v in vars(rows).items() if k != "inputs"}
        )
        return replace(table, inputs=tuple(heading for heading, _ in inputs), file=file)

    def _picture_shapes(self, check: Expectation) -> list[tuple[int, ...]]:
        recipes = [check.expected.recipe] if isinstance(check.expected, ExpectedData) else []
        recipes += [item.initial for item in self._contents.dataset.items.values() if item.initial]
        files = (each for each in recipes if isinstance(each, FileRecipe))
        return [each.image_size for each in files if each.image_size]

    def _inputs(self, comparison: Comparison, indices: Indices) -> Iterator[tuple[str, NDArray[Any]]]:
        """The inputs that have a value, or a few, for each value or each row of the output."""
        dataset, shape = self._contents.dataset, comparison.part.values.shape
        size = comparison.part.values.size
        for name, item in dataset.items.items():
            if not item.initial or name in dataset.scratch or not shape or item.shape[:1] != shape[:1]:
                continue
            recipes = list(leaf_recipes(item.initial))
            fields = zip(leaves(item.type), field_arrays(self._contents.initial(name)), strict=True)
            for place, ((path, _), array) in enumerate(fields):
                heading = ".".join((name, *path)) + (" before" if name == comparison.part.item.name else "")
                columns = _sheet_columns(recipes[place] if place < len(recipes) else None)
                width = array.size // shape[0] if shape[0] else 0
                if array.shape == shape and len(columns) < 2:
                    yield next(iter(columns), heading), _numbers(array, indices)
                elif 0 < width <= _MAX_COMPONENTS:
                    first = indices // (size // shape[0]) * width
                    for at in range(width):
                        numbered = f"{heading}[{at}]" if width > 1 else heading
                        yield columns[at] if len(columns) == width else numbered, _numbers(array, first + at)
        for name, value in dataset.params.items() if comparison.sheet else ():
            if isinstance(value, int | float) and abs(value) < 2**63:
                yield name, np.full(indices.size, value)


def _sheet_columns(recipe: Recipe | None) -> tuple[str, ...]:
    return recipe.columns if isinstance(recipe, SheetRecipe) else ()


def _wrong_mask(comparison: Comparison) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    values = comparison.part.values
    for start in values.starts:
        yield start, comparison.wrong.mask(start, min(values.starts.step, values.size - start))


def _kept_indices(comparison: Comparison) -> Indices:
    """All indices if they fit, and otherwise the wrong ones and then the first of the others."""
    size = comparison.part.values.size
    if size <= MAX_ROWS:
        return np.arange(size)
    wrong = np.zeros(0, np.int64)
    for start, mask in _wrong_mask(comparison):
        if wrong.size < MAX_ROWS:
            wrong = np.concatenate([wrong, start + np.flatnonzero(mask)])[:MAX_ROWS]
    others = np.setdiff1d(np.arange(MAX_ROWS), wrong, assume_unique=True)[: MAX_ROWS - wrong.size]
    return np.sort(np.concatenate([wrong, others]))


def _rows(comparison: Comparison, indices: Indices) -> TableRows:
    is_wrong = np.zeros(indices.size, np.bool_)
    for start, mask in _wrong_mask(comparison):
        first, last = np.searchsorted(indices, [start, start + mask.size])
        is_wrong[first:last] = mask[indices[first:last] - start]
    sheet_rows, labels = np.zeros(0, np.int64), np.zeros(0, str)
    if (sheet := comparison.sheet) and len(sheet.rows) * len(sheet.columns) == comparison.part.values.size:
        sheet_rows = np.array(sheet.rows)[indices // len(sheet.columns)]
        if sheet.labels:
            labels = np.array([label[:_LONGEST_LABEL] for label in sheet.labels])[
                indices // len(sheet.columns)
            ]
    got, expected = _numbers(comparison.part.values, indices), _numbers(comparison.expected, indices)
    return TableRows(indices, got, expected, _allowed(comparison, indices), is_wrong, sheet_rows, labels)


def _allowed(comparison: Comparison, indices: Indices) -> NDArray[np.float64]:
    """The largest difference that passes, for each value. For `ulp`, that is the step above the value."""
    rule, scalar = comparison.rule, comparison.rule.scalar
    if rule.is_exact or not scalar.is_float:
        return np.full(indices.size, 0.0 if rule.is_exact else float(rule.tolerance_spec.within or 0))
    expected = decode(scalar, comparison.expected.at(indices))
    tolerance, sizes = rule.tolerance_at(indices, expected), np.abs(expected)
    with np.errstate(all="ignore"):
        exponents = np.maximum(np.frexp(sizes)[1] - 1, scalar.min_exponent)
        steps = np.ldexp(
            float(tolerance.ulp or 0), np.where(sizes > 0, exponents, scalar.min_exponent) - scalar.mantissa
        )
        allowed = np.maximum(
            tolerance.atol + tolerance.rtol * sizes, np.maximum(steps, decimal_slack(tolerance))
        )
    return np.where(np.isfinite(sizes), allowed, 0.0)


def _numbers(values: ChunkedArray, indices: Indices) -> NDArray[Any]:
    """Narrow floats stay f32, so that they can be shown with no more digits than they have."""
    numbers = decode(values.scalar, values.at(indices))
    if values.scalar.kind == "float" and values.scalar.size <= 4:
        return numbers.astype(np.float32)
    return numbers.astype(str) if numbers.dtype == object else numbers
