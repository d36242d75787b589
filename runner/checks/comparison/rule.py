"""The tolerance with which one array is compared. The default `atol` is computed only when it is needed."""

from __future__ import annotations

from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.chunked_arrays import ChunkedArray, ConstantArray, Indices, bits_of
from specrun.dtypes import Scalar
from specrun.plan.expected import ToleranceSpec
from specrun.tolerance import MAX_SAMPLES, Tolerance, sample_indices, with_defaults, within
from specrun.values import decode

# A sample with fewer distinct values than this may be mostly a mask (such as -1e9) that hides the rest.
_MIN_DISTINCT = 64
_NO_VALUES = np.zeros(0)


def decimal_slack(tolerance: Tolerance) -> float:
    """The largest difference that `decimals` always allows: 0.005 for `decimals: 2`."""
    return 0.0 if tolerance.decimals is None else 0.5 * 10.0**-tolerance.decimals


class ComparisonRule:
    """Decides which values are close enough to the expected ones.

    The default `atol` depends on the size of the expected values, which is slow to find. So values are first
    compared with a lower bound of the tolerance, and the real one is resolved only if some fail. Each of the
    `components` of a vector type, such as the x, y and z of a float3, has its own `atol`.
    """

    def __init__(self, tolerance_spec: ToleranceSpec, expected: ChunkedArray, components: int = 1) -> None:
        self.tolerance_spec, self.scalar, self.components = tolerance_spec, expected.scalar, components
        self.is_exact = tolerance_spec.exact or not expected.scalar.is_float
        self._expected, self._lock = expected, Lock()
        self._lower_bound = _lower_bound(expected.scalar, tolerance_spec)
        needs_atol = not self.is_exact and tolerance_spec.atol is None and self._lower_bound.rtol > 0
        self._resolved: list[Tolerance] | None = None if needs_atol else [self._lower_bound] * components

    @property
    def is_resolved(self) -> bool:
        return self._resolved is not None

    @property
    def lower_bounds(self) -> list[Tolerance]:
        """For each component, a tolerance that is no wider than the real one and needs no computing."""
        return self._resolved or [self._lower_bound] * self.components

    def resolved(self) -> list[Tolerance]:
        """The real tolerance of each component."""
        with self._lock:
            if self._resolved is None:
                self._resolved = [
                    _resolve(self.scalar, self.tolerance_spec, self._magnitudes(component))
                    for component in range(self.components)
                ]
        return self._resolved

    def wrong(self, got: NDArray[Any], expected: NDArray[Any], at: int | Indices = 0) -> NDArray[np.bool_]:
        """A mask of the stored values that fail.

        `at` is the flat index of the first value, or of each value.
        """
        wrong: NDArray[np.bool_] = bits_of(got) != bits_of(expected)
        if self.is_exact or not (differing := wrong.nonzero()[0]).size:
            return wrong
        got, expected = decode(self.scalar, got[differing]), decode(self.scalar, expected[differing])
        failing = ~within(self.scalar, got, expected, self._lower_bound)
        if failing.any() and self.resolved() != [self._lower_bound] * self.components:
            components = (differing + at if isinstance(at, int) else at[differing]) % self.components
            for component, tolerance in enumerate(self.resolved()):
                retried = np.flatnonzero(failing & (components == component))
                failing[retried] = ~within(self.scalar, got[retried], expected[retried], tolerance)
        wrong[differing] = failing
        return wrong

    def _magnitudes(self, component: int) -> NDArray[Any]:
        """A sample of one component's expected values, from which its default `atol` is computed."""
        expected, components = self._expected, self.components
        elements = expected.size // components
        picked = decode(self.scalar, expected.at(sample_indices(elements) * components + component))
        if (
            elements <= MAX_SAMPLES
            or isinstance(expected, ConstantArray)
            or _distinct(picked).size >= _MIN_DISTINCT
        ):
            return picked
        kept = _NO_VALUES
        for start in expected.starts:
            values = decode(
                self.scalar, expected.chunk(start)[(component - start) % components :: components]
            )
            kept = _sample_by_hash(_distinct(np.concatenate([kept, values])))
        return kept


def _resolve(scalar: Scalar, tolerance_spec: ToleranceSpec, magnitudes: NDArray[Any]) -> Tolerance:
    return with_defaults(
        scalar,
        magnitudes,
        tolerance_spec.rtol,
        tolerance_spec.atol,
        tolerance_spec.ulp,
        tolerance_spec.decimals,
    )


@lru_cache(maxsize=256)
def _lower_bound(scalar: Scalar, tolerance_spec: ToleranceSpec) -> Tolerance:
    return _resolve(scalar, tolerance_spec, _NO_VALUES)


def _distinct(numbers: NDArray[Any]) -> NDArray[np.float64]:
    sizes = np.abs(numbers)
    return np.unique(sizes[(sizes > 0) & (sizes < np.inf)])


def _sample_by_hash(distinct: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values with the lowest hashes. This sample does not depend on how the data was cut into chunks."""
    if distinct.size <= MAX_SAMPLES:
        return distinct
    bits = distinct.view(np.uint64)
    hashes = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return distinct[np.argpartition(hashes, MAX_SAMPLES)[:MAX_SAMPLES]]
