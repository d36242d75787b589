"""Float tolerances: their defaults, and the comparison that applies them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import QUANTIZED, Scalar
from specrun.values import encode

MAX_SAMPLES = 4096
# The 8-bit floats have none: they may be one step off. Quantized types may not, as a step can double them.
DEFAULT_RTOL = {"f16": 2e-3, "bf16": 8e-3, "f32": 1e-5, "c64": 1e-5, "f64": 1e-12, "c128": 1e-12}
# The most of its own size that rounding at the typical size may change in an answer, and in a copied value.
ANSWER_SHARE, COPY_SHARE = 1e-3, 0.25
# Rounding errors add up over the steps of a computation. This many roundings are allowed for.
_ROUNDINGS = 16
_F32_MANTISSA = 23
# Relative to the typical value, anything below this is what is left of a zero in f64, as for cos(pi / 2).
_F64_NOISE = 1e-12
# Data with more columns is taken for one quantity, such as a spectrum, rather than a table of several.
_TABLE_COLUMNS = 16
# A column may be off by a few roundings of the values beside it, but not by more than this.
_MAX_SHARED_ROUNDING = 0.1


# Where expected values come from. `copied`: an input, rearranged at most. `computed`: arithmetic on known
# values. `unknown`: values that were computed elsewhere, such as results or a buffer of reference values.
ValueSource = Literal["copied", "computed", "unknown"]


@dataclass(frozen=True)
class Tolerance:
    """How far a value may be from the expected one.

    It passes if it is within `atol + rtol * |expected|`, within `ulp` steps, or equal to `decimals` places.
    `atol` is one number, or an array with one for each value.
    """

    rtol: float = 0.0
    atol: Any = 0.0
    ulp: int | None = None
    decimals: int | None = None


def with_defaults(
    scalar: Scalar,
    want: NDArray[Any],
    rtol: float | None = None,
    atol: float | NDArray[np.float64] | None = None,
    ulp: int | None = None,
    decimals: int | None = None,
) -> Tolerance:
    """Fill in the defaults, with the widest `atol` that any value gets. The `atol_for_` functions narrow it.

    `want` has the expected values of one field and component, or a sample of them.
    """
    if not scalar.is_float:
        return Tolerance(rtol or 0.0, 0.0 if atol is None else atol, ulp, decimals)
    if rtol is None and atol is None and ulp is None and decimals is None:
        rtol = DEFAULT_RTOL.get(scalar.name)
        ulp = None if rtol else 0 if scalar.name in QUANTIZED else 1
    if atol is None and not (rtol is None and ulp is not None):
        atol = (rtol * typical_magnitude(want) if rtol else 0.0) + smallest_step(scalar)
    return Tolerance(rtol or 0.0, 0.0 if atol is None else atol, ulp, decimals)


def smallest_step(scalar: Scalar) -> float:
    return 2.0 ** (scalar.min_exponent - scalar.mantissa)


def usual_rounding(scalar: Scalar) -> float:
    """The relative error that a correct kernel is expected to stay within."""
    return DEFAULT_RTOL.get(scalar.name, 2.0**-scalar.mantissa)


def rounding_noise(scalar: Scalar, size: Any) -> Any:
    """How far several roundings can move a number of this size. Narrow types are computed in f32."""
    return _ROUNDINGS * 2.0 ** -(max(scalar.mantissa, _F32_MANTISSA) + 1) * size


def narrowed(scalar: Scalar, rtol: float, typical: Any, limit: Any) -> Any:
    """The default `atol` of values that have this `limit`."""
    return np.minimum(rtol * typical, limit) + smallest_step(scalar)


def atol_for_terms(rtol: float, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """The limit for computed values. It has a floor, since errors of `__sinf` and the like are absolute."""
    return rtol * np.maximum(sizes, 1.0)


def atol_for_single_values(
    scalar: Scalar, rtol: float, typical: Any, want: NDArray[Any], share: float
) -> NDArray[np.float64]:
    """The limit for values whose terms are unknown, but may have been as large as the typical value.

    Rounding at that size may change only a `share` of a value, so that 0 never passes for it.
    """
    size = np.abs(want)
    floor = rtol if share == COPY_SHARE else np.minimum(rtol, size / 2)
    limit = np.maximum(floor, np.minimum(rounding_noise(scalar, typical), share * size))
    is_zero = size <= np.maximum(rounding_noise(scalar, np.minimum(typical, 1.0)), _F64_NOISE * typical)
    # An expected 0 has no digits of its own to protect, so the kernel may have rounded in the type itself.
    for_zero = np.maximum(rtol, _ROUNDINGS * 2.0 ** -(scalar.mantissa + 1) * typical)
    return np.asarray(np.where(is_zero, for_zero, limit))


def column_count(shape: tuple[int, ...]) -> int:
    """The length of the last axis, or 0 if the data has too few rows to tell the size of a column."""
    columns = shape[-1] if shape else 0
    rows = prod(shape[:-1])
    return columns if columns > 1 and (rows >= 8 or (rows > 1 and columns <= _TABLE_COLUMNS)) else 0


def column_extremes(rows: NDArray[Any]) -> NDArray[np.float64]:
    """For each column: its largest finite magnitude, how far it reaches above and below 0, and the largest
    magnitude of all columns, which is 0 in a table.
    """
    finite = np.where(np.isfinite(rows), rows, 0)
    sides = [side.max(axis=0, initial=0) for side in (np.abs(finite), finite.real, -finite.real)]
    overall = sides[0].max() if rows.shape[1] > _TABLE_COLUMNS else 0
    return np.stack([*sides, np.full_like(sides[0], overall)])


def atol_for_columns(
    scalar: Scalar, rtol: float, typical: Any, extremes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The limit for columns with these `extremes`. One that contains only rounding noise has none."""
    largest, above, below, overall = extremes
    noise = rounding_noise(scalar, typical)
    is_noise = (largest <= _F64_NOISE * typical) | ((largest <= noise) & (above > 0) & (below > 0))
    limit = np.maximum(atol_for_terms(rtol, largest), np.minimum(noise, COPY_SHARE * largest))
    # The magnitudes of sums that cancel are noise too, although they have only one sign.
    shared = np.minimum(rounding_noise(scalar, np.maximum(typical, overall)) / 4, _MAX_SHARED_ROUNDING)
    return np.where(is_noise, np.inf, np.maximum(limit, shared))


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
    if scalar.name == "f8e8m0":  # which has no sign
        return stored.astype(np.int64)
    if scalar.packed_bits:
        return np.where(stored > 7, 8 - stored.astype(np.int64), stored)
    bits = stored.view(f"<i{width}").astype(np.int64)
    return np.where(bits < 0, -(bits & (1 << 8 * width - 1) - 1), bits)
