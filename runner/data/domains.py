"""A domain: the set of numbers that an entry of `vary` allows for a param or for a buffer's values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.distributions import round_down
from specrun.dtypes import Scalar
from specrun.values import float_range

Number = int | float


@dataclass(frozen=True)
class Domain:
    """The numbers from `low` to `high`, both of which belong to it.

    They are the values of the float type `scalar`, or without one the multiples of `step`. If there are
    `choices`, only those belong to it.
    """

    low: Number
    high: Number
    scalar: Scalar | None = None
    step: int = 1
    choices: tuple[Number, ...] = ()
    nan: bool = False
    inf: bool = False
    subnormal: bool = False

    @cached_property
    def specials(self) -> tuple[float, ...]:
        """The values that are not finite. An infinity needs a range that reaches to its side of zero."""
        if self.choices:
            return tuple(each for each in self.choices if not math.isfinite(each))
        allowed = {math.nan: self.nan, math.inf: self.inf and self.high > 0}
        allowed[-math.inf] = self.inf and self.low < 0
        return tuple(value for value, is_allowed in allowed.items() if is_allowed)

    @cached_property
    def unit(self) -> Number:
        """The least magnitude that a value other than zero can have."""
        if not self.scalar:
            return self.step
        return smallest_magnitude(self.scalar, self.subnormal)

    def nearest(self, value: Number) -> Number:
        """The value itself if it belongs to the domain, and otherwise one close to it that does."""
        if not math.isfinite(value):
            for special in self.specials:
                if special == value or (math.isnan(special) and math.isnan(value)):
                    return special
            value = 0 if math.isnan(value) else value
        value = min(max(value, self.low), self.high)
        if self.choices:
            return min(self.choices, key=lambda each: abs(each - value) if math.isfinite(each) else math.inf)
        if not self.scalar:
            return min((round(value) + self.step // 2) // self.step * self.step, self.high)
        if abs(value) < self.unit:
            return 0.0
        below = round_down(self.scalar, value)
        above = -round_down(self.scalar, -value)
        return (below if value - below <= above - value else above) + 0.0

    def beside(self, value: Number, direction: int) -> Number:
        """The next value above (1) or below (-1) one of the domain, or the same value at its end."""
        if not self.scalar or not math.isfinite(value):
            return self.nearest(value + direction * self.step)
        if not value:
            return self.nearest(direction * self.unit)
        past = math.nextafter(value, direction * math.inf)
        if math.isinf(past):
            return value
        return self.nearest(-direction * round_down(self.scalar, -direction * past))

    def has_all(self, numbers: NDArray[Any]) -> bool:
        return all(
            self.nearest(each) == each or (each != each and self.nan) for each in np.unique(numbers).tolist()
        )


def smallest_magnitude(scalar: Scalar, subnormal: bool) -> float:
    return 2.0 ** (scalar.min_exponent - scalar.mantissa * subnormal)


def integer_bounds(low: Number, high: Number, step: int) -> tuple[int, int]:
    """The outermost multiples of `step` within a range. The first is the greater if there are none."""
    return -(-math.ceil(low) // step) * step, math.floor(high) // step * step


def float_bounds(low: Number, high: Number, scalar: Scalar, subnormal: bool) -> tuple[float, float]:
    """The outermost values of a float type within a range. The first is the greater if there are none."""
    least, greatest = float_range(scalar)
    low, high = -round_down(scalar, -max(low, least)), round_down(scalar, min(high, greatest))
    unit = smallest_magnitude(scalar, subnormal)
    if 0 < abs(low) < unit:
        low = unit if low > 0 else 0
    if 0 < abs(high) < unit:
        high = 0 if high > 0 else -unit
    return low + 0.0, high + 0.0
