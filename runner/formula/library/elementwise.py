"""Functions that work on each element alone, and casts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specrun import tolerance
from specrun.dtypes import Scalar
from specrun.formula.library import integers
from specrun.formula.library.operands import (
    Array,
    booleans,
    bounds,
    broadcast,
    check_memory,
    floats,
    is_integer,
    numbers,
    promote,
    reals,
    require_int,
    require_integers,
    require_scalar,
    unwrap_scalar,
)
from specrun.formula.library.operators import binary, compare, select, unary
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value
from specrun.values import TypedArray, decode, encode

MAX_DECIMALS = 308


def on_floats(ufunc: Callable[[Array], Any]) -> Callable[[Value], Any]:
    return lambda x: ufunc(floats(x))


def on_real_floats(ufunc: Callable[[Array], Any]) -> Callable[[Value], Any]:
    return lambda x: ufunc(floats(reals(x)))


def on_two_floats(ufunc: np.ufunc) -> Callable[[Value, Value], Any]:
    return lambda x1, x2: ufunc(*map(floats, _pair(x1, x2)))


def on_pairs(ufunc: np.ufunc) -> Callable[[Value, Value], Any]:
    return lambda x1, x2: ufunc(*_pair(x1, x2))


def rounding(ufunc: np.ufunc) -> Callable[[Value], Any]:
    def rounded(x: Value) -> Any:
        array = reals(x)
        return array if is_integer(array) else ufunc(array)

    return rounded


def classifying(ufunc: np.ufunc) -> Callable[[Value], Any]:
    def classified(x: Value) -> Any:
        array = numbers(x)
        return ufunc(np.zeros(array.shape) if is_integer(array) else array)

    return classified


def _pair(first: Value, second: Value) -> list[Array]:
    arrays = reals(first), reals(second)
    broadcast(*arrays)
    return promote(*arrays)


def absolute(x: Value) -> Any:
    array = numbers(x)
    if is_integer(array) and bounds(array)[0] == -(2**63):
        return select(array < 0, unary("-", array), array)
    return np.abs(array)


def sign(x: Value) -> Any:
    array = numbers(x)
    return np.asarray(array > 0).astype(np.int64) - (array < 0) if is_integer(array) else np.sign(array)


def rsqrt(x: Array) -> Any:
    return 1 / np.sqrt(x)


def sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))  # which cannot overflow
    return np.asarray(np.where(x < 0, small, 1) / (1 + small))


def tf32(x: Array) -> Array:
    """Round to f32 and then to 10 bits of mantissa, with ties away from zero, as `cvt.rna.tf32.f32` does."""
    single = x.astype(np.float32)
    rounded = np.asarray(single.view(np.uint32) + np.uint32(0x1000) & np.uint32(0xFFFFE000)).view(np.float32)
    return np.where(np.isnan(single), np.nan, rounded).astype(np.float64)


def erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.flat), np.float64, x.size).reshape(x.shape)


def round_(a: Value, decimals: Value = 0) -> Any:
    array, places = numbers(a), require_int(decimals, "`decimals`")
    if abs(places) > MAX_DECIMALS:
        raise FormulaError(f"`decimals` must be within {MAX_DECIMALS} of zero", "Use fewer places.")
    if not is_integer(array):
        return np.round(array, places)
    if places >= 0:
        return array
    check_memory(array.shape, 256)
    return integers.narrow(np.frompyfunc(lambda number: round(int(number), places), 1, 1)(array))


def fmod(x1: Value, x2: Value) -> Any:
    first, second = _pair(x1, x2)
    if not is_integer(first):
        return np.fmod(first, second)
    return binary("*", sign(first), binary("%", absolute(first), absolute(second)))


def cdiv(a: Value, b: Value) -> Value:
    return unary("-", binary("//", unary("-", a), b))


def clip(a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None) -> Any:
    result: Any = reals(a)
    for ufunc, limit in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        if limit is not None:
            result = ufunc(*_pair(result, limit))
    return result


def where(condition: Value, x: Value, y: Value) -> Value:
    return select(condition, x, y)


def popcount(x: Value) -> Array:
    is_stored = isinstance(x, TypedArray) and isinstance(x.type, Scalar) and x.type.kind == "int"
    array = numbers(bits(x) if is_stored else x)
    if not is_integer(array) or bounds(array)[0] < 0:
        fix = "Give it a width first: `popcount(u32(x))`, or `popcount(bits(x))` for floats."
        raise FormulaError("`popcount` needs a buffer of integers, or whole numbers from 0 up", fix)
    count = np.frompyfunc(int.bit_count, 1, 1) if array.dtype == object else np.bitwise_count
    return np.asarray(count(array)).astype(np.int64)


def bits(x: Value) -> Array:
    if not isinstance(x, TypedArray) or not isinstance(x.type, Scalar) or x.type.name == "c128":
        fix = "Give it a buffer, a field or a cast, as in `bits(x)` or `bits(f32(x + 1))`."
        raise FormulaError("`bits` needs numbers of a known type", fix)
    if x.type.size > 8:
        return integers.wrap_to_range(numbers(x), (0, 2**128 - 1))
    check_memory(x.array.shape)
    stored = np.asarray(x.array).view(f"<u{x.type.size}")
    return numbers(stored & 15 if x.type.packed_bits else stored)


def cast(scalar: Scalar, /, x: Value) -> TypedArray:
    """Convert to a type.

    Floats are rounded. For an integer type, fractions are cut off and the rest wraps.
    """
    if scalar.kind == "bool":
        return TypedArray(scalar, booleans(x).astype(scalar.storage))
    array = numbers(x) if scalar.kind == "complex" else reals(x)
    if scalar.is_float:
        return TypedArray(
            scalar, np.asarray(encode(scalar, array if array.dtype.kind in "iu" else floats(array)))
        )
    if not is_integer(array):
        if not np.isfinite(array).all():
            fix = f"Replace such values first: `{scalar.name}(x if isfinite(x) else 0)`."
            raise FormulaError(f"`{scalar.name}` has no value for nan or inf", fix)
        array = require_integers(np.trunc(array), "this")
    return TypedArray(scalar, np.asarray(encode(scalar, integers.wrap_to_range(array, scalar.bounds))))


@dataclass(frozen=True)
class CloseContext:
    """What `close` needs besides its arguments: the type to compare in, and where `b` comes from."""

    scalar: Scalar
    source: tolerance.ValueSource = "unknown"
    term_sizes: Callable[[], Array] | None = None

    def default_atol(self, expected: Array, rtol: float) -> Any:
        scalar, typical = self.scalar, tolerance.typical_magnitude(expected)
        limit: Any = math.inf
        if typical <= 1:
            pass  # No limit is below `rtol`.
        elif self.source == "copied":
            limit = tolerance.atol_for_single_values(scalar, rtol, typical, expected, tolerance.COPY_SHARE)
        elif self.source == "computed" and self.term_sizes:
            limit = tolerance.atol_for_terms(rtol, self.term_sizes())
        elif columns := tolerance.column_count(expected.shape):
            extremes = tolerance.column_extremes(expected.reshape(-1, columns))
            limit = tolerance.atol_for_columns(scalar, rtol, typical, extremes)
        return tolerance.narrowed(scalar, rtol, typical, limit)


def close(
    context: CloseContext,
    /,
    a: Value,
    b: Value,
    rtol: Value = None,
    atol: Value = None,
    ulp: Value = None,
    decimals: Value = None,
) -> Value:
    """Return whether `a` would pass a check that expects `b`, in a buffer of the context's type."""
    scalar, got, expected = context.scalar, numbers(a), numbers(b)
    broadcast(got, expected)
    if (
        is_integer(got)
        and is_integer(expected)
        and all(given is None for given in (rtol, atol, ulp, decimals))
    ):
        return compare("==", got, expected)
    if isinstance(a, TypedArray) and a.type == scalar:
        expected = np.asarray(decode(scalar, cast(scalar, expected).array))
    got, expected = promote(floats(got), floats(expected))
    steps = None if ulp is None else require_int(ulp, "`ulp`")
    places = None if decimals is None else require_int(decimals, "`decimals`")
    relative = None if rtol is None else float(_tolerance(require_scalar(rtol, "`rtol`"), "`rtol`"))
    absolute = None if atol is None else _tolerance(atol, "`atol`")
    if absolute is not None:
        broadcast(got, expected, absolute)
    allowed = tolerance.with_defaults(scalar, expected, relative, absolute, steps, places)
    if absolute is None and allowed.rtol:
        allowed = replace(allowed, atol=context.default_atol(expected, allowed.rtol))
    return unwrap_scalar(tolerance.within(scalar, got, expected, allowed))


def _tolerance(value: Value, what: str) -> Array:
    amounts = floats(reals(value))
    if (unfit := ~(amounts >= 0) | np.isinf(amounts)).any():
        raise FormulaError(f"{what} cannot be {amounts[unfit].flat[0]}", "Give a finite number from 0 up.")
    return amounts
