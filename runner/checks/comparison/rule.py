"""The rule by which one column is compared, with its default `atol` worked out only if it is needed."""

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

# Fewer distinct values among the picks suggest a mask, under which the values that matter may be rare.
_VARIED = 64
_NO_VALUES = np.zeros(0)


def decimal_slack(tolerance: Tolerance) -> float:
    """The difference that `decimals` is sure to allow."""
    return 0.0 if tolerance.decimals is None else 0.5 * 10.0**-tolerance.decimals


class ComparisonRule:
    """Says which values pass. `lanes` values in a row belong to one element, and have an `atol` each."""

    def __init__(self, leeway: ToleranceSpec, want: ChunkedArray, lanes: int = 1) -> None:
        self.leeway, self.scalar, self.lanes = leeway, want.scalar, lanes
        self.is_exact = leeway.exact or not want.scalar.is_float
        self._want, self._settling = want, Lock()
        self._floor = _floor(want.scalar, leeway)
        is_open = not self.is_exact and leeway.atol is None and self._floor.rtol > 0
        self._settled: list[Tolerance] | None = None if is_open else [self._floor] * lanes

    @property
    def is_settled(self) -> bool:
        return self._settled is not None

    @property
    def so_far(self) -> list[Tolerance]:
        """For each lane, a tolerance that is no wider than the real one, and costs nothing."""
        return self._settled or [self._floor] * self.lanes

    def settled(self) -> list[Tolerance]:
        """The tolerance of each lane."""
        with self._settling:
            if self._settled is None:
                self._settled = [
                    _settle(self.scalar, self.leeway, self._magnitudes(lane)) for lane in range(self.lanes)
                ]
        return self._settled

    def wrong(self, got: NDArray[Any], want: NDArray[Any], at: int | Indices = 0) -> NDArray[np.bool_]:
        """Which of these stored values fail. `at` is the flat index of the first, or of each."""
        wrong: NDArray[np.bool_] = bits_of(got) != bits_of(want)
        if self.is_exact or not (left := wrong.nonzero()[0]).size:
            return wrong
        got, want = decode(self.scalar, got[left]), decode(self.scalar, want[left])
        failing = ~within(self.scalar, got, want, self._floor)
        if failing.any() and self.settled() != [self._floor] * self.lanes:
            lanes = (left + at if isinstance(at, int) else at[left]) % self.lanes
            for lane, tolerance in enumerate(self.settled()):
                open_ = np.flatnonzero(failing & (lanes == lane))
                failing[open_] = ~within(self.scalar, got[open_], want[open_], tolerance)
        wrong[left] = failing
        return wrong

    def _magnitudes(self, lane: int) -> NDArray[Any]:
        want, lanes = self._want, self.lanes
        elements = want.size // lanes
        picked = decode(self.scalar, want.at(sample_indices(elements) * lanes + lane))
        if elements <= MAX_SAMPLES or isinstance(want, ConstantArray) or _distinct(picked).size >= _VARIED:
            return picked
        kept = _NO_VALUES
        for start in want.starts:
            values = decode(self.scalar, want.chunk(start)[(lane - start) % lanes :: lanes])
            kept = _seeded_picks(_distinct(np.concatenate([kept, values])))
        return kept


def _settle(scalar: Scalar, leeway: ToleranceSpec, magnitudes: NDArray[Any]) -> Tolerance:
    return with_defaults(scalar, magnitudes, leeway.rtol, leeway.atol, leeway.ulp, leeway.decimals)


@lru_cache(maxsize=256)
def _floor(scalar: Scalar, leeway: ToleranceSpec) -> Tolerance:
    return _settle(scalar, leeway, _NO_VALUES)


def _distinct(numbers: NDArray[Any]) -> NDArray[np.float64]:
    sizes = np.abs(numbers)
    return np.unique(sizes[(sizes > 0) & (sizes < np.inf)])


def _seeded_picks(distinct: NDArray[np.float64]) -> NDArray[np.float64]:
    """Those with the lowest hashes: a fair sample, however the data was cut into chunks."""
    if distinct.size <= MAX_SAMPLES:
        return distinct
    bits = distinct.view(np.uint64)
    hashes = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return distinct[np.argpartition(hashes, MAX_SAMPLES)[:MAX_SAMPLES]]
