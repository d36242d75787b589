"""Exact integer arithmetic. Each operation runs in the fastest type that its result cannot overflow."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from specrun.formula.library.operands import (
    Array,
    as_integers,
    bounds,
    broadcast,
    check_bits,
    check_memory,
    integer_type,
)
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.parsing.tokens import MAX_INTEGER_BITS

Range: TypeAlias = tuple[int, int]

OPERATIONS: Mapping[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "**": operator.pow},
    **{"//": operator.floordiv, "%": operator.mod, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
}


def magnitude(span: Range) -> int:
    return max(-span[0], span[1], 0)


def min_max(ends: Iterable[int]) -> Range:
    listed = list(ends)
    return min(listed), max(listed)


def result_range(symbol: str, left: Range, right: Range) -> Range:
    """Return bounds on `a symbol b`, given bounds on each. For shifts and powers, `b` is not negative."""
    if symbol == "**":
        largest = magnitude(left)
        if largest > 1:
            check_bits(math.log2(largest) * min(right[1], 2 * MAX_INTEGER_BITS))
        top = largest ** right[1] if largest > 1 else 1
        return (-top if left[0] < 0 else 0, top)
    if symbol == "//":
        if right[0] > 0 or right[1] < 0:
            return min_max(a // b for a in left for b in right)
        return (0 if min(left[0], right[0]) >= 0 else -magnitude(left), magnitude(left))
    if symbol == "%":
        return (min(right[0] + 1, 0), max(right[1] - 1, 0))
    if symbol in ("&", "|", "^"):
        if symbol == "&" and (tops := [high for low, high in (left, right) if low >= 0]):
            return (0, min(tops))
        top = 1 << max((end if end >= 0 else ~end).bit_length() for end in (*left, *right))
        return (-top if min(left[0], right[0]) < 0 else 0, top - 1)
    if symbol == "<<" and magnitude(left):
        check_bits(magnitude(left).bit_length() + right[1])
    span = min_max(OPERATIONS[symbol](a, b) for a in left for b in right)
    check_bits(magnitude(span).bit_length())
    return span


def apply_to_scalars(symbol: str, left: int, right: int) -> int:
    if symbol in ("//", "%") and right == 0:
        raise FormulaError(
            "this divides by zero", "Check the divisor, or guard it: `a // b if b != 0 else 0`."
        )
    if symbol in ("<<", ">>", "**"):
        _refuse_negative_shift(symbol, right)
        result_range(symbol, (left, left), (right, right))
    result: int = OPERATIONS[symbol](left, right)
    check_bits(result.bit_length())
    return result


def apply_to_arrays(symbol: str, left: Array, right: Array) -> Array:
    shape = broadcast(left, right)
    ranges = bounds(left), bounds(right)
    _refuse_negative_shift(symbol, ranges[1][0])
    span = min_max((*ranges[0], *ranges[1], *result_range(symbol, *ranges)))
    kind = checked_integer_type(span, shape)
    left, right = as_integers(left, kind), as_integers(right, kind)
    if kind is not object:
        return np.asarray(OPERATIONS[symbol](left, right))
    if symbol in ("//", "%"):
        # NumPy gives 0 for a zero divisor, where Python's integers raise an error.
        left, right = np.where(right == 0, 0, left), np.where(right == 0, 1, right)
    return narrow(OPERATIONS[symbol](left, right))


def checked_integer_type(span: Range, shape: tuple[int, ...]) -> type:
    kind = integer_type(*span)
    if kind is object:
        bits = magnitude(span).bit_length()
        check_bits(bits)
        check_memory(shape, 64 + bits)
    return kind


def narrow(result: Any) -> Array:
    """Convert an array of Python integers back to a 64-bit type, if they fit in one."""
    array = np.asarray(result, object) if isinstance(result, int) else np.asarray(result)
    return array.astype(integer_type(*bounds(array)), copy=False) if array.dtype == object else array


def widen_for_sum(array: Array, terms: int) -> Array:
    """Convert the array to a type in which a sum of `terms` of its elements cannot overflow."""
    low, high = bounds(array)
    return as_integers(
        array, checked_integer_type(min_max((low, high, low * terms, high * terms)), array.shape)
    )


def wrap_to_range(array: Array, span: Range) -> Array:
    """Wrap integers around into a type's range, as two's complement does."""
    low, high = span
    bits = (high - low).bit_length()
    if array.dtype != object and bits <= 64:
        return array.astype(f"{'i' if low else 'u'}{bits // 8}").astype(integer_type(low, high))
    return narrow((as_integers(array, object) - low & high - low) + low)


def _refuse_negative_shift(symbol: str, least: int) -> None:
    if symbol in ("<<", ">>") and least < 0:
        raise FormulaError("this shifts by a negative number of bits", "Shift the other way, by 0 or more.")
