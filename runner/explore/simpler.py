"""What counts as simpler, and the simpler candidates for a number, a param and a pattern."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.domains import Domain, Number
from specrun.dtypes import Scalar
from specrun.explore.inputs.patterns import Overlay, Pattern, Points, Progression, Spread, constant, shortest
from specrun.explore.inputs.space import MAX_LISTED
from specrun.plan.variations import VariedField

_MAX_DIGITS = 8
_FEW_SIZES, _ALL_SIZES = 34, 600


def number_cost(number: Number, scalar: Scalar | None) -> tuple[float, float]:
    """Fewer digits are simpler, and then a size nearer to 1, and then a positive sign. 0 is the simplest."""
    if not math.isfinite(number):
        return 30, 0 if math.isnan(number) else 1 + (number < 0)
    text = str(abs(shortest(number, scalar) if scalar else number))
    digits = len(text.partition("e")[0].replace(".", "").strip("0"))
    return digits, abs(math.log2(abs(number))) + (abs(number) < 1) + (number < 0) / 100 if number else 0


def simpler_numbers(number: Number, domain: Domain) -> list[Number]:
    """The numbers of a domain that are simpler than one, the simplest first."""
    candidates: list[Number] = [0, 1, -1, 2, -2, 3, domain.low, domain.high, *domain.choices]
    if math.isfinite(number) and number:
        exponent = math.floor(math.log10(abs(number)))
        powers = {exponent, exponent + 1, exponent - 1, exponent // 2, exponent * 3 // 4, 1, 2} - {309}
        candidates += [math.copysign(10.0**power, number) for power in powers] + [-number]
        candidates += [math.copysign(digit, number) for digit in range(4, 10)]
        for power in range(exponent, max(exponent - _MAX_DIGITS, -324), -1):
            candidates += [float(f"{way(number / 10.0**power)}e{power}") for way in (math.floor, math.ceil)]
    costs = {each: number_cost(each, domain.scalar) for each in map(domain.nearest, candidates)}
    own = number_cost(number, domain.scalar)
    return sorted((each for each, cost in costs.items() if cost < own), key=costs.__getitem__)


def smaller_sizes(size: int, domain: Domain, aimed: Iterable[Number]) -> list[int]:
    """Integers nearer to zero, the nearest first.

    A failure may come at every third size, or at one only, so all the small ones are listed, and beyond those
    the promising ones.
    """
    origin, step = int(domain.nearest(0)), domain.step if size > 0 else -domain.step
    steps = (size - origin) // step
    counts = {*range(steps if steps <= _ALL_SIZES else _FEW_SIZES), *(steps >> bits for bits in range(64))}
    candidates = {origin + count * step for count in counts} | {int(each) for each in aimed}
    return sorted((each for each in candidates if abs(each) < abs(size)), key=lambda each: (abs(each), -each))


def sizes_below(size: int, domain: Domain, tiles: Sequence[int]) -> list[int]:
    """Sizes that keep some remainder of this one, or that are a little smaller, the smallest first."""
    origin, sign = int(domain.nearest(0)), 1 if size > 0 else -1
    distance, step = abs(size - origin), domain.step
    drops = {count * step for count in range(1, 2 * _FEW_SIZES)} | {1 << bits for bits in range(64)}
    for period in {*tiles, 10, 100, *(1 << bits for bits in range(2, 13))}:
        periods = distance // period
        drops |= {count * period for count in (1, periods // 2, periods - 2, periods - 1, periods)}
    return [
        size - sign * drop for drop in sorted(drops, reverse=True) if 0 < drop <= distance and not drop % step
    ]


class PatternValues:
    """The values that a pattern gives a field: the most common one, and the indices of the others."""

    def __init__(self, pattern: Pattern, each: VariedField) -> None:
        self.pattern, self._field = pattern, each
        self._values: NDArray[Any] = pattern.values(each.size, each.scalar)
        distinct, places, counts = np.unique(self._values, return_inverse=True, return_counts=True)
        self._distinct: list[Number] = [
            each.domain.nearest(number) for number in distinct[:MAX_LISTED].tolist()
        ]
        self._count = distinct.size
        most = np.flatnonzero(counts == counts.max(initial=0))[:MAX_LISTED]
        common = min(most, key=lambda at: number_cost(distinct.item(at), each.scalar), default=None)
        self._common = each.domain.nearest(0 if common is None else distinct.item(common))
        self._others: list[int] = np.flatnonzero(places != common).tolist()

    @property
    def cost(self) -> tuple[float, ...]:
        """Lower with fewer values that differ from the rest, then simpler numbers, then shorter text."""
        scalar, is_few = self._field.scalar, self._count <= MAX_LISTED
        costs = [number_cost(each, scalar) for each in self._distinct] if is_few else [(math.inf, 0)]
        text = self.pattern.formula(self._field.size, scalar)
        return len(self._others), sum(each[0] for each in costs), sum(each[1] for each in costs), len(text)

    def candidates(self) -> Iterator[Pattern]:
        """Patterns that may be simpler, the boldest first."""
        domain = self._field.domain
        ends = [self._at(0), self._at(-1), self._at(int(np.argmax(self._values)))] if self._field.size else []
        for number in (*simpler_numbers(math.inf, domain)[:3], self._common, *self._distinct[:2], *ends):
            yield constant(number)
        yield from self.pattern.parts
        yield from self._with_fewer_points() if len(self._others) <= MAX_LISTED else self._with_less_data()

    def rearranged(self) -> Iterator[Pattern]:
        """The same values, placed so that they may still fail in a smaller buffer."""
        if 0 < len(self._others) <= MAX_LISTED:
            size = self._field.size
            yield self._points(self._others, [index - size for index in self._others])
            yield self._points(self._others, range(len(self._others)))
            yield self._points(self._others, range(-len(self._others), 0))

    def _at(self, index: int) -> Number:
        return self._field.domain.nearest(self._values.item(index))

    def _points(self, indices: Sequence[int], places: Iterable[int] | None = None) -> Points:
        points = zip(indices if places is None else places, map(self._at, indices), strict=True)
        return Points(constant(self._common), tuple(points))

    def _with_fewer_points(self) -> Iterator[Pattern]:
        others, half = self._others, len(self._others) // 2
        for kept in (
            others[:half],
            others[half:],
            *([*others[:at], *others[at + 1 :]] for at in range(len(others))),
        ):
            yield self._points(kept)
        yield (listed := self._points(others))
        for number in self._distinct:
            for simpler in simpler_numbers(number, self._field.domain):
                is_common = str(number) == str(self._common)
                points = tuple((at, simpler if str(old) == str(number) else old) for at, old in listed.points)
                yield Points(constant(simpler if is_common else self._common), points)

    def _with_less_data(self) -> Iterator[Pattern]:
        pattern, domain, size = self.pattern, self._field.domain, self._field.size
        if isinstance(pattern, Points):
            yield replace(pattern, background=constant(domain.nearest(0)))
        inner = pattern.foreground if isinstance(pattern, Overlay) and pattern.stretch else pattern
        start, stop = self._others[0], self._others[-1] + 1
        for number in dict.fromkeys((domain.nearest(0), self._common)):
            for cut in dict.fromkeys(max((stop - start) // share, 1) for share in (2, 4, 8, 32)):
                yield Overlay(constant(number), inner, (start, stop - cut))
                yield Overlay(constant(number), inner, (start + cut, stop))
        for count in (2, 3, size):
            first = round(domain.nearest(0) / domain.step)
            step = float(domain.step) if domain.scalar else domain.step
            yield Spread(Progression(first, first + count - 1, step), "cyclic").within(domain)
