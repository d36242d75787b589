"""What the operators mean."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from specrun.dtypes import find_type
from specrun.formula.library import integers
from specrun.formula.library.operands import (
    bounds,
    broadcast,
    common,
    floats,
    is_integer,
    numbers,
    reals,
    tidy,
    truth,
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
    if type(left) is int and type(right) is int and _stays_whole(symbol, right):
        return integers.apply_to_scalars(symbol, left, right)
    if symbol == "@":
        return tidy(matmul(left, right))
    if symbol in ("and", "or"):
        symbol, left, right = "&" if symbol == "and" else "|", truth(left), truth(right)
    first, second = numbers(left), numbers(right)
    broadcast(first, second)
    if symbol in ("&", "|", "^") and first.dtype == second.dtype == bool:
        return tidy(integers.OPERATIONS[symbol](first, second))
    if (
        is_integer(first)
        and is_integer(second)
        and _stays_whole(symbol, bounds(second)[0] if symbol == "**" else 0)
    ):
        if first.ndim or second.ndim:
            return integers.apply_to_arrays(symbol, first, second)
        return integers.apply_to_scalars(symbol, int(first), int(second))
    if symbol not in _ON_FLOATS:
        raise bits_of_floats(symbol)
    if symbol in ("//", "%"):
        first, second = reals(first), reals(second)
    return tidy(_ON_FLOATS[symbol](floats(first), floats(second)))


def _stays_whole(symbol: str, least_right: int) -> bool:
    return symbol in integers.OPERATIONS and (symbol != "**" or least_right >= 0)


def bits_of_floats(symbol: str) -> FormulaError:
    title = f"`{symbol}` works on the bits of whole numbers, and has a float here"
    if symbol == "^":
        return FormulaError(title, "For a power, write `**`, as in `x ** 2`.")
    return FormulaError(
        title, "To join conditions, use `and`, `or` and `not`. For a whole quotient, use `//`."
    )


def unary(symbol: str, operand: Value) -> Value:
    if symbol == "not":
        return tidy(~truth(operand))
    if symbol == "-" and isinstance(operand, int | float):
        return -operand
    array = numbers(operand)
    if symbol == "+":
        return tidy(array)
    if symbol == "-":
        return binary("-", 0, array) if is_integer(array) else tidy(-array)
    if not is_integer(array):
        raise bits_of_floats(symbol)
    return tidy(~array) if array.dtype == bool else binary("-", -1, array)


def compare(symbol: str, left: Value, right: Value) -> Value:
    if type(left) is int and type(right) is int:
        return bool(COMPARISONS[symbol](left, right))
    first, second = numbers(left), numbers(right)
    if symbol not in ("==", "!="):
        first, second = reals(first), reals(second)
    broadcast(first, second)
    return tidy(COMPARISONS[symbol](*common(first, second)))


def is_word(value: Value, word: str) -> Value:
    """Whether a value, or each item of a list, is this word. Two spellings of one type are the same word."""
    if isinstance(value, list):
        return np.array([is_word(item, word) is True for item in value], bool)
    return isinstance(value, str) and (find_type(value) or value) == (find_type(word) or word)


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    chosen, first, second = truth(condition), numbers(then), numbers(otherwise)
    broadcast(chosen, first, second)
    first, second = common(first, second)
    return tidy(np.where(chosen, first, second))
