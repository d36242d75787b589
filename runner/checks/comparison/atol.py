"""The ways in which each value gets an `atol` of its own. `specrun.tolerance` has their arithmetic."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun import tolerance
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, Indices
from specrun.dtypes import Scalar
from specrun.values import decode

Floats = NDArray[np.float64]


class AtolLimit(ABC):
    """Narrows the default `atol`, which is `rtol` times the `typical` magnitude, for particular values."""

    @abstractmethod
    def at(self, indices: Indices, expected: NDArray[Any], rtol: float, typical: Floats) -> Floats:
        """The limit for the values at these flat indices."""

    def least(self, rtol: float, typical: float) -> float:
        """A bound that no value's limit is below. Differences within it need no call of `at`."""
        return rtol


class TermLimit(AtolLimit):
    """The limit for a formula: what the size of its terms explains.

    `sizes_of` estimates the sizes for a range of flat indices. They are estimated only when a verdict depends
    on them, a chunk at a time if the formula `is_elementwise`.
    """

    def __init__(self, sizes_of: Callable[[int, int], Floats], size: int, is_elementwise: bool) -> None:
        self._sizes_of, self._size, self._is_elementwise = sizes_of, size, is_elementwise
        self._all: Floats | None = None
        self._lock = Lock()

    def at(self, indices: Indices, expected: NDArray[Any], rtol: float, typical: Floats) -> Floats:
        return tolerance.atol_for_terms(rtol, self.sizes(indices))

    def sizes(self, indices: Indices) -> Floats:
        if not self._is_elementwise:
            with self._lock:
                if self._all is None:
                    self._all = self._sizes_of(0, self._size)
            return self._all[indices]
        sizes, chunks = np.empty(indices.size), indices // CHUNK
        for chunk in np.unique(chunks):
            inside = indices[places := chunks == chunk]
            sizes[places] = self._sizes_of(first := int(inside.min()), int(inside.max()) + 1)[inside - first]
        return sizes


class SingleValueLimit(AtolLimit):
    """The limit for values that stand each for itself: typed answers, or a copy of an input."""

    def __init__(self, scalar: Scalar, share: float) -> None:
        self._scalar, self._share = scalar, share

    def at(self, indices: Indices, expected: NDArray[Any], rtol: float, typical: Floats) -> Floats:
        return tolerance.atol_for_single_values(self._scalar, rtol, typical, expected, self._share)

    def least(self, rtol: float, typical: float) -> float:
        return rtol if self._share == tolerance.COPY_SHARE else 0.0


class ColumnLimit(AtolLimit):
    """The limit for values of unknown origin, such as a golden: what the size of their column explains."""

    def __init__(self, expected: ChunkedArray, columns: int) -> None:
        self._expected, self._columns = expected, columns
        self._extremes: Floats | None = None
        self._lock = Lock()

    def at(self, indices: Indices, expected: NDArray[Any], rtol: float, typical: Floats) -> Floats:
        extremes = self._column_extremes()[:, indices % self._columns]
        return tolerance.atol_for_columns(self._expected.scalar, rtol, typical, extremes)

    def least(self, rtol: float, typical: float) -> float:
        if typical <= 1:
            return rtol
        extremes = self._column_extremes()
        return float(tolerance.atol_for_columns(self._expected.scalar, rtol, typical, extremes).min())

    def _column_extremes(self) -> Floats:
        expected, step = self._expected, max(CHUNK // self._columns, 1) * self._columns
        with self._lock:
            if self._extremes is None:
                extremes = np.zeros((4, self._columns))
                for start in range(0, expected.size, step):
                    rows = decode(
                        expected.scalar, expected.read_range(start, min(start + step, expected.size))
                    )
                    extremes = np.maximum(
                        extremes, tolerance.column_extremes(rows.reshape(-1, self._columns))
                    )
                self._extremes = extremes
        return self._extremes
