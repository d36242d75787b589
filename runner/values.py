"""Converts between a type's stored bytes and numbers.

Numbers are bool, int64, uint64, Python ints in an object array (for 128 bits), float64 or complex128.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ldexp
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from specrun.dtypes import WIDE, DType, Scalar, Struct, base_type

# Floats that NumPy lacks, by their names in ml_dtypes.
STORED_AS_BITS = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f4e2m1": "float4_e2m1fn",
    "f8e8m0": "float8_e8m0fnu",
}
# These types have no infinity, and use their last exponent for numbers.
_LARGEST = {"f8e4m3": 448.0, "f4e2m1": 6.0}
_LOW_BITS = (1 << 64) - 1


@dataclass(frozen=True, eq=False)
class TypedArray:
    """Stored contents with their type. The array's shape includes the axes of vector components."""

    type: Scalar | Struct
    array: NDArray[Any]

    def field(self, name: str) -> TypedArray | None:
        found = self.type.field(name) if isinstance(self.type, Struct) else None
        return TypedArray(base_type(found.type), self.array[name]) if found else None


class UnrepresentableValue(ValueError):
    """Raised for a number that a type cannot represent. The caller turns its flat `index` into a position."""

    def __init__(self, scalar: Scalar, index: int, value: object, reason: str) -> None:
        super().__init__(scalar, index, value, reason)
        self.scalar, self.index, self.value, self.reason = scalar, index, value, reason


def zeros(dtype: DType, shape: tuple[int, ...] = ()) -> NDArray[Any]:
    """Storage with every byte zero, padding included."""
    return np.zeros(shape, dtype.storage)


def bytes_of(stored: NDArray[Any]) -> NDArray[np.uint8]:
    """A flat view of contiguous storage. Unlike a copy of a struct array, it keeps the padding."""
    return np.ascontiguousarray(stored).reshape(-1).view(np.uint8)


def decode(scalar: Scalar, stored: NDArray[Any]) -> NDArray[Any]:
    if scalar.storage == WIDE:
        high = stored["high"].astype(np.int64 if scalar.kind == "int" else np.uint64).astype(object)
        return np.asarray(high * (1 << 64) + stored["low"].astype(object), dtype=object)
    if scalar.kind == "bool":
        return np.asarray(stored != 0)
    if scalar.name == "bf16":
        stored = np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    elif scalar.name in STORED_AS_BITS:
        stored = stored.view(_ml_dtype(scalar))
    if scalar.is_float:
        with np.errstate(invalid="ignore"):  # widening a signalling NaN
            return stored.astype(np.complex128 if scalar.kind == "complex" else np.float64)
    return stored.astype(np.uint64 if scalar.bounds[1] == _LOW_BITS else np.int64)


def encode(scalar: Scalar, numbers: ArrayLike) -> NDArray[Any]:
    """Convert numbers to storage.

    Floats round to nearest; integer types raise `UnrepresentableValue` for a fraction or an overflow.
    """
    values = np.asarray(numbers)
    if values.dtype.kind == "c" and scalar.kind != "complex":
        _refuse(scalar, values, values.imag != 0, "has an imaginary part")
        values = values.real
    if scalar.is_float:
        if values.dtype == object:
            _refuse(
                scalar,
                values,
                (np.abs(values) >= 2**1024 - 2**970) & (np.abs(values) != np.inf),
                "is beyond every float",
            )
            values = values.astype(np.complex128 if scalar.kind == "complex" else np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            if scalar.name in STORED_AS_BITS:
                return _encode_small_float(scalar, values.astype(np.float64))
            return values.astype(scalar.storage)
    _check_whole(scalar, values)
    if scalar.storage != WIDE:
        return values.astype(scalar.storage)
    whole = [int(value) for value in values.flat]
    halves = [(value & _LOW_BITS, value >> 64 & _LOW_BITS) for value in whole]
    return np.array(halves, WIDE).reshape(values.shape)


def _check_whole(scalar: Scalar, values: NDArray[Any]) -> None:
    if values.dtype.kind in "fO":
        with np.errstate(invalid="ignore"):
            _refuse(scalar, values, values % 1 != 0, "is not a whole number")
    low, high = scalar.bounds
    if values.size and not low <= int(values.min()) <= int(values.max()) <= high:
        # One past `high` is a power of two, which a float holds exactly.
        _refuse(scalar, values, (values < low) | (values >= high + 1), f"is not within {low} to {high}")


def _refuse(scalar: Scalar, values: NDArray[Any], unfit: Any, reason: str) -> None:
    if np.any(unfit):
        index = int(np.argmax(unfit))
        raise UnrepresentableValue(scalar, index, values.item(index), reason)


def _encode_small_float(scalar: Scalar, values: NDArray[np.float64]) -> NDArray[Any]:
    # Rounded here in one step: a cast through f32 would round twice.
    exponent = np.maximum(np.frexp(values)[1] - 1, scalar.min_exponent) - scalar.mantissa
    rounded = np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
    if scalar.name == "bf16":
        return np.asarray(np.asarray(rounded, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    # CUDA's conversions saturate. Only e5m2 has infinities to keep.
    limited = np.clip(rounded, *float_range(scalar))
    if scalar.name == "f8e5m2":
        limited = np.where(np.isinf(values), values, limited)
    elif scalar.name == "f4e2m1":  # which has no NaN
        limited = np.where(np.isnan(values), float_range(scalar)[1], limited)
    elif scalar.name == "f8e8m0":  # which has no sign
        limited = np.where(values < 0, np.nan, limited)
    return np.asarray(limited).astype(_ml_dtype(scalar)).view(np.uint8)


def float_range(scalar: Scalar) -> tuple[float, float]:
    """The least and the greatest finite value of a float type."""
    if scalar.name == "f8e8m0":
        return 2.0**-127, 2.0**127
    largest = _LARGEST.get(scalar.name) or ldexp(2 - 2.0**-scalar.mantissa, 1 - scalar.min_exponent)
    return -largest, largest


def _ml_dtype(scalar: Scalar) -> np.dtype[Any]:
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, STORED_AS_BITS[scalar.name]))
    return dtype
