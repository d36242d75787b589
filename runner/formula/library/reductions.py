"""Functions that work along axes: sums, extremes, sorting and counting."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from specrun.formula.library.indexing import checked_indices
from specrun.formula.library.integers import checked_integer_type, magnitude, narrow, widen_for_sum
from specrun.formula.library.operands import (
    Array,
    as_integers,
    axes_of,
    axis_of,
    booleans,
    bounds,
    broadcast,
    check_bits,
    check_memory,
    describe,
    floats,
    is_integer,
    numbers,
    promote,
    reals,
    require_int,
    require_integers,
    require_scalar,
)
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value


def _along(array: Array, axis: Value, keepdims: Value) -> dict[str, Any]:
    return {"axis": axes_of(axis, array.ndim), "keepdims": bool(require_scalar(keepdims, "`keepdims`"))}


def _along_one_axis(array: Array, axis: Value) -> tuple[Array, int]:
    """Return the array and the one axis to work along. Without an axis, the array is flattened."""
    return (array.reshape(-1), 0) if axis is None else (array, axis_of(axis, array.ndim))


def _refuse_empty(name: str, array: Array, axes: tuple[int, ...] | None) -> None:
    if any(array.shape[axis] == 0 for axis in (range(array.ndim) if axes is None else axes)):
        raise FormulaError(
            f"`{name}` has no values to choose from", f"Guard it: `{name}(x) if size(x) > 0 else 0`."
        )


def sum_(a: Value, axis: Value = None, *, keepdims: Value = False) -> Array:
    array = numbers(a)
    along = _along(array, axis, keepdims)
    if is_integer(array) and array.dtype != bool:
        array = widen_for_sum(array, array.size)
    return narrow(array.sum(**along))


def cumsum(a: Value, axis: Value = None) -> Array:
    array, along = _along_one_axis(numbers(a), axis)
    return narrow((widen_for_sum(array, array.shape[along]) if is_integer(array) else array).cumsum(along))


def prod_(a: Value, axis: Value = None, *, keepdims: Value = False) -> Array:
    array = numbers(a)
    along = _along(array, axis, keepdims)
    if is_integer(array) and array.size:
        array = np.where(np.any(array == 0, along["axis"], keepdims=True), 0, array)
        bits = float(np.log2(np.maximum(np.abs(floats(array)), 1)).sum(along["axis"]).max())
        check_bits(bits)
        top = 2 << int(bits)
        array = as_integers(array, checked_integer_type((-top, top), array.shape))
    return narrow(array.prod(**along))


def _count(array: Array, axes: tuple[int, ...] | None) -> int:
    return array.size if axes is None else int(np.prod([array.shape[axis] for axis in axes]))


def mean(a: Value, axis: Value = None, *, keepdims: Value = False) -> Any:
    array = floats(a)
    along = _along(array, axis, keepdims)
    return array.sum(**along) / np.float64(_count(array, along["axis"]))


def var(a: Value, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False) -> Any:
    array = floats(a)
    along = _along(array, axis, keepdims)
    squares = np.asarray(np.abs(array - mean(array, axis, keepdims=True)) ** 2)
    return squares.sum(**along) / floats(max(_count(array, along["axis"]) - require_int(ddof, "`ddof`"), 0))


def std(a: Value, axis: Value = None, *, ddof: Value = 0, keepdims: Value = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def extreme(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def reduced(a: Value, axis: Value = None, *, keepdims: Value = False, initial: Value = None) -> Any:
        array = reals(a)
        if axis is not None and _is_second_operand(array, numbers(axis)):
            title = f"`{name}` takes one list, and an axis to look along"
            raise FormulaError(title, f"To choose between two values, write `{ufunc.__name__}(a, b)`.")
        along = _along(array, axis, keepdims)
        if initial is None:
            _refuse_empty(name, array, along["axis"])
            return ufunc.reduce(array, **along)
        array, start = promote(array, reals(require_scalar(initial, "`initial`")))
        return ufunc.reduce(array, initial=start.item(), **along)

    return reduced


def _is_second_operand(array: Array, axis: Array) -> bool:
    return not is_integer(axis) or axis.size > array.ndim or not -array.ndim <= bounds(axis)[1] < array.ndim


def arg_extreme(name: str, find: Callable[..., Any]) -> Callable[..., Any]:
    def found(a: Value, axis: Value = None, *, keepdims: Value = False) -> Any:
        array = reals(a)
        along = None if axis is None else axis_of(axis, array.ndim)
        _refuse_empty(name, array, None if along is None else (along,))
        return find(array, axis=along, keepdims=bool(require_scalar(keepdims, "`keepdims`")))

    return found


def quantifier(ufunc: np.ufunc) -> Callable[..., Any]:
    def reduced(a: Value, axis: Value = None, *, keepdims: Value = False) -> Any:
        array = booleans(a)
        return ufunc.reduce(array, **_along(array, axis, keepdims))

    return reduced


def ordering(sort: Callable[..., Any]) -> Callable[..., Any]:
    # Every sort is stable, so `kind` and `stable` have nothing left to choose.
    def ordered(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Any:
        return sort(*_along_one_axis(np.atleast_1d(numbers(a)), axis), kind="stable")

    return ordered


def softmax(x: Value, axis: Value = -1) -> Any:
    array = np.atleast_1d(floats(reals(x)))
    axes = axes_of(axis, array.ndim)
    powers = np.exp(array - array.max(axes, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axes, keepdims=True)


def logsumexp(x: Value, axis: Value = None, *, keepdims: Value = False) -> Any:
    array = floats(reals(x))
    along = _along(array, axis, keepdims)
    largest = np.asarray(array.max(along["axis"], keepdims=True, initial=-np.inf))
    shift = np.where(np.isfinite(largest), largest, 0)
    total = np.exp(array - shift).sum(**along)
    return np.log(total) + shift.reshape(np.shape(total))


def topk(x: Value, k: Value, axis: Value = -1, *, largest: Value = True, indices: Value = False) -> Array:
    """The `k` largest values along an axis, largest first, or their indices. Of equals, the first wins."""
    array, along = _along_one_axis(np.atleast_1d(reals(x)), axis)
    count, length = require_int(k, "`k`"), array.shape[along]
    if not 0 <= count <= length:
        raise FormulaError(
            f"`topk` cannot take {count:,} of {length:,} values", f"Keep `k` within 0 to {length}."
        )
    if require_scalar(largest, "`largest`"):
        order = length - 1 - np.flip(np.argsort(np.flip(array, along), along, kind="stable"), along)
    else:
        order = np.argsort(array, along, kind="stable")
    chosen = order.take(np.arange(count), along)
    return chosen if require_scalar(indices, "`indices`") else np.take_along_axis(array, chosen, along)


def bincount(x: Value, weights: Value = None, minlength: Value = 0) -> Array:
    bins = require_integers(x, "a bin").reshape(-1)
    (low, high), least = bounds(bins), require_int(minlength, "`minlength`")
    if min(low, least) < 0:
        raise FormulaError("`bincount` has no bins below 0", "Shift the values, or pick some: `x[x >= 0]`.")
    length = max(high + 1 if bins.size else 0, least)
    check_memory((length,))
    if weights is None:
        return np.bincount(bins.astype(np.int64), minlength=length)
    return scatter_add(length, bins, numbers(weights).reshape(-1))


def scatter_add(a: Value, indices: Value, values: Value) -> Array:
    """Return `a` with each value added at its index along axis 0. A number for `a` means that many zeros."""
    start = numbers(a)
    if not start.ndim:
        length = max(require_int(start, "a length"), 0)
        check_memory((length,))
        start = np.zeros(length, np.int64)
    places = checked_indices(require_integers(indices, "an index"), len(start))
    added = numbers(values)
    shape = (*places.shape, *start.shape[1:])
    check_memory(shape)
    if broadcast(np.broadcast_to(0, shape), added) != shape:
        raise FormulaError(
            f"the indices need values of shape {list(shape)}, not {describe(added)}", "Give one for each."
        )
    if is_integer(start) and is_integer(added):
        top = magnitude(bounds(start)) + magnitude(bounds(added)) * max(places.size, 1)
        kind = checked_integer_type((-top, top), start.shape)
        start, added = as_integers(start, kind), as_integers(added, kind)
    start, added = promote(start, added)
    result = start.copy()
    np.add.at(result, places, np.broadcast_to(added, shape))
    return narrow(result)
