"""Indices, slices and fields. They keep a buffer's stored type, and copy only for an index array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from specrun.dtypes import Struct
from specrun.formula.library.operands import (
    Array,
    bounds,
    broadcast,
    check_memory,
    describe,
    numbers,
    require_integers,
    show,
    unwrap_scalar,
)
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value
from specrun.results import counted, suggest
from specrun.values import TypedArray

COMPONENTS = ("x", "y", "z", "w")
_PROPERTIES = ("T", "shape", "strides", "size", "ndim", "real", "imag")


def stored_array(value: Value) -> Array:
    """Return a value's array. A buffer's keeps its stored type, and is not converted or copied."""
    return np.asarray(value.array) if isinstance(value, TypedArray) else numbers(value)


def with_type_of(value: Value, array: Array) -> Value:
    return TypedArray(value.type, array) if isinstance(value, TypedArray) else unwrap_scalar(array)


def is_gather(key: object) -> bool:
    """Return whether an index is an array, a list or a mask, for which NumPy makes a copy and not a view."""
    if isinstance(key, TypedArray):
        return bool(key.array.ndim) or key.type.name == "bool"
    return isinstance(key, np.ndarray | list | bool)


def index(value: Value, keys: Sequence[Any]) -> Value:
    """Return `value[keys]`, where each key is a value, a slice of integers, None or `...`."""
    if isinstance(value, list) and len(keys) == 1 and (type(keys[0]) is int or isinstance(keys[0], slice)):
        item: Value = value[_checked(keys[0], len(value))]
        return item
    array = stored_array(value)
    keys = [_key(key) for key in keys]
    if not any(key is Ellipsis for key in keys):
        keys.append(Ellipsis)
    axis, spare = 0, _spare_axes(array, keys)
    rest: list[int] = []
    arrays = []
    for position, key in enumerate(keys):
        if key is Ellipsis:
            rest.extend(array.shape[axis : axis + spare])
            axis += spare
        elif isinstance(key, np.ndarray) and key.dtype == bool:
            arrays.append(_picked_by(key, array.shape[axis : axis + key.ndim]))
            axis += key.ndim
        elif key is not None:
            keys[position] = key = _checked(key, array.shape[axis])
            if isinstance(key, slice):
                rest.append(len(range(array.shape[axis])[key]))
            elif isinstance(key, np.ndarray):
                arrays.append(key)
            axis += 1
    if arrays:
        check_memory((*broadcast(*arrays), *rest), array.itemsize)
    return with_type_of(value, array[tuple(keys)])


def _key(key: Any) -> Any:
    if key is None or key is Ellipsis or type(key) is int or isinstance(key, slice):
        return key
    array = require_integers(key, "an index")
    return array if array.ndim or array.dtype == bool else int(array)


def _spare_axes(array: Array, keys: Sequence[Any]) -> int:
    """Return how many axes `...` stands for."""
    if sum(key is Ellipsis for key in keys) > 1:
        raise FormulaError("an index can have only one `...`", "Write `:` for the other axes.")
    named = [key for key in keys if key is not None and key is not Ellipsis]
    used = sum(key.ndim if isinstance(key, np.ndarray) and key.dtype == bool else 1 for key in named)
    if used > array.ndim:
        title = f"{describe(array)} cannot take {counted(used, 'index', 'indices')}"
        raise FormulaError(title, f"It has {counted(array.ndim, 'axis', 'axes')}.")
    check_memory((1,) * (array.ndim + sum(key is None for key in keys)))
    return array.ndim - used


def _picked_by(mask: Array, shape: tuple[int, ...]) -> Array:
    if mask.shape != shape:
        raise FormulaError(
            f"a mask of shape {list(mask.shape)} cannot pick from {list(shape)}", "Give them the same shape."
        )
    return np.broadcast_to(0, int(np.count_nonzero(mask)))


def _checked(key: Any, length: int) -> Any:
    if isinstance(key, slice):
        return _checked_slice(key, length)
    if isinstance(key, int):
        _refuse_outside(key, length)
        return key
    return checked_indices(key, length)


class IndexOutOfRange(FormulaError):
    """An index is outside its array. A conditional catches this, and retries with guarded indices."""


def checked_indices(indices: Array, length: int) -> Array:
    for end in bounds(indices) if indices.size else ():
        _refuse_outside(end, length)
    return indices.astype(np.int64, copy=False)


def _refuse_outside(position: int, length: int) -> None:
    if not -length <= position < length:
        fix = f"Indices run from 0 to {length - 1} here." if length else "There is nothing to pick."
        raise IndexOutOfRange(f"index {show(position)} is beyond {counted(length, 'value')}", fix)


def _checked_slice(key: slice, length: int) -> slice:
    if key.step == 0:
        raise FormulaError("a slice's step cannot be 0", "Leave it out, or use a step such as 2.")
    # `y[:-1]` and `y[1:]` pair neighbours, and must still work when a matrix makes `y` empty.
    only_trims = (key.start or 0) >= 0 and (key.stop is None or key.stop < 0)
    for end in (key.start, key.stop):
        if end is not None and abs(end) > length and (length or not only_trims):
            title = f"this slice reaches {show(end)}, beyond {counted(length, 'value')}"
            raise FormulaError(title, f"Keep its ends within 0 to {length}.")
    return key


def attribute(value: Value, name: str) -> Value:
    """Return a struct's field, a vector's component, or a property such as `.T`."""
    if isinstance(value, TypedArray) and (field := value.field(name)):
        return field
    array = stored_array(value)
    if name == "T":
        return with_type_of(value, array.T)
    if name == "shape":
        return list(array.shape)
    if name in ("size", "ndim"):
        return array.size if name == "size" else array.ndim
    if isinstance(value, TypedArray) and isinstance(value.type, Struct):
        fields = [field.name for field in value.type.fields]
        raise FormulaError(f"`{value.type.name}` has no field `{name}`", suggest(name, fields, "fields"))
    if name in ("real", "imag"):
        return unwrap_scalar(getattr(numbers(value), name))
    if name in COMPONENTS and array.ndim and COMPONENTS.index(name) < array.shape[-1] <= len(COMPONENTS):
        return with_type_of(value, array[..., COMPONENTS.index(name)])
    raise FormulaError(f"{describe(value)} has no `.{name}`", suggest(name, _PROPERTIES, "properties"))
