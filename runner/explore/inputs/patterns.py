"""Patterns: descriptions of a buffer's values that fit any size, and that a spec can state as a formula.

A try runs with the very formula that is printed for it, so a failure repeats under `apply`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from specrun.data.domains import Domain, Number
from specrun.dtypes import Scalar
from specrun.formula.evaluation.evaluate import evaluate_numbers
from specrun.formula.parsing.formula import parse
from specrun.formula.scope import Scope
from specrun.results import Position
from specrun.values import encode

Order = Literal["random", "ascending", "descending", "cyclic"]

_PRIME = 2**31 - 1
# Beyond this index, the product in `_scrambled` would leave 64 bits unless the square is reduced first.
_SHORT_SIZE = 60_000
_MAX_STEP_BITS = 28


@dataclass(frozen=True)
class Progression:
    """The multiples of `step` from `first` to `last` times it."""

    first: int
    last: int
    step: Number

    @classmethod
    def between(cls, low: Number, high: Number, domain: Domain) -> Numbers:
        """As fine a progression as the domain has between two numbers, or else single values of it."""
        low, high = sorted((domain.nearest(low), domain.nearest(high)))
        if domain.choices:
            return tuple(sorted(each for each in domain.choices if low <= each <= high)) or (low,)
        if domain.scalar:
            bits = min(domain.scalar.mantissa + 1, _MAX_STEP_BITS)
            finest = math.frexp(max(-low, high))[1] - domain.scalar.mantissa - 1
            step = max(2.0 ** max(finest, math.frexp(high / 2 - low / 2)[1] - bits, -1074), domain.unit)
            first, last = math.ceil(low / step), math.floor(high / step)
        else:
            step = domain.step * (int(high - low) // domain.step >> _MAX_STEP_BITS | 1)
            first, last = int(-(-low // step)), int(high // step)
        return cls(first, last, step) if first < last else (low, high)

    @property
    def ends(self) -> tuple[Number, Number]:
        return self.first * self.step, self.last * self.step


Numbers = Progression | tuple[Number, ...]


class Pattern(ABC):
    """Values for each flat index `i`."""

    @abstractmethod
    def formula(self, size: int, scalar: Scalar) -> str:
        """The formula for this many values of a type."""

    @abstractmethod
    def within(self, domain: Domain) -> Pattern:
        """This pattern, with any values outside a domain moved into it."""

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return ()

    def values(self, size: int, scalar: Scalar) -> NDArray[Any]:
        formula = parse(self.formula(size, scalar), Position(""))
        return np.broadcast_to(evaluate_numbers(formula, Scope({}, shape=(size,))), (size,))


@dataclass(frozen=True)
class Spread(Pattern):
    """Some numbers, repeated in some order."""

    numbers: Numbers
    order: Order = "random"
    seed: int = 0

    def formula(self, size: int, scalar: Scalar) -> str:
        numbers = self.numbers
        if isinstance(numbers, tuple):
            texts = [str(shortest(each, scalar)) for each in numbers]
            return (
                texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}][{self._place(size, len(texts))}]"
            )
        place = self._place(size, numbers.last - numbers.first + 1)
        multiple = (
            f"{place} {'-' if numbers.first < 0 else '+'} {abs(numbers.first)}" if numbers.first else place
        )
        return multiple if numbers.step == 1 else f"({multiple}) * {numbers.step}"

    def _place(self, size: int, count: int) -> str:
        if self.order == "random":
            return f"{_scrambled(size, self.seed)} % {count}"
        if self.order == "cyclic":
            return f"i % {count}" if count < size else "i"
        index = "i" if self.order == "ascending" else f"({size - 1} - i)"
        return (
            f"{index} * {count} // {size}" if count < size else f"{index} * {count - 1} // {max(size - 1, 1)}"
        )

    def within(self, domain: Domain) -> Spread:
        numbers = self.numbers
        if isinstance(numbers, tuple):
            return replace(self, numbers=tuple(map(domain.nearest, numbers)))
        low, high = numbers.ends
        fits = (
            domain.low <= low and high <= domain.high and not (domain.choices or numbers.step % domain.unit)
        )
        if fits and isinstance(numbers.step, float) == bool(domain.scalar):
            return self
        return replace(self, numbers=Progression.between(low, high, domain))


def constant(number: Number) -> Spread:
    return Spread((number,))


@dataclass(frozen=True)
class Points(Pattern):
    """A background with other numbers at some indices. These wrap around, so -1 is the last."""

    background: Pattern
    points: tuple[tuple[int, Number], ...]

    def formula(self, size: int, scalar: Scalar) -> str:
        text = self.background.formula(size, scalar)
        for index, number in self.points:
            text = f"where(i == {index % max(size, 1)}, {shortest(number, scalar)}, {text})"
        return text

    def within(self, domain: Domain) -> Points:
        points = tuple((index, domain.nearest(number)) for index, number in self.points)
        return Points(self.background.within(domain), points)

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return (self.background,)


@dataclass(frozen=True)
class Overlay(Pattern):
    """A background with another pattern on top.

    That is at the indices of `stretch`, or else at random ones, 1 in `rarity`.
    """

    background: Pattern
    foreground: Pattern
    stretch: tuple[int, int] | None = None
    rarity: int = 2

    def formula(self, size: int, scalar: Scalar) -> str:
        if self.stretch:
            start = self.stretch[0] % max(size, 1)
            condition = f"{start} <= i < {start + self.stretch[1] - self.stretch[0]}"
        else:
            condition = f"{_scrambled(size, -self.rarity)} % {self.rarity} == 0"
        top, below = (each.formula(size, scalar) for each in (self.foreground, self.background))
        return f"where({condition}, {top}, {below})"

    def within(self, domain: Domain) -> Overlay:
        return replace(
            self, background=self.background.within(domain), foreground=self.foreground.within(domain)
        )

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return self.background, self.foreground


def _scrambled(size: int, seed: int) -> str:
    """A formula for integers that look random. Formulas have no random function."""
    square = f"(i + {seed % 997 + 1}) ** 2" + (f" % {_PRIME}" if size > _SHORT_SIZE else "")
    return f"{square} * {pow(48271, seed + 1000, _PRIME)} % {_PRIME}"


@lru_cache(maxsize=4096)
def shortest(number: Number, scalar: Scalar) -> Number:
    """The number with the fewest digits that is stored as the same value of a type."""
    if not scalar.is_float:
        return int(number)
    if float(number).is_integer() and abs(number) < 1e9:
        return int(number)
    if not math.isfinite(number) or scalar.size >= 8:
        return float(number)
    rounded = [float(f"{number:.{digits}g}") for digits in range(1, 10)]
    stored = encode(scalar, [*rounded, number])
    return rounded[int(np.argmax(stored == stored[-1]))]
