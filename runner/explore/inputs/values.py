"""Draw single numbers, and the patterns of a buffer's values, from a domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

from specrun.data.domains import Domain, Number, smallest_magnitude
from specrun.explore.inputs.patterns import (
    Numbers,
    Order,
    Overlay,
    Pattern,
    Points,
    Progression,
    Spread,
    constant,
)

T = TypeVar("T")

# Unless a domain asks for subnormals, no value is drawn more than this many binary places below 1. The square
# of a far smaller one would underflow, which few kernels are meant to survive.
_PLACES_BELOW_ONE = 20
# The limits of narrower types, at which a value that was cast to one goes wrong.
_TYPE_LIMITS = tuple(sign << bits for bits in (7, 8, 11, 15, 16, 24, 31, 32, 53) for sign in (1, -1))
_SMALL = (0, 0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 2.5, -2.5, 10, -10, 100, -100)


class ValueDrawer:
    """Draws from one domain. `constants` are numbers that the kernel compares with."""

    def __init__(self, random: Random, domain: Domain, constants: Sequence[Number]) -> None:
        self._random, self._domain = random, domain
        self._constants = [each for each in constants if domain.low <= each <= domain.high]

    def number(self) -> Number:
        """A number at which something could go wrong, or now and then any."""
        domain, random = self._domain, self._random
        if domain.choices:
            return random.choice(domain.choices)
        return domain.nearest(
            self._one_of(
                (3, lambda: random.choice((domain.low, domain.high))),
                (3, lambda: random.choice(_SMALL)),
                (4 * bool(self._constants), self._constant),
                (3 * self._has_specials, self._special),
                (1, self._type_limit),
                (3, self._any_magnitude),
                (2, self._uniform),
            )
        )

    def pattern(self, shape: tuple[int, ...]) -> Pattern:
        """A plain pattern, or one with outliers, with a row of other data, or with mostly zeros."""
        domain, size, plain = self._domain, math.prod(shape), self._plain()
        zeros, rarity = constant(domain.nearest(0)), self._random.choice((2, 8, 64))
        return self._one_of(
            (60, lambda: plain),
            (20, lambda: Points(plain, self._points(size))),
            (10, lambda: Overlay(plain, self._plain(), self._stretch(shape))),
            (8, lambda: Overlay(zeros, plain, rarity=rarity)),
            (10 * self._has_specials, lambda: Points(plain, self._special_point(size))),
        )

    def in_turn(self, turn: int) -> Pattern:
        """Each kind of plain pattern in turn, so that none is left to chance."""
        kinds = self._plain_kinds()
        return kinds[turn % len(kinds)][1]()

    def like(self, other: Pattern, shape: tuple[int, ...]) -> Pattern:
        """The values of another field: the same, the same but for a few, or in another order."""
        same = other.within(self._domain)
        spread = same.parts[0] if same.parts else same
        return self._one_of(
            (2, lambda: same),
            (1, lambda: Points(same, self._points(math.prod(shape)))),
            (4 * isinstance(spread, Spread), lambda: self._spread(getattr(spread, "numbers", ()))),
        )

    def all_constant(self) -> Pattern:
        """One of the kernel's constants everywhere, which meets a condition whichever element it tests."""
        return constant(self._domain.nearest(self._constant()))

    @property
    def _has_specials(self) -> bool:
        return bool(self._domain.specials or self._domain.subnormal)

    def _one_of(self, *choices: tuple[float, Callable[[], T]]) -> T:
        """Choose by the weights, and call what was chosen."""
        return self._random.choices(choices, [weight for weight, _ in choices])[0][1]()

    def _plain(self) -> Pattern:
        return self._one_of(*self._plain_kinds())

    def _plain_kinds(self) -> list[tuple[float, Callable[[], Pattern]]]:
        random, whole = self._random, (self._domain.low, self._domain.high)
        sorted_order: Order = random.choice(("ascending", "descending"))
        return [
            (16, lambda: constant(self.number())),
            (10, lambda: self._spread(self._one_sign())),
            (16, self._tied),
            (18, lambda: self._spread(self._bunched())),
            (5, lambda: Spread(self._between(*whole), "ascending")),
            (5, lambda: Spread(self._between(*whole), "descending")),
            (10, lambda: self._spread(self._between(*whole))),
            (9, lambda: self._spread(self._small_numbers())),
            (9, lambda: self._spread(self._ordinary())),
            (5, lambda: Spread(random.choice((self._small_numbers, self._bunched))(), sorted_order)),
        ]

    def _spread(self, numbers: Numbers, order: Order = "random") -> Spread:
        return Spread(numbers, order, self._random.randrange(1 << 20))

    def _between(self, low: Number, high: Number) -> Numbers:
        return Progression.between(low, high, self._domain)

    def _tied(self) -> Spread:
        numbers = tuple(self.number() for _ in range(self._random.choice((2, 2, 3, 8))))
        return self._spread(numbers, "cyclic" if self._random.random() < 0.25 else "random")

    def _one_sign(self) -> Numbers:
        """All negative, or all positive."""
        domain, random = self._domain, self._random
        reach = abs(self._any_magnitude()) if random.random() < 0.5 else max(-domain.low, domain.high)
        sign = -1 if random.random() < 0.6 else 1
        return self._between(sign * reach / 64, sign * reach)

    def _ordinary(self) -> Numbers:
        reach = self._random.choice((1, 10, 100, abs(self._any_magnitude())))
        middle = self._domain.nearest(0)
        return self._between(middle - reach, middle + reach)

    def _bunched(self) -> Numbers:
        """Values that share their first digits."""
        domain, random = self._domain, self._random
        center = domain.nearest(random.choice((domain.low, domain.high, self._uniform(), self._constant())))
        center = center or domain.nearest(self._uniform())
        mantissa = domain.scalar.mantissa if domain.scalar else 24
        width = max(abs(center) * 2.0 ** -random.uniform(mantissa / 5, mantissa * 0.9), 2 * domain.unit)
        return self._between(center - width, center + width)

    def _small_numbers(self) -> Numbers:
        """Few and round numbers. They tie, and nothing that is computed from them is rounded."""
        domain, reach = self._domain, self._random.choice((1, 2, 4, 16))
        step = self._random.choice((1.0, 1.0, 0.5, 0.25)) if domain.scalar else domain.step
        middle = round(domain.nearest(0) / step)
        return Spread(Progression(middle - reach, middle + reach, step)).within(domain).numbers

    def _points(self, size: int) -> tuple[tuple[int, Number], ...]:
        """One outlier, or a few that are often equal."""
        random, first = self._random, self.number()
        numbers = [
            first if random.random() < 0.7 else self.number() for _ in range(random.choice((0, 0, 1, 1, 2)))
        ]
        return tuple((self._index(size), number) for number in (first, *numbers))

    def _special_point(self, size: int) -> tuple[tuple[int, Number]]:
        return ((self._index(size), self._domain.nearest(self._special())),)

    def _index(self, size: int) -> int:
        random = self._random
        edge = (1 << random.randrange(max(size.bit_length(), 1))) - random.randrange(2)
        return random.choice((0, -1, -1, edge, random.randrange(max(size, 1))))

    def _stretch(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """One row, or the first or last values."""
        random, size = self._random, math.prod(shape)
        if len(shape) > 1 and size and random.random() < 0.7:
            start = random.randrange(size // shape[-1]) * shape[-1]
            return start, start + shape[-1]
        length = max(min(random.choice((32, 256, size // 2)), size // 2), 1)
        return random.choice(((0, length), (-length, 0)))

    def _constant(self) -> Number:
        if not self._constants:
            return self._uniform()
        number = self._domain.nearest(self._random.choice(self._constants))
        direction = self._random.choice((0, 0, 1, -1))
        return (
            self._domain.beside(number, direction)
            if direction and (number or not self._domain.scalar)
            else number
        )

    def _special(self) -> Number:
        domain, random = self._domain, self._random
        if domain.scalar and domain.subnormal and (not domain.specials or random.random() < 0.4):
            tiny = smallest_magnitude(domain.scalar, subnormal=False)
            return random.choice((1, -1)) * random.choice(
                (domain.unit, tiny * random.random(), tiny / 2, tiny)
            )
        return random.choice(domain.specials or (0,))

    def _type_limit(self) -> Number:
        inside = [each for each in _TYPE_LIMITS if self._domain.low <= each <= self._domain.high]
        return self._random.choice(inside) + self._random.choice((-1, 0, 1)) if inside else self._uniform()

    def _uniform(self) -> Number:
        low, high = self._domain.low, self._domain.high
        if not self._domain.scalar:
            return self._random.randint(int(low), int(high))
        return low * (share := self._random.random()) + high * (1 - share)

    def _any_magnitude(self) -> Number:
        """A number whose exponent is uniform."""
        low, high = self._domain.low, self._domain.high
        top = math.log2(max(-low, high, self._domain.unit))
        bottom = min(top, 0) - _PLACES_BELOW_ONE if self._domain.scalar else 0
        if low > 0 or high < 0:
            bottom = math.log2(min(abs(low), abs(high)))
        sign = self._random.choice([1] * (high > 0) + [-1] * (low < 0) or [0])
        return sign * math.exp2(min(self._random.uniform(bottom, top), 1023))
