"""Recipes: small, picklable descriptions of how to generate a buffer's contents or expected values.

Recipes for random data are in `random_data`, and those for files in `files`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Relocation
from specrun.data.conversion import CHUNK, fit, store, value_of
from specrun.dtypes import DType, base_type
from specrun.formula.evaluation.evaluate import evaluate_rows, is_elementwise
from specrun.results import Position
from specrun.values import TypedArray, zeros

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope


@dataclass(frozen=True, eq=False)
class Recipe(ABC):
    """A description of some contents. `shape` counts elements of `type`, and `name` is used in messages."""

    name: str
    type: DType
    shape: tuple[int, ...]
    position: Position

    @property
    def data_shape(self) -> tuple[int, ...]:
        """The shape, followed by the axes of a vector type's components."""
        return self.shape + self.type.storage.shape

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.type.size

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks for the case's result on how the data was read."""
        return ()

    def make(self, scope: Scope) -> TypedArray:
        """Generate the contents, as C-contiguous, read-only data."""
        return TypedArray(base_type(self.type), self.stored(scope))

    @abstractmethod
    def stored(self, scope: Scope) -> NDArray[Any]: ...


class ChunkedRecipe(Recipe):
    """A recipe that can generate any range of its contents without generating the rest."""

    @abstractmethod
    def piece(self, start: int, stop: int) -> Recipe:
        """The recipe for a range of elements, in row-major order. `start` is even."""


@dataclass(frozen=True, eq=False)
class ValuesRecipe(Recipe):
    """Contents whose bytes are already known. The bytes at each of the `relocations` are zero."""

    content: bytes
    relocations: tuple[Relocation, ...] = ()

    def stored(self, scope: Scope) -> NDArray[Any]:
        return np.frombuffer(self.content, self.type.storage.base).reshape(self.data_shape)


@dataclass(frozen=True, eq=False)
class SheetRecipe(ValuesRecipe):
    """Columns of a sheet. For each row of data, `rows` has its number in the file and `labels` its label."""

    file: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    decimals: int | None = None
    """The most decimal places that any of the cells shows, or None if all are whole numbers."""
    table: str = ""
    row_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.remarks

    def place(self, flat_index: int) -> str:
        """Where an entry of the data came from, such as `row 7 (bolt)`."""
        row, column = divmod(flat_index, len(self.columns))
        within = f", column {self.columns[column]}" if len(self.columns) > 1 else ""
        label = f" ({self.labels[row]})" if self.labels and self.labels[row] else ""
        return f"row {self.rows[row]}{label}{within}"


@dataclass(frozen=True, eq=False)
class ArrayRecipe(Recipe):
    """An array from the Python API, in the target's type and shape."""

    array: NDArray[Any]

    def stored(self, scope: Scope) -> NDArray[Any]:
        return self.array


@dataclass(frozen=True, eq=False)
class FillRecipe(ChunkedRecipe):
    """Contents that repeat the bytes of one element."""

    element: bytes

    def piece(self, start: int, stop: int) -> FillRecipe:
        return replace(self, shape=(stop - start,))

    def stored(self, scope: Scope) -> NDArray[Any]:
        if not any(self.element):
            return zeros(self.type, self.shape)
        content = np.full(prod(self.shape), np.void(self.element))
        return content.view(self.type.storage.base).reshape(self.data_shape)


@dataclass(frozen=True, eq=False)
class FormulaRecipe(Recipe):
    """Contents computed by a formula. A large element-wise formula is evaluated in chunks to save memory."""

    formula: Formula

    def stored(self, scope: Scope) -> NDArray[Any]:
        shape, base = self.data_shape, base_type(self.type)
        scope = scope.with_shape(shape)
        size = prod(shape)
        if size <= CHUNK or not is_elementwise(self.formula, scope):
            stored = store(value_of(self.formula, scope), base, self.name, self.position)
            return fit(stored, shape, self.name, self.position, spread=True)
        flat = zeros(base, (size,))
        for start in range(0, size, CHUNK):
            stop = min(size, start + CHUNK)
            rows = evaluate_rows(self.formula, scope, start, stop)
            flat[start:stop] = store(rows, base, self.name, self.position, start)
        return flat.reshape(shape)


@dataclass(frozen=True, eq=False)
class StructRecipe(Recipe):
    """Structs whose fields each have their own recipe. Padding is zero."""

    fields: Mapping[str, Recipe]

    def stored(self, scope: Scope) -> NDArray[Any]:
        content = zeros(self.type, self.shape)
        for name, recipe in self.fields.items():
            content[name] = recipe.stored(scope)
        return content


def leaf_recipes(recipe: Recipe | None) -> Iterator[Recipe]:
    """The recipe itself, or for a struct the recipes of its scalar fields."""
    if isinstance(recipe, StructRecipe):
        for part in recipe.fields.values():
            yield from leaf_recipes(part)
    elif recipe:
        yield recipe
