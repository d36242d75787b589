"""Converts values to a buffer's type and shape, or explains why they do not fit."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import DType, Scalar, Struct
from specrun.formula.evaluation.evaluate import evaluate, evaluate_numbers
from specrun.results import Position, Problem, counted, mistake
from specrun.values import TypedArray, UnrepresentableValue, decode, encode

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope

# Values are processed in chunks of this size, so that their f64 intermediates stay in the CPU cache.
CHUNK = 1 << 17


def store(value: Any, base: Scalar | Struct, name: str, position: Position, start: int = 0) -> NDArray[Any]:
    """Encode a formula's value in a buffer's type.

    `start` is the flat index of its first value in the buffer.
    """
    if isinstance(value, TypedArray):
        if value.type == base:
            return value.array
        if isinstance(value.type, Struct):
            raise mistake(
                f"`{name}` holds {base.name} values, but is given `{value.type.name}` structs",
                position,
                f"Name one field, such as `.{value.type.fields[0].name}`.",
            )
        value = decode(value.type, value.array)
    if isinstance(base, Struct):
        raise mistake(
            f"`{name}` holds `{base.name}` structs, but is given plain numbers",
            position,
            f"Give each field a source: `fields: {{{base.fields[0].name}: {{...}}}}`.",
        )
    numbers = np.asarray(value)
    if numbers.dtype.kind in "US":
        raise mistake(f"`{name}` needs numbers, but `{value}` is a word", position, "Write a number here.")
    try:
        return encode(base, numbers)
    except UnrepresentableValue as error:
        where = f" at index {start + error.index:,}" if numbers.ndim else ""
        raise unrepresentable_error(error, f"`{name}`{where}", position) from None


def array_for(scalar: Scalar, numbers: list[Any]) -> NDArray[Any]:
    """Convert Python numbers to an array without loss.

    By default NumPy would convert 2**63 + 1 to a float when the list also contains 0.5 or -1.
    """
    with suppress(OverflowError, TypeError):
        if scalar.is_float:
            return np.array(numbers, np.complex128 if scalar.kind == "complex" else np.float64)
    return np.array(numbers, None if complex in set(map(type, numbers)) else object)


def unrepresentable_error(error: UnrepresentableValue, target: str, position: Position) -> Problem:
    value, scalar = error.value, error.scalar
    shown = "a huge number" if isinstance(value, int) and value.bit_length() > 256 else str(value)
    if "whole" in error.reason:
        mend = "Use a float type such as `f32`, or make it whole with `round(...)` or `//`."
    elif scalar.is_float or isinstance(value, complex):
        mend = "Use a type that holds it."
    else:
        mend = f"Use a wider type, or write `{scalar.name}(...)` to wrap around as C does."
    detail = f"The type is {scalar.name}, and {shown} {error.reason}."
    return mistake(f"{shown} does not fit {target}", position, mend, detail=detail)


def value_of(formula: Formula, scope: Scope) -> Any:
    """Evaluate a formula, and convert the result to an array if it is a list param."""
    value = evaluate(formula, scope)
    return evaluate_numbers(formula, scope) if isinstance(value, list) else value


def single_number(formula: Formula, scope: Scope, what: str) -> int | float:
    value: Any = evaluate(formula, scope)
    if isinstance(value, TypedArray) and isinstance(value.type, Scalar):
        value = decode(value.type, value.array)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
        title = f"{what} must be one finite number, and `{formula.text[:60]}` is not"
        raise mistake(title, formula.position, "Write a number, or a formula that gives one.")
    return value


def show_shape(shape: tuple[int, ...]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def check_shape(given: tuple[int, ...], required: tuple[int, ...], name: str, position: Position) -> None:
    """Raise an error unless the data has the required shape, or is flat and has the same number of values."""
    if given == required or (len(given) <= 1 and prod(given) == prod(required)):
        return
    if len(given) == len(required) == 1:
        title = f"`{name}` has {counted(required[0], 'value')}, but is given {given[0]:,}"
    else:
        title = f"`{name}` has shape {show_shape(required)}, but is given data of shape {show_shape(given)}"
    if given == required[::-1]:
        mend = "The axes are the other way round: a shape is [rows, columns]."
    elif prod(given) == 1:
        mend = "To repeat one value, write `fill:` with it."
    elif len(required) == 1:
        mend = f"Give a flat list of {counted(required[0], 'value')}, or change `shape`."
    else:
        mend = f"Give {counted(prod(required), 'value')}, flat or in that shape, or change the shape."
    raise mistake(title, position, mend)


def fit(
    stored: NDArray[Any], shape: tuple[int, ...], name: str, position: Position, *, spread: bool = False
) -> NDArray[Any]:
    """Reshape data into a contiguous array. With `spread`, the data may also be broadcast or flattened."""
    if stored.shape != shape:
        if spread and _broadcasts(stored.shape, shape):
            stored = np.broadcast_to(stored, shape)
        elif not (spread and shape == (stored.size,)):
            check_shape(stored.shape, shape, name, position)
    return contiguous(stored).reshape(shape)


def contiguous(stored: NDArray[Any]) -> NDArray[Any]:
    if stored.flags.c_contiguous:
        return stored
    # NumPy copies structs field by field, which would leave the padding uninitialized.
    content = np.zeros(stored.shape, stored.dtype)
    content[...] = stored
    return content


def _broadcasts(given: tuple[int, ...], required: tuple[int, ...]) -> bool:
    pairs = zip(reversed(given), reversed(required), strict=False)
    return len(given) <= len(required) and all(length in (1, other) for length, other in pairs)


def shape_from_data(given: tuple[int, ...], dtype: DType, name: str, position: Position) -> tuple[int, ...]:
    """Infer a buffer's shape from its data. Unless that is flat, its last axes are vector components."""
    components = dtype.storage.shape
    if not components or given[-len(components) :] == components:
        return given[: len(given) - len(components)] or (1,)
    if len(given) == 1 and given[0] % prod(components) == 0:
        return (given[0] // prod(components),)
    raise mistake(
        f"each element of `{name}` has {prod(components)} values, but its data has shape {show_shape(given)}",
        position,
        f"Give data whose shape ends in {', '.join(map(str, components))}, or change the type or channels.",
    )


@dataclass(frozen=True)
class ConversionTarget:
    """The buffer, array or expectation that a data source fills. With no `shape`, the data decides it.

    Data with several axes may fill a flat buffer. Expected values set `is_strict`, which forbids that.
    """

    name: str
    type: DType
    shape: tuple[int, ...] | None
    position: Position
    is_strict: bool = False
    is_array: bool = False

    def shape_for(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """The target's shape. Raises an error if data of the given shape cannot fill it."""
        if self.shape is None:
            return shape_from_data(given, self.type, self.name, self.position)
        required = self.shape + self.type.storage.shape
        if self.is_strict or len(self.shape) > 1 or prod(given) != prod(required):
            check_shape(given, required, self.name, self.position)
        elif self.type.storage.shape:
            shape_from_data(given, self.type, self.name, self.position)
        return self.shape

    def needed_shape(self, source: str) -> tuple[int, ...]:
        if self.shape is None:
            title = f"`{self.name}` needs a `shape`, since {source} does not tell its size"
            raise mistake(title, self.position, "Add one, such as `shape: 1000` or `shape: [rows, cols]`.")
        return self.shape
