"""Evaluate a formula to the kind of value that its key in the spec needs, and report its errors."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from specrun.dtypes import Scalar
from specrun.formula.evaluation import rows
from specrun.formula.evaluation.interpreter import Interpreter
from specrun.formula.library import operands
from specrun.formula.parsing.formula import Formula, parse, position_within
from specrun.formula.parsing.nodes import SNAPSHOT_FUNCTIONS, Call, Constant, FormulaError, Identifier
from specrun.formula.scope import Scope, Value
from specrun.results import Position
from specrun.values import TypedArray

T = TypeVar("T")

PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_MAX_FILLED_VALUES = 10_000


def report_errors(formula: Formula, work: Callable[[], T]) -> T:
    """Call `work`, and turn the errors that it raises into findings at the formula's position."""
    try:
        with np.errstate(all="ignore"):
            return work()
    except FormulaError as error:
        raise formula.problem(error) from None
    except MemoryError:
        failure = FormulaError("this formula does not fit in memory", "Use smaller data.", kind="limit")
    except RecursionError:
        failure = FormulaError(
            "this formula depends on too long a chain of others", "Use fewer steps.", kind="limit"
        )
    raise formula.problem(failure)


def evaluate(formula: Formula, scope: Scope) -> Any:
    """Return a Python scalar, a word, an array, a list of words, or a buffer's data as a `TypedArray`."""
    root = formula.root
    if type(root) is Constant:
        return root.value
    if type(root) is Identifier and root.name != "i":
        try:
            value = scope.names[root.name]
        except KeyError:
            pass
        else:
            if type(value) is not list:
                return value
    return report_errors(formula, lambda: _result(formula, Interpreter(scope).value(root)))


def _result(formula: Formula, value: Value) -> Value:
    root = formula.root
    is_computed = isinstance(root, Call) and root.name not in SNAPSHOT_FUNCTIONS
    if isinstance(value, TypedArray) and isinstance(value.type, Scalar) and is_computed:
        return operands.unwrap_scalar(operands.numbers(value))
    if not isinstance(value, list):
        return value
    try:
        return operands.numbers(value)
    except FormulaError as error:
        if error.kind == "limit":
            raise
        return value


def evaluate_numbers(formula: Formula, scope: Scope) -> Any:
    """Return a Python number or an array of numbers."""
    value = evaluate(formula, scope)
    if isinstance(value, int | float):
        return value
    return report_errors(formula, lambda: operands.unwrap_scalar(operands.numbers(value)))


def evaluate_integer(formula: Formula, scope: Scope, what: str) -> int:
    """Return one integer. `what` names it in a message, as in "`threads`" or "a shape"."""
    value = evaluate(formula, scope)
    return value if type(value) is int else report_errors(formula, lambda: operands.require_int(value, what))


def evaluate_condition(formula: Formula, scope: Scope, *, strict: bool = False) -> bool:
    """Return one boolean. Unless `strict`, a number is accepted too, and is true if it is not zero."""
    value = evaluate(formula, scope)
    return value if type(value) is bool else report_errors(formula, lambda: _one_boolean(value, strict))


def _one_boolean(value: Value, strict: bool) -> bool:
    if value is None or isinstance(value, str):
        raise FormulaError(
            f"this must be true or false, and is {operands.describe(value)}", "Write `true` or `false`."
        )
    array = operands.numbers(value)
    if array.size != 1:
        title = f"this must be one true or false, and is {operands.describe(array)}"
        raise FormulaError(title, "Put it inside `all(...)` or `any(...)`.")
    if strict and array.dtype != bool:
        title = f"this must be true or false, and is the number {operands.show(array.item())}"
        raise FormulaError(title, "Compare it with something, as in `... == 1` or `close(..., 1.5)`.")
    return bool(array.item())


def is_elementwise(formula: Formula, scope: Scope) -> bool:
    """Return whether `evaluate_rows` can compute any chunk of the target by itself."""
    return report_errors(formula, lambda: rows.is_elementwise(formula.root, scope))


def evaluate_rows(formula: Formula, scope: Scope, start: int, stop: int) -> Any:
    """Evaluate for the target's flat indices from `start` to `stop`. A single number applies to all."""
    return report_errors(
        formula, lambda: _result(formula, rows.ChunkInterpreter(scope, start, stop).value(formula.root))
    )


def evaluate_term_sizes(
    formula: Formula, scope: Scope, rounding: float, chunk: tuple[int, int] | None = None
) -> operands.Array:
    """Return the size of the terms behind each value, as `terms.term_sizes` defines it.

    With `chunk`, an element-wise formula is evaluated for just that range of the target's flat indices.
    """
    interpreter = rows.ChunkInterpreter(scope, *chunk) if chunk else Interpreter(scope)
    return np.asarray(report_errors(formula, lambda: interpreter.term_sizes(formula.root, rounding)))


def interpolate(text: str, scope: Scope, position: Position) -> str:
    """Return the text with each `{{ formula }}` replaced by its value."""
    if "{{" not in text:
        return text

    def filled(found: re.Match[str]) -> str:
        formula = parse(found[1], position_within(position, text, found.span(1)))
        value = evaluate(formula, scope)
        return report_errors(formula, lambda: as_text(value))

    return PLACEHOLDER.sub(filled, text)


def as_text(value: Value) -> str:
    """Format a value so that both C++ and YAML can read it: `true` and `64`, never `True` or `64.0`."""
    if isinstance(value, TypedArray | np.ndarray | np.generic):
        array = operands.numbers(value)
        if array.size > _MAX_FILLED_VALUES:
            raise FormulaError(
                f"{operands.describe(array)} is too much to write into text", "Pick one value, as in `x[0]`."
            )
        value = array.tolist()
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
