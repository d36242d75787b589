"""The unary, binary and comparison operators, and the conditional."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from specrun.dtypes import find_type
from specrun.formula.library import integers, lost_bits
from specrun.formula.library.operands import (
    booleans,
    bounds,
    broadcast,
    floats,
    is_integer,
    numbers,
    promote,
    reals,
    unwrap_scalar,
)
from specrun.formula.library.products import matmul
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value

COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
_ON_FLOATS: Mapping[str, Callable[[Any, Any], Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.true_divide},
    **{"//": np.floor_divide, "%": np.remainder, "**": operator.pow},
}


def binary(symbol: str, left: Value, right: Value) -> Value:
    if type(left) is int and type(right) is int and _result_is_integer(symbol, right):
        return integers.apply_to_scalars(symbol, left, right)
    if symbol == "@":
        return unwrap_scalar(matmul(left, right))
    if symbol in ("and", "or"):
        symbol, left, right = "&" if symbol == "and" else "|", booleans(left), booleans(right)
    first, second = numbers(left), numbers(right)
    broadcast(first, second)
    if symbol in ("&", "|", "^") and first.dtype == second.dtype == bool:
        return unwrap_scalar(integers.OPERATIONS[symbol](first, second))
    if (
        is_integer(first)
        and is_integer(second)
        and _result_is_integer(symbol, bounds(second)[0] if symbol == "**" else 0)
    ):
        if first.ndim or second.ndim:
            return integers.apply_to_arrays(symbol, first, second)
        return integers.apply_to_scalars(symbol, int(first), int(second))
    if symbol not in _ON_FLOATS:
        raise bitwise_on_float_error(symbol)
    if symbol in ("//", "%"):
        first, second = reals(first), reals(second)
    result = _ON_FLOATS[symbol](floats(first), floats(second))
    return unwrap_scalar(lost_bits.computed(symbol, first, second, result))


def _result_is_integer(symbol: str, least_right: int) -> bool:
    return symbol in integers.OPERATIONS and (symbol != "**" or least_right >= 0)


def bitwise_on_float_error(symbol: str) -> FormulaError:
    title = f"`{symbol}` works on the bits of whole numbers, and has a float here"
    if symbol == "^":
        return FormulaError(title, "For a power, write `**`, as in `x ** 2`.")
    return FormulaError(
        title, "To join conditions, use `and`, `or` and `not`. For a whole quotient, use `//`."
    )


def unary(symbol: str, operand: Value) -> Value:
    if symbol == "not":
        return unwrap_scalar(~booleans(operand))
    if symbol == "-" and isinstance(operand, int | float):
        return -operand
    array = numbers(operand)
    if symbol == "+":
        return unwrap_scalar(array)
    if symbol == "-":
        return binary("-", 0, array) if is_integer(array) else unwrap_scalar(-array)
    if not is_integer(array):
        raise bitwise_on_float_error(symbol)
    return unwrap_scalar(~array) if array.dtype == bool else binary("-", -1, array)


def compare(symbol: str, left: Value, right: Value) -> Value:
    if type(left) is int and type(right) is int:
        return bool(COMPARISONS[symbol](left, right))
    first, second = numbers(left), numbers(right)
    if symbol not in ("==", "!="):
        first, second = reals(first), reals(second)
    broadcast(first, second)
    return unwrap_scalar(COMPARISONS[symbol](*promote(first, second)))


def is_word(value: Value, word: str) -> Value:
    """Return whether a value, or each item of a list, equals this word. Two names of one type are equal."""
    if isinstance(value, list):
        return np.array([is_word(item, word) is True for item in value], bool)
    return isinstance(value, str) and (find_type(value) or value) == (find_type(word) or word)


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    chosen, first, second = booleans(condition), numbers(then), numbers(otherwise)
    broadcast(chosen, first, second)
    first, second = promote(first, second)
    return unwrap_scalar(np.where(chosen, first, second))
