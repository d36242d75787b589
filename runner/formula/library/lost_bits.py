"""Notice where integers lose bits by passing through f64, which has only 53 of them."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EXACT_UP_TO = 2.0**53
_EXACTLY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
# Exact arithmetic is slow, so it is done for only this many of an operation's large results.
_MAX_CHECKED = 1024
_MAX_POWER = 1024


@dataclass
class BitLoss:
    """The first integer that was rounded, if any was. Each rounded one is moved one step `towards` this."""

    towards: float | None
    example: int | None = None

    def record(self, rounded: NDArray[Any], is_lost: NDArray[np.bool_], exact: int) -> NDArray[Any]:
        self.example = exact if self.example is None else self.example
        if self.towards is None:
            return rounded
        return np.where(is_lost, np.nextafter(rounded, self.towards), rounded)


_WATCHED: ContextVar[BitLoss | None] = ContextVar("watched", default=None)


@contextmanager
def watching(towards: float | None = None) -> Iterator[BitLoss]:
    loss = BitLoss(towards)
    token = _WATCHED.set(loss)
    try:
        yield loss
    finally:
        _WATCHED.reset(token)


def converted(integers: NDArray[Any], rounded: NDArray[Any]) -> NDArray[Any]:
    """Return the f64 values of these integers, and record any that is not exact."""
    if (loss := _WATCHED.get()) is None or not (large := np.asarray(np.abs(rounded) >= _EXACT_UP_TO)).any():
        return rounded
    is_lost = large.copy()
    # Python compares an integer with a float exactly, and NumPy does not.
    is_lost[large] = integers[large].astype(object) != rounded[large].astype(object)
    return loss.record(rounded, is_lost, int(integers[is_lost][0])) if is_lost.any() else rounded


def computed(symbol: str, left: NDArray[Any], right: NDArray[Any], result: Any) -> Any:
    """Return the f64 result of an operator. If an operand is an integer, record a result that was rounded."""
    kinds = {left.dtype.kind, right.dtype.kind}
    if (loss := _WATCHED.get()) is None or symbol not in _EXACTLY or "c" in kinds or kinds == {"f"}:
        return result
    large = np.asarray(np.isfinite(result) & (np.abs(result) >= _EXACT_UP_TO))
    if not (places := np.flatnonzero(large)).size:
        return result
    places = places[:: -(-places.size // _MAX_CHECKED)]
    sides = (np.broadcast_to(side, large.shape).flat[places].tolist() for side in (left, right, result))
    for first, second, rounded in zip(*sides, strict=True):
        if symbol == "**" and (second % 1 or abs(second) > _MAX_POWER):
            continue
        if (exact := _EXACTLY[symbol](Fraction(first), Fraction(second))) != rounded:
            return loss.record(np.asarray(result), large, int(exact))
    return result
