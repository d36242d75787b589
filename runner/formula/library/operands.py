"""Convert a formula's values to the arrays and numbers that an operation needs, within memory limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import Struct
from specrun.formula.library import lost_bits
from specrun.formula.parsing.nodes import FormulaError, NotANumberError
from specrun.formula.parsing.tokens import MAX_INTEGER_BITS
from specrun.formula.scope import Value
from specrun.results import counted
from specrun.target import format_size, host_memory
from specrun.values import TypedArray, decode

# bool, int64, uint64, float64, complex128, or Python ints as objects.
Array: TypeAlias = NDArray[Any]

MAX_AXES = 32
_WIDEST = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64, "c": np.complex128}


@cache
def _memory_limit() -> int:
    # An operation has its operands and its result in memory at the same time.
    return host_memory() // 4


def check_memory(shape: Sequence[int], bytes_each: int = 8) -> None:
    """Refuse an intermediate array that would be too large. An axis of length 0 counts as 1."""
    if len(shape) > MAX_AXES:
        raise FormulaError(f"this would have more than {MAX_AXES} axes", "Use fewer axes.", kind="limit")
    size = prod(length or 1 for length in shape) * bytes_each
    if size > (limit := _memory_limit()):
        title = f"this would take {format_size(size)} of memory, and a formula may use {format_size(limit)}"
        raise FormulaError(title, "Use smaller data, or a formula with smaller steps.", kind="limit")


def check_bits(bits: float) -> None:
    if bits > MAX_INTEGER_BITS:
        title = f"this would make an integer of more than {MAX_INTEGER_BITS:,} bits"
        raise FormulaError(title, "Use smaller numbers, or floats such as `2.0`.", kind="limit")


def integer_type(low: int, high: int) -> type:
    """Return the fastest array type that can store every integer from `low` to `high`."""
    if low >= -(2**63) and high < 2**63:
        return np.int64
    return np.uint64 if low >= 0 and high < 2**64 else object


def bounds(array: Array) -> tuple[int, int]:
    if not array.ndim:
        return int(array), int(array)
    return (int(array.min()), int(array.max())) if array.size else (0, 0)


def is_integer(array: Array) -> bool:
    return array.dtype.kind in "biuO"


def numbers(value: Value) -> Array:
    """Convert a value to an array of one of the few types that formulas compute in."""
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind == "O" or array.dtype == np.uint64:
            return array
        if array.dtype.kind in _WIDEST:
            return array.astype(_WIDEST[array.dtype.kind], copy=False)
        return numbers(array.tolist())
    if isinstance(value, bool | float | complex):
        return np.asarray(value)
    if isinstance(value, int):
        return np.asarray(value, integer_type(value, value))
    if isinstance(value, TypedArray):
        return _decoded(value)
    if isinstance(value, list | tuple):
        return _stacked(value)
    if isinstance(value, str):
        raise NotANumberError(value)
    raise FormulaError(f"{describe(value)} is not a number", "Use a number here.")


def _decoded(data: TypedArray) -> Array:
    if isinstance(data.type, Struct):
        example = data.type.fields[0].name
        raise FormulaError(
            f"a `{data.type.name}` is a struct, not a number", f"Pick a field, such as `.{example}`."
        )
    check_memory(data.array.shape, max(data.type.size, 8))
    return np.asarray(decode(data.type, np.asarray(data.array)))


def _stacked(items: Sequence[Value]) -> Array:
    if not items:
        return np.zeros(0, np.int64)
    arrays = list(numbers_of_each(items))
    if mismatched := [array for array in arrays if array.shape != arrays[0].shape]:
        title = f"this list mixes {describe(arrays[0])} and {describe(mismatched[0])}"
        raise FormulaError(title, "Give every row the same length.")
    check_memory((len(arrays), *arrays[0].shape))
    promoted = promote(*arrays)
    return (
        np.stack(promoted)
        if promoted[0].ndim
        else np.array([array.item() for array in promoted], promoted[0].dtype)
    )


def numbers_of_each(items: Sequence[Value]) -> Iterator[Array]:
    """Convert each item with `numbers`, checking that all of them together fit in memory."""
    total = 0
    for item in items:
        array = numbers(item)
        total += array.size
        check_memory((total,))
        yield array


def floats(value: Value) -> Array:
    """Convert a value to f64, or to c128 if it is complex."""
    array = numbers(value)
    if array.dtype.kind in "fc":
        return array
    try:
        return lost_bits.converted(array, array.astype(np.float64))
    except OverflowError:
        raise FormulaError("this integer is too large to be a float", "Use smaller numbers.") from None


def reals(value: Value) -> Array:
    array = numbers(value)
    if array.dtype.kind == "c":
        raise FormulaError("this does not work on complex numbers", "Use `real(z)`, `imag(z)` or `abs(z)`.")
    return array


def booleans(value: Value) -> Array:
    array = numbers(value)
    return array if array.dtype == bool else np.asarray(array != 0, bool)


def promote(*arrays: Array) -> list[Array]:
    """Convert the arrays to one type that can store them all. NumPy would make floats of int64 and uint64."""
    types = {array.dtype for array in arrays}
    if len(types) == 1:
        return list(arrays)
    if not all(map(is_integer, arrays)):
        kind: type = np.complex128 if any(dtype.kind == "c" for dtype in types) else np.float64
        return [floats(array).astype(kind, copy=False) for array in arrays]
    ends = [end for array in arrays for end in bounds(array)]
    return [as_integers(array, integer_type(min(ends), max(ends))) for array in arrays]


def as_integers(array: Array, kind: type) -> Array:
    if array.dtype == bool:
        array = array.astype(np.int64)
    if kind is object:
        check_memory(array.shape, 64)
    return array.astype(kind, copy=False)


def broadcast(*arrays: Array) -> tuple[int, ...]:
    """Return the shape that the operands broadcast to, by NumPy's rules."""
    shapes = list(dict.fromkeys(array.shape for array in arrays if array.ndim))
    if len(shapes) < 2:
        return shapes[0] if shapes else ()
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(lengths) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes)
            fix = "Counted from the last axis, lengths must be equal or 1. `x[:, None]` adds an axis."
            raise FormulaError(f"the shapes {listed} do not go together", fix)
        result.append(lengths.pop() if lengths else 1)
    check_memory(result)
    return tuple(result)


def unwrap_scalar(result: Any) -> Value:
    """Convert a NumPy scalar or an array without axes to a Python number, and leave the rest alone."""
    if isinstance(result, np.generic) or (isinstance(result, np.ndarray) and not result.ndim):
        result = result.item()
    return result  # type: ignore[no-any-return]


def require_integers(value: Value, what: str) -> Array:
    """Convert a value to integers, refusing fractions. `what` names the value in the message."""
    array = reals(value)
    if is_integer(array):
        return array
    fractional = ~np.isfinite(array) | (array != np.floor(array))
    if fractional.any():
        fix = "`/` keeps the fraction: `cdiv(a, b)` rounds up, and `a // b` rounds down."
        raise FormulaError(f"{what} must be a whole number, and is {array[fractional].flat[0]}", fix)
    kind = integer_type(*bounds(array))
    return np.asarray(np.frompyfunc(int, 1, 1)(array), object) if kind is object else array.astype(kind)


def require_scalar(value: Value, what: str, need: str = "one number") -> Array:
    shape = value.array.shape if isinstance(value, TypedArray) else numbers(value).shape
    if prod(shape) != 1:
        raise FormulaError(
            f"{what} must be {need}, and is {describe(value)}", "Pick one value, as in `x[0]`."
        )
    return numbers(value).reshape(())


def require_int(value: Value, what: str) -> int:
    if type(value) is int:
        return value
    if value is None or isinstance(value, bool):
        raise FormulaError(
            f"{what} must be a whole number, and is {describe(value)}", "Write a number or a param's name."
        )
    return int(require_integers(require_scalar(value, what), what))


def require_int_tuple(value: Value, what: str) -> tuple[int, ...]:
    """Convert one integer or a short list of them, such as a shape, to a tuple."""
    array = require_integers(value, what)
    if array.ndim > 1 or array.size > MAX_AXES:
        raise FormulaError(f"{what} cannot be {describe(array)}", "Give a number or a short list of numbers.")
    return tuple(int(item) for item in array.flat)


def require_choice(value: Value, what: str, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(f"`'{choice}'`" for choice in choices)
    raise FormulaError(f"{what} cannot be {describe(value)}", f"Write one of {listed}.")


def axis_of(value: Value, axes: int) -> int:
    axis = require_int(value, "`axis`")
    if not -axes <= axis < axes:
        fix = f"Axes count from 0 to {axes - 1}." if axes else "A single number has no axes."
        raise FormulaError(
            f"there is no axis {show(axis)}: the data has {counted(axes, 'axis', 'axes')}", fix
        )
    return axis % axes


def axes_of(value: Value, axes: int) -> tuple[int, ...] | None:
    if value is None:
        return None
    chosen = tuple(axis_of(axis, axes) for axis in require_int_tuple(value, "`axis`"))
    if len(set(chosen)) < len(chosen):
        raise FormulaError("an axis is named twice", "Name each axis once.")
    return chosen


def show(number: object) -> str:
    if isinstance(number, bool):
        return str(number).lower()
    text = str(number)
    return text if len(text) <= 45 else f"{text[:20]}...{text[-20:]}"


def describe(value: object) -> str:
    """Describe a value in a few words, for a message."""
    if isinstance(value, TypedArray):
        value = value.array
    if isinstance(value, np.ndarray):
        if value.ndim == 1:
            return f"a list of {counted(value.size, 'value')}"
        return f"data of shape {list(value.shape)}" if value.ndim else "a single number"
    if isinstance(value, list | tuple):
        return f"a list of {counted(len(value), 'value')}"
    if isinstance(value, str):
        return f"the word `{show(value)}`"
    return "`null`" if value is None else "`...`" if value is Ellipsis else f"`{show(value)}`"
