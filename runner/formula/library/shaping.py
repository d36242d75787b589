"""Functions that make, join and rearrange arrays."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil, isfinite, prod
from typing import Any

import numpy as np

from specrun.formula.library.indexing import checked_indices, stored_array, with_type_of
from specrun.formula.library.operands import (
    Array,
    axes_of,
    axis_of,
    bounds,
    check_memory,
    describe,
    floats,
    is_integer,
    numbers,
    numbers_of_each,
    promote,
    reals,
    require_choice,
    require_int,
    require_int_tuple,
    require_integers,
    require_scalar,
    show,
)
from specrun.formula.library.operators import binary
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value


def range_(start: Value, stop: Value = None, step: Value = 1) -> Value:
    given = (0, start, step) if stop is None else (start, stop, step)
    first, end, stride = (require_int(value, "an argument of `range`") for value in given)
    return arange(first, end, stride)


def arange(start: Value, stop: Value = None, step: Value = 1) -> Value:
    given = (0, start, step) if stop is None else (start, stop, step)
    ends = [reals(require_scalar(value, "an end or step of a range")) for value in given]
    if ends[2] == 0:
        raise FormulaError("a range's step cannot be 0", "Use a step such as 1.")
    if all(map(is_integer, ends)):
        first, end, stride = map(int, ends)
        count = max(-((first - end) // stride), 0)
        check_memory((count,))
        if all(abs(number) < 2**52 for number in (first, end, stride)):
            return np.arange(first, end, stride)
    else:
        steps = float((floats(ends[1]) - floats(ends[0])) / floats(ends[2]))
        if not isfinite(steps):
            raise FormulaError("this range has no end", "Use finite numbers.", kind="limit")
        count = max(ceil(steps), 0)
        check_memory((count,))
    return binary("+", ends[0], binary("*", np.arange(count), ends[2]))


def _lengths(shape: Value) -> tuple[int, ...]:
    lengths = require_int_tuple(shape, "a shape")
    if min(lengths, default=0) < 0:
        raise FormulaError("a length cannot be negative", "Use 0 or more.")
    check_memory(lengths)
    return lengths


def full(shape: Value, fill_value: Value) -> Array:
    value = require_scalar(fill_value, "`fill_value`")
    return np.full(_lengths(shape), value, value.dtype)


def reshape(a: Value, shape: Value, *more: Value, order: Value = "C") -> Value:
    array = stored_array(a)
    lengths = require_int_tuple([shape, *more] if more else shape, "a shape")
    known = prod(length for length in lengths if length != -1)
    if lengths.count(-1) == 1 and known > 0 and array.size % known == 0:
        lengths = tuple(array.size // known if length == -1 else length for length in lengths)
    if min(lengths, default=0) < 0 or prod(lengths) != array.size:
        title = f"{describe(array)} cannot take the shape [{', '.join(map(show, lengths))}]"
        raise FormulaError(
            title, f"The lengths must multiply to {array.size:,}. One of them may be -1, for the rest."
        )
    check_memory(lengths, array.itemsize)
    chosen: Any = require_choice(order, "`order`", ("C", "F"))
    return with_type_of(a, array.reshape(lengths, order=chosen))


def transpose(a: Value, axes: Value = None, *more: Value) -> Value:
    array = stored_array(a)
    order = axes_of([axes, *more] if more else axes, array.ndim)
    if order is not None and len(order) != array.ndim:
        raise FormulaError(f"these axes do not fit {describe(array)}", "Name every axis once.")
    return with_type_of(a, array.transpose(order))


def swapaxes(a: Value, axis1: Value, axis2: Value) -> Value:
    array = stored_array(a)
    return with_type_of(a, array.swapaxes(axis_of(axis1, array.ndim), axis_of(axis2, array.ndim)))


def broadcast_to(array: Value, shape: Value) -> Value:
    inner, lengths = stored_array(array), _lengths(shape)
    pairs = zip(inner.shape[::-1], lengths[::-1], strict=False)
    if inner.ndim > len(lengths) or any(have not in (1, want) for have, want in pairs):
        title = f"{describe(inner)} cannot be broadcast to the shape {list(lengths)}"
        raise FormulaError(title, "Counted from the last axis, each length must be the same or 1.")
    return with_type_of(array, np.broadcast_to(inner, lengths))


def take_along_axis(arr: Value, indices: Value, axis: Value = -1) -> Value:
    array, places = stored_array(arr), require_integers(indices, "an index")
    array, along = (array.reshape(-1), 0) if axis is None else (array, axis_of(axis, array.ndim))
    if places.ndim != array.ndim or places.dtype == bool:
        title = f"{describe(places)} cannot be the indices for {describe(array)}"
        raise FormulaError(title, "Give whole numbers with as many axes as the values, as in `top[:, None]`.")
    others = (*array.shape[:along], 1, *array.shape[along + 1 :])
    check_memory(np.broadcast_shapes(others, places.shape), array.itemsize)
    return with_type_of(arr, np.take_along_axis(array, checked_indices(places, array.shape[along]), along))


def flip(m: Value, axis: Value = None) -> Value:
    array = stored_array(m)
    return with_type_of(m, np.flip(array, axes_of(axis, array.ndim))) if array.ndim else m


def roll(a: Value, shift: Value, axis: Value = None) -> Value:
    array, shifts = stored_array(a), require_int_tuple(shift, "`shift`")
    rolled = array.reshape(-1) if axis is None else array
    axes = [axis_of(one, rolled.ndim) for one in require_int_tuple(0 if axis is None else axis, "`axis`")]
    if 1 not in (len(shifts), len(axes)) and len(shifts) != len(axes):
        raise FormulaError("`shift` and `axis` differ in length", "Give one shift for each axis.")
    for place in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        along = axes[place % len(axes)]
        rolled = np.roll(rolled, shifts[place % len(shifts)] % max(rolled.shape[along], 1), along)
    return with_type_of(a, rolled.reshape(array.shape))


def pad(array: Value, pad_width: Value, mode: Value = "constant", *, constant_values: Value = 0) -> Array:
    inner, widths = np.atleast_1d(numbers(array)), require_integers(pad_width, "`pad_width`")
    fits = widths.ndim <= 2 and widths.shape[-1:] in ((), (1,), (2,))
    if not fits or widths.shape[:-1] not in ((), (1,), (inner.ndim,)) or bounds(widths)[0] < 0:
        fix = "Give a width from 0 up, `[before, after]`, or such a pair for each axis."
        raise FormulaError(f"this `pad_width` does not fit {describe(inner)}", fix)
    widths = np.broadcast_to(widths, (inner.ndim, 2))
    check_memory(
        [
            length + int(before) + int(after)
            for length, (before, after) in zip(inner.shape, widths, strict=True)
        ]
    )
    chosen: Any = require_choice(mode, "`mode`", ("constant", "edge", "wrap", "reflect", "symmetric"))
    if chosen != "constant":
        return np.asarray(np.pad(inner, widths.astype(np.int64), chosen)) if inner.size else inner
    inner, value = promote(inner, numbers(constant_values))
    return np.pad(inner, widths.astype(np.int64), constant_values=value)


def _parts(name: str, arrays: Value) -> list[Array]:
    parts = arrays if isinstance(arrays, list) else []
    if not parts:
        raise FormulaError(f"`{name}` joins a list of arrays", f"Write `{name}([a, b])`.")
    return promote(*numbers_of_each(parts))


def _check_joinable(parts: list[Array], shapes: list[tuple[int, ...]]) -> None:
    for part, shape in zip(parts, shapes, strict=True):
        if shape != shapes[0] or part.ndim != parts[0].ndim:
            title = f"{describe(parts[0])} and {describe(part)} cannot be joined"
            raise FormulaError(title, "They must agree on every axis but the one that they are joined along.")


def concatenate(arrays: Value, axis: Value = 0) -> Array:
    parts = [
        part.reshape(-1) if axis is None else np.atleast_1d(part) for part in _parts("concatenate", arrays)
    ]
    along = axis_of(0 if axis is None else axis, parts[0].ndim)
    _check_joinable(parts, [part.shape[:along] + part.shape[along + 1 :] for part in parts])
    return np.concatenate(parts, along)


def stack(arrays: Value, axis: Value = 0) -> Array:
    parts = _parts("stack", arrays)
    _check_joinable(parts, [part.shape for part in parts])
    check_memory((len(parts), *parts[0].shape))
    return np.stack(parts, axis_of(axis, parts[0].ndim + 1))


def triangle(cut: Callable[[Array, int], Array]) -> Callable[..., Array]:
    def kept(m: Value, k: Value = 0) -> Array:
        array = np.atleast_1d(numbers(m))
        check_memory(array.shape * 2 if array.ndim == 1 else array.shape)
        reach = max(array.shape) + 1
        return cut(array, max(-reach, min(require_int(k, "`k`"), reach)))

    return kept


def tile(a: Value, reps: Value) -> Value:
    array, counts = stored_array(a), _lengths(reps)
    check_memory((array.size, prod(counts)), array.itemsize)
    return with_type_of(a, np.tile(array, counts))


def repeat(a: Value, repeats: Value, axis: Value = None) -> Value:
    array = stored_array(a).reshape(-1) if axis is None else stored_array(a)
    along, counts = axis_of(0 if axis is None else axis, array.ndim), require_integers(repeats, "`repeats`")
    low, high = bounds(counts)
    if low < 0 or counts.shape not in ((), (1,), (array.shape[along],)):
        raise FormulaError(
            f"`repeats` does not fit {describe(array)}", "Give one count from 0 up, or one for each item."
        )
    check_memory((high,))
    total = int(np.broadcast_to(counts, array.shape[along]).sum())
    check_memory((*array.shape[:along], total, *array.shape[along + 1 :]), array.itemsize)
    return with_type_of(a, np.repeat(array, counts.astype(np.int64), along))


def size(a: Value, axis: Value = None) -> int:
    if isinstance(a, list) and axis is None and all(isinstance(item, str) for item in a):
        return len(a)
    array = stored_array(a)
    return array.size if axis is None else array.shape[axis_of(axis, array.ndim)]


def length(a: Value) -> int:
    if isinstance(a, list):
        return len(a)
    if not stored_array(a).ndim:
        raise FormulaError("a single number has no length", "Give `len` a buffer or a list.")
    return len(stored_array(a))
