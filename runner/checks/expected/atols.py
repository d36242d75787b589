"""Choose where the `atol` of each value of an expectation comes from."""

from __future__ import annotations

from math import prod

import numpy as np

from specrun import tolerance
from specrun.checks.comparison.atol import AtolLimit, ColumnLimit, Floats, SingleValueLimit, TermLimit
from specrun.checks.expected.expected_values import FormulaArray
from specrun.checks.outputs.chunked_arrays import ChunkedArray
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.conversion import show_shape
from specrun.data.recipes import FillRecipe, SheetRecipe, ValuesRecipe
from specrun.formula.evaluation.evaluate import evaluate_numbers, evaluate_term_sizes
from specrun.formula.evaluation.sources import source_of
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan.expected import Expectation, ExpectedData, ExpectedFormula
from specrun.results import mistake

# A sheet with more columns than this is a matrix, and not a table of answers.
_MAX_ANSWER_COLUMNS = 16


def atol_limit(
    check: Expectation, expected: ChunkedArray, shape: tuple[int, ...], snapshot: Snapshot
) -> AtolLimit | None:
    """What narrows the default `atol` for one field of this `shape`, if anything does."""
    match check.expected:
        case ExpectedData(FillRecipe()):
            return None
        case ExpectedData(SheetRecipe(columns=names)) if len(names) > _MAX_ANSWER_COLUMNS:
            pass
        case ExpectedData(ValuesRecipe()):
            return SingleValueLimit(expected.scalar, tolerance.ANSWER_SHARE)
        case ExpectedFormula(formula):
            scope = snapshot.scope_at_start(check.names).with_shape(shape)
            source = source_of(formula.root, scope, names_are_final=False)
            if source == "copied":
                return SingleValueLimit(expected.scalar, tolerance.COPY_SHARE)
            if source == "computed":
                return _term_limit(formula, scope, expected, shape)
    columns = tolerance.column_count(shape)
    return ColumnLimit(expected, columns) if columns else None


def _term_limit(formula: Formula, scope: Scope, expected: ChunkedArray, shape: tuple[int, ...]) -> TermLimit:
    in_chunks = isinstance(expected, FormulaArray) and formula.names.isdisjoint(scope.lets)
    rounding = tolerance.usual_rounding(expected.scalar)

    def sizes_of(start: int, stop: int) -> Floats:
        sizes = evaluate_term_sizes(formula, scope, rounding, (start, stop) if in_chunks else None)
        if sizes.size != stop - start:
            sizes = np.broadcast_to(sizes, (stop - start,) if in_chunks else shape)
        return sizes.reshape(-1)

    return TermLimit(sizes_of, prod(shape), in_chunks)


def given_atols(check: Expectation, shape: tuple[int, ...], snapshot: Snapshot) -> Floats | None:
    """The values of an `atol` that is a formula over data, broadcast to `shape`."""
    formula = check.tolerance.atol_formula
    if formula is None:
        return None
    scope = snapshot.contents.scope().with_names(check.names).with_shape(shape)
    values = np.asarray(evaluate_numbers(formula, scope))
    if (
        values.dtype.kind in "bc"
        or not ((atols := values.astype(np.float64)) >= 0).all()
        or np.isinf(atols).any()
    ):
        title = f"`atol` must be finite and not below zero, and `{formula.text}` is not"
        raise mistake(title, formula.position, "Put `abs(...)` around it, and check it for NaN and infinity.")
    try:
        return atols.reshape(shape) if atols.shape == (prod(shape),) else np.broadcast_to(atols, shape)
    except ValueError:
        title = f"`atol` has shape {show_shape(atols.shape)}, and the values it is for {show_shape(shape)}"
        fix = "Give one number, one for each column, or one for each value."
        raise mistake(title, formula.position, fix) from None
