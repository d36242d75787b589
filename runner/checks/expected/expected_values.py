"""Compute the expected values of an `expect` entry, as one chunked array for each field of its target."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, ConstantArray, UnstoredArray
from specrun.checks.outputs.snapshot import BufferView, Snapshot, field_arrays, leaf_of
from specrun.data import conversion
from specrun.data.conversion import check_shape, show_shape, store
from specrun.data.recipes import FillRecipe
from specrun.dtypes import Scalar, Struct, leaves
from specrun.formula.evaluation.evaluate import evaluate, evaluate_rows, is_elementwise
from specrun.formula.evaluation.exactness import evaluate_exactly, lets_with_floats
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan.expected import Expectation, ExpectedData, ExpectedFormula, PythonReference, SameAs
from specrun.results import Finding, Position, Problem, counted, mistake
from specrun.values import TypedArray


def expected_arrays(check: Expectation, target: BufferView, snapshot: Snapshot) -> list[ChunkedArray]:
    """The expected values for any form of expectation except `golden`."""
    match check.expected:
        case ExpectedData(recipe) if isinstance(recipe, FillRecipe):
            return _repeated(np.frombuffer(recipe.element, target.type.storage), target)
        case ExpectedData(recipe):
            return _fitted(recipe.make(snapshot.scope_at_start(check.names)).array, check, target)
        case ExpectedFormula(formula):
            return _computed(
                formula, check, target, snapshot.scope_at_start(check.names).with_shape(target.shape)
            )
        case SameAs(view):
            return _same_as(snapshot.select(view.name, view, snapshot.scope_now(check.names)), check, target)
        case PythonReference() as reference:
            from specrun.checks.expected.python_reference import call_reference

            value = call_reference(reference, snapshot.scope_at_start(check.names))
            return _fitted(store(value, target.type, target.name, reference.position), check, target)
        case _:
            return snapshot.initial_arrays(check.target.name, check.target, snapshot.scope_now(check.names))


def check_sizes_agree(shape: tuple[int, ...], check: Expectation, target: BufferView) -> None:
    """Raise `Problem` if the shapes differ.

    That is a spec error, unless results decide the target's size (as in `kept[:count[0]]`). Then it is a
    mismatch, since the kernel computed the size.
    """
    try:
        check_shape(shape, target.shape, target.name, check.position)
    except Problem:
        if not check.is_open:
            raise
        sizes = prod(target.shape), prod(shape)
        title = f"`{target.name}` has {counted(sizes[0], 'value')}, and should have {sizes[1]:,}"
        detail = f"Its shape is {show_shape(target.shape)}, and the expected one {show_shape(shape)}."
        raise Problem(Finding("mismatch", title, check.position, detail, buffer=check.target.name)) from None


def _repeated(element: NDArray[Any], target: BufferView) -> list[ChunkedArray]:
    fields = zip(leaves(target.type), target.parts, strict=True)
    return [
        ConstantArray(scalar, part.values.shape, leaf_of(element, path)) for (path, scalar), part in fields
    ]


def _fitted(stored: NDArray[Any], check: Expectation, target: BufferView) -> list[ChunkedArray]:
    if not stored.ndim:
        return _repeated(stored, target)
    check_sizes_agree(stored.shape, check, target)
    return field_arrays(TypedArray(target.type, stored.reshape(target.shape)))


def _computed(formula: Formula, check: Expectation, target: BufferView, scope: Scope) -> list[ChunkedArray]:
    is_integer = isinstance(target.type, Scalar) and not target.type.is_float
    is_large = target.size > CHUNK and not (is_integer and lets_with_floats(formula, scope))
    if is_large and isinstance(target.type, Scalar) and is_elementwise(formula, scope):
        return [FormulaArray(target.type, target, formula, scope)]
    stored = store(expected_value(formula, scope, target.type), target.type, target.name, formula.position)
    if stored.shape != target.shape and stored.ndim and formula.uses_index:
        # `index(0)` is evaluated along one axis only, so it is broadcast to the whole target.
        stored = conversion.fit(stored, target.shape, target.name, formula.position, spread=True)
    return _fitted(stored, check, target)


def expected_value(
    formula: Formula, scope: Scope, dtype: Scalar | Struct, chunk: tuple[int, int] | None = None
) -> Any:
    """A formula's value for a target of this type, or for a `chunk` of the target's flat indices."""

    def value_in(scope: Scope) -> Any:
        return evaluate_rows(formula, scope, *chunk) if chunk else evaluate(formula, scope)

    is_integer = isinstance(dtype, Scalar) and not dtype.is_float
    return evaluate_exactly(formula, scope, value_in) if is_integer else value_in(scope)


class FormulaArray(UnstoredArray):
    """A chunked array that evaluates an element-wise formula for just the values that are read."""

    def __init__(self, scalar: Scalar, target: BufferView, formula: Formula, scope: Scope) -> None:
        super().__init__(scalar, target.shape)
        self._name, self._formula, self._scope = target.name, formula, scope

    def read_into(self, out: NDArray[Any], start: int) -> None:
        # Smaller steps would fit the CPU cache, but the reading threads would then contend for the GIL.
        for first in range(start, start + out.size, CHUNK):
            last = min(first + CHUNK, start + out.size)
            value = expected_value(self._formula, self._scope, self.scalar, (first, last))
            stored = store(value, self.scalar, self._name, self._formula.position, first)
            out[first - start : last - start] = stored


def _same_as(other: BufferView, check: Expectation, target: BufferView) -> list[ChunkedArray]:
    if [path for path, _ in leaves(other.type)] != [path for path, _ in leaves(target.type)]:
        title = f"`{target.name}` has type {target.type.name}, and `{other.name}` has type {other.type.name}"
        raise mistake(title, check.position, "Compare one field with another, as in `p.mass`.")
    if not other.shape and isinstance(other.type, Scalar):
        value = TypedArray(other.type, other.parts[0].values.whole())
        return _repeated(store(value, target.type, target.name, check.position), target)
    check_sizes_agree(other.shape, check, target)
    pairs = [(got.values, source.values) for got, source in zip(target.parts, other.parts, strict=True)]
    for got, source in pairs:
        check_shape((source.size,), (got.size,), target.name, check.position)
    return [
        source
        if got.scalar == source.scalar
        else ConvertedArray(got.scalar, source, target.name, check.position)
        for got, source in pairs
    ]


class ConvertedArray(ChunkedArray):
    """A chunked array of another array's values, rounded to a different type."""

    def __init__(self, scalar: Scalar, source: ChunkedArray, name: str, position: Position) -> None:
        super().__init__(scalar, source.shape)
        self._source, self._name, self._position = source, name, position

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        data = TypedArray(self._source.scalar, self._source.read_range(start, stop))
        return store(data, self.scalar, self._name, self._position, start)
