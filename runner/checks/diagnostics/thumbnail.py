"""Reduce a mismatch of any size to the small grid that a report draws."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.outputs.chunked_arrays import ChunkedArray, Indices
from specrun.results import Picture
from specrun.values import decode

_SIDE = 48
_LINE = 256


class Thumbnail:
    """A small image of a comparison. The last axis runs across it, and all other axes run down.

    Each cell covers a range of values, and shows the one with the largest error, or the first if none is
    wrong.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        values = comparison.part.values
        self._width = next((length for length in reversed(values.shape) if length > 1), 1)
        self._height = values.size // self._width
        self._rows = min(self._height, _SIDE)
        self._columns = min(self._width, _LINE if self._rows == 1 else _SIDE)
        top = -(-np.arange(self._rows) * self._height // self._rows)
        left = -(-np.arange(self._columns) * self._width // self._columns)
        self._shown = (top[:, None] * self._width + left).reshape(-1)
        self._worst = np.full(self._shown.size, -1.0)
        self._wrong = np.zeros(self._shown.size, np.int64)

    def mark(self, indices: Indices, errors: NDArray[np.float64]) -> None:
        row, column = np.divmod(indices, self._width)
        cells = row * self._rows // self._height * self._columns + column * self._columns // self._width
        self._wrong += np.bincount(cells, minlength=self._wrong.size)
        np.maximum.at(self._worst, cells, errors)
        is_worst = errors == self._worst[cells]
        self._shown[cells[is_worst]] = indices[is_worst]

    def picture(self) -> Picture:
        got, expected = self._comparison.part.values, self._comparison.expected
        numbers = (self._numbers(expected), self._numbers(got), tuple(self._wrong.tolist()))
        return Picture(got.shape, self._rows, self._columns, *numbers)

    def _numbers(self, values: ChunkedArray) -> tuple[float, ...]:
        numbers: NDArray[Any] = decode(values.scalar, values.at(self._shown))
        return tuple((np.abs(numbers) if numbers.dtype.kind == "c" else numbers).astype(float).tolist())
