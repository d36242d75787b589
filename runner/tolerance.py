"""Float tolerances: their defaults, and the comparison that applies them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import Scalar
from specrun.values import encode

MAX_SAMPLES = 4096
# The f8 types have none: they may be one step off.
DEFAULT_RTOL = {"f16": 2e-3, "bf16": 8e-3, "f32": 1e-5, "c64": 1e-5, "f64": 1e-12, "c128": 1e-12}


@dataclass(frozen=True)
class Tolerance:
    """How far a value may be from the expected one.

    It passes if it is within `atol + rtol * |expected|`, within `ulp` steps, or equal to `decimals` places.
    """

    rtol: float = 0.0
    atol: float = 0.0
    ulp: int | None = None
    decimals: int | None = None


def with_defaults(
    scalar: Scalar,
    want: NDArray[Any],
    rtol: float | None = None,
    atol: float | None = None,
    ulp: int | None = None,
    decimals: int | None = None,
) -> Tolerance:
    """Fill in the defaults.

    `want` has the expected values of one field and component, or a sample of them.
    """
    if not scalar.is_float:
        return Tolerance(rtol or 0.0, atol or 0.0, ulp, decimals)
    if rtol is None and atol is None and ulp is None and decimals is None:
        rtol = DEFAULT_RTOL.get(scalar.name)
        ulp = None if rtol else 1
    if atol is None and not (rtol is None and ulp is not None):
        atol = (rtol * typical_magnitude(want) if rtol else 0.0) + smallest_step(scalar)
    return Tolerance(rtol or 0.0, atol or 0.0, ulp, decimals)


def smallest_step(scalar: Scalar) -> float:
    return 2.0 ** (scalar.min_exponent - scalar.mantissa)


@lru_cache(maxsize=64)
def sample_indices(size: int) -> NDArray[np.int64]:
    """The flat indices of the sample that `atol` is estimated from: up to 4,096, evenly spread."""
    if size <= MAX_SAMPLES:
        return np.arange(size)
    edges = np.arange(MAX_SAMPLES + 1) * size // MAX_SAMPLES
    # Scattered within its run, so that periodic data is not always met in the same phase.
    noise = np.arange(1, MAX_SAMPLES + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    noise = (noise ^ noise >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)
    return np.asarray(edges[:-1] + noise.astype(np.int64) % np.diff(edges))


def typical_magnitude(want: NDArray[Any]) -> float:
    """The lower median of the distinct, non-zero, finite magnitudes.

    Only distinct values count, so that a mask that repeats one large value does not dominate.
    """
    picked = want.flat[sample_indices(want.size)] if want.size > MAX_SAMPLES else want.reshape(-1)
    sizes = np.sort(np.abs(picked))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    if not sizes.size:
        return 0.0
    distinct = sizes[np.concatenate(([True], sizes[1:] != sizes[:-1]))]
    return float(distinct[(distinct.size - 1) // 2])


def within(scalar: Scalar, got: NDArray[Any], want: NDArray[Any], tolerance: Tolerance) -> NDArray[np.bool_]:
    """Which of these f64 or c128 numbers pass. NaN matches only NaN, and an infinity only itself."""
    with np.errstate(all="ignore"):
        near = np.abs(got - want) <= tolerance.atol + tolerance.rtol * np.abs(want)
        if tolerance.decimals is not None:
            near = near | _same_decimals(scalar, got, want, tolerance.decimals)
    if tolerance.ulp is not None:
        near = near | (steps_between(scalar, got, want) <= tolerance.ulp)
    finite = np.isfinite(got) & np.isfinite(want)
    if finite.all():
        return np.asarray(near)
    return np.asarray(np.where(finite, near, (got == want) | (np.isnan(got) & np.isnan(want))))


def _same_decimals(scalar: Scalar, got: NDArray[Any], want: NDArray[Any], decimals: int) -> Any:
    places = max(-300, min(decimals, 300))
    half_unit = 0.5 * 10.0**-places
    # `want` was rounded to its type, which can move it just past half a unit from the true value.
    allowed = half_unit + np.minimum(np.abs(want) * 2.0**-scalar.mantissa, half_unit / 2)
    # Rounding overflows for large values, so equal results only count as the difference of finite ones.
    return (np.abs(got - want) <= allowed) | (np.round(got, places) - np.round(want, places) == 0)


def steps_between(scalar: Scalar, got: NDArray[Any], want: NDArray[Any]) -> NDArray[np.uint64]:
    """How many values of a float type lie from one number to the other. The two zeros are one point."""
    first, second = _rank(scalar, got), _rank(scalar, want)
    steps = np.maximum(first, second).astype(np.uint64) - np.minimum(first, second).astype(np.uint64)
    return np.asarray(steps.max(axis=-1))


def _rank(scalar: Scalar, numbers: NDArray[Any]) -> NDArray[np.int64]:
    """Each number's place among its type's values, with a last axis for the parts of a complex number."""
    width = scalar.size // 2 if scalar.kind == "complex" else scalar.size
    stored = np.ascontiguousarray(encode(scalar, np.asarray(numbers)[..., None]))
    bits = stored.view(f"<i{width}").astype(np.int64)
    return np.where(bits < 0, -(bits & (1 << 8 * width - 1) - 1), bits)
