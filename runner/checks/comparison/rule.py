"""The tolerance with which one array is compared. The default `atol` is computed only when it is needed."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.atol import AtolLimit, Floats
from specrun.checks.outputs.chunked_arrays import ChunkedArray, ConstantArray, Indices, bits_of
from specrun.dtypes import Scalar
from specrun.plan.expected import ToleranceSpec
from specrun.tolerance import (
    MAX_SAMPLES,
    Tolerance,
    narrowed,
    sample_indices,
    typical_magnitude,
    with_defaults,
    within,
)
from specrun.values import decode

# A sample with fewer distinct values than this may be mostly a mask (such as -1e9) that hides the rest.
_MIN_DISTINCT = 64
_NO_VALUES = np.zeros(0)


def decimal_slack(tolerance: Tolerance) -> float:
    """The largest difference that `decimals` always allows: 0.005 for `decimals: 2`."""
    return 0.0 if tolerance.decimals is None else 0.5 * 10.0**-tolerance.decimals


class ComparisonRule:
    """Decides which values are close enough to the expected ones.

    The default `atol` is slow to find, so it is found in steps, and only as far as a verdict needs it. Values
    are first compared with a lower bound of the tolerance. If some fail, the typical magnitude is resolved,
    for each of the `components` of a vector type such as float3. That gives the widest `atol`, which `limit`
    then narrows for the values that are still in doubt. `atols` replaces all this with given values.
    """

    def __init__(
        self,
        tolerance_spec: ToleranceSpec,
        expected: ChunkedArray,
        components: int = 1,
        limit: AtolLimit | None = None,
        atols: Floats | None = None,
    ) -> None:
        self.tolerance_spec, self.scalar, self.components = tolerance_spec, expected.scalar, components
        is_counted = self.scalar.kind in ("int", "uint") and (tolerance_spec.within or 0) >= 1
        self.is_exact = tolerance_spec.exact or not (self.scalar.is_float or is_counted)
        self.limit, self.atols = limit, atols
        self._expected, self._lock = expected, Lock()
        self._lower_bound = _lower_bound(expected.scalar, tolerance_spec)
        if atols is not None and atols.size:
            self._lower_bound = replace(self._lower_bound, atol=float(atols.min()))
        self.has_default_atol = (
            self.scalar.is_float
            and not self.is_exact
            and tolerance_spec.atol is None
            and self._lower_bound.rtol > 0
        )
        self._typical: Floats | None = None
        self._order: Indices | None = None

    def reordered(self, order: Indices) -> ComparisonRule:
        """The rule for the expected values after they were rearranged. `order` has their old indices."""
        moved = copy.copy(self)
        moved._order = order
        return moved

    def with_rtol(self, rtol: float) -> ComparisonRule:
        """The rule that would apply if the spec gave only this `rtol`."""
        other = ComparisonRule(ToleranceSpec(rtol=rtol), self._expected, self.components, self.limit)
        other._typical, other._order = self._typical, self._order
        return other

    @property
    def is_resolved(self) -> bool:
        return self._typical is not None or not self.has_default_atol

    @property
    def lower_bounds(self) -> list[Tolerance]:
        """For each component, a tolerance that no value's is below. It widens once the rule is resolved."""
        if self._typical is None or not self.has_default_atol:
            return [self._lower_bound] * self.components
        rtol, limit = self._lower_bound.rtol, self.limit
        return [
            self._with_atol(typical, limit.least(rtol, typical) if limit else np.inf)
            for typical in self._typical.tolist()
        ]

    def resolved(self) -> list[Tolerance]:
        """For each component, a tolerance that no value's is above."""
        if self.has_default_atol:
            return [self._with_atol(typical, np.inf) for typical in self._typical_magnitudes().tolist()]
        if self.atols is not None:
            return [replace(self._lower_bound, atol=float(self.atols.max(initial=0)))] * self.components
        return [self._lower_bound] * self.components

    def tolerance_at(self, indices: Indices, expected: NDArray[Any]) -> Tolerance:
        """The tolerance of the values at these flat indices, whose numbers are `expected`."""
        indices = self.original_indices(indices)
        if self.atols is not None:
            return replace(self._lower_bound, atol=self.atols.flat[indices])
        if not self.has_default_atol:
            return self._lower_bound
        typical, rtol = self._typical_magnitudes()[indices % self.components], self._lower_bound.rtol
        if self.limit is None or self.lower_bounds == self.resolved():
            return self._with_atol(typical, np.inf)
        return self._with_atol(typical, self.limit.at(indices, expected, rtol, typical))

    def all_atols(self) -> Floats:
        """The `atol` of every value, or of each component if that is all that it depends on."""
        if (widest := self.resolved()) == self.lower_bounds:
            return np.array([each.atol for each in widest])
        expected = decode(self.scalar, self._expected.whole()).reshape(-1)
        return np.asarray(self.tolerance_at(np.arange(expected.size), expected).atol)

    def original_indices(self, indices: Indices) -> Indices:
        return indices if self._order is None else self._order[indices]

    def wrong(self, got: NDArray[Any], expected: NDArray[Any], at: int | Indices = 0) -> NDArray[np.bool_]:
        """A mask of the stored values that fail.

        `at` is the flat index of the first value, or of each value.
        """
        wrong: NDArray[np.bool_] = bits_of(got) != bits_of(expected)
        if self.is_exact or not (differing := wrong.nonzero()[0]).size:
            return wrong
        got, expected = decode(self.scalar, got[differing]), decode(self.scalar, expected[differing])
        if not self.scalar.is_float:
            wrong[differing] = integer_distance(got, expected) > int(self.tolerance_spec.within or 0)
            return wrong
        failing = ~within(self.scalar, got, expected, self._lower_bound)
        if failing.any() and (self.has_default_atol or self.atols is not None):
            indices = differing + at if isinstance(at, int) else at[differing]
            failing[failing] = self._fail(got[failing], expected[failing], indices[failing])
        wrong[differing] = failing
        return wrong

    def clearly_fails(self, got: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
        """A quick test of each row of stored values. It takes the largest expected one as typical."""
        if self.is_exact:
            return np.asarray((bits_of(got) != bits_of(expected)).any(axis=-1))
        if not self.has_default_atol or not expected.size:
            return np.zeros(got.shape[:-1], np.bool_)
        got, expected, bound = decode(self.scalar, got), decode(self.scalar, expected), self._lower_bound
        with np.errstate(all="ignore"):
            allowed = 3 * bound.rtol * np.abs(expected).max() + bound.atol + 2 * decimal_slack(bound)
            is_far = ~(np.abs(got - expected) <= allowed) & (allowed < np.inf) & (bound.ulp is None)
        return np.asarray(is_far.any(axis=-1))

    def _fail(self, got: NDArray[Any], expected: NDArray[Any], indices: Indices) -> NDArray[np.bool_]:
        """Which of these numbers fail. Only those between the two bounds need a tolerance of their own."""

        def fail(tolerances: list[Tolerance]) -> NDArray[np.bool_]:
            atols = np.array([each.atol for each in tolerances])[indices % self.components]
            return ~within(self.scalar, got, expected, replace(tolerances[0], atol=atols))

        failing = fail(widest := self.resolved())
        if (narrowest := self.lower_bounds) != widest and (doubtful := fail(narrowest) & ~failing).any():
            tolerance = self.tolerance_at(indices[doubtful], expected[doubtful])
            failing[doubtful] = ~within(self.scalar, got[doubtful], expected[doubtful], tolerance)
        return failing

    def _with_atol(self, typical: Any, limit: Any) -> Tolerance:
        return replace(self._lower_bound, atol=narrowed(self.scalar, self._lower_bound.rtol, typical, limit))

    def _typical_magnitudes(self) -> Floats:
        with self._lock:
            if self._typical is None:
                samples = map(self._magnitudes, range(self.components))
                self._typical = np.array([typical_magnitude(sample) for sample in samples])
        return self._typical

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


def integer_distance(got: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """The absolute differences, which may not fit the signed type of the integers themselves."""
    distance: NDArray[Any] = np.maximum(got, expected) - np.minimum(got, expected)
    return distance if distance.dtype == object else distance.astype(np.uint64)


@lru_cache(maxsize=256)
def _lower_bound(scalar: Scalar, spec: ToleranceSpec) -> Tolerance:
    return with_defaults(scalar, _NO_VALUES, spec.rtol, spec.atol, spec.ulp, spec.decimals)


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
