"""Draw single numbers, and the patterns of a buffer's values, from a domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from random import Random

from specrun.data.domains import Domain, Number, smallest_magnitude
from specrun.explore.inputs.patterns import Order, Overlay, Pattern, Points, Progression, Spread, constant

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
        kinds: list[tuple[float, Callable[[], Number]]] = [
            (3, lambda: random.choice((domain.low, domain.high))),
            (3, lambda: random.choice(_SMALL)),
            (4 * bool(self._constants), self._constant),
            (3 * bool(domain.specials or domain.subnormal), self._special),
            (1, self._type_limit),
            (3, self._any_magnitude),
            (2, self._uniform),
        ]
        return domain.nearest(
            random.choices([kind for _, kind in kinds], [weight for weight, _ in kinds])[0]()
        )

    def pattern(self, shape: tuple[int, ...]) -> Pattern:
        random, size = self._random, math.prod(shape)
        pattern, kind = self._plain(), random.random()
        if kind < 0.22:
            return Points(pattern, self._points(size))
        if kind < 0.32:
            return Overlay(pattern, self._plain(), self._stretch(shape))
        if kind < 0.40:
            return Overlay(constant(self._domain.nearest(0)), pattern, rarity=random.choice((2, 8, 64)))
        if kind < 0.48 and (self._domain.specials or self._domain.subnormal):
            special = self._domain.nearest(self._special())
            return Points(pattern, ((self._index(size), special),))
        return pattern

    def _plain(self) -> Pattern:
        random = self._random
        kind, seed = random.random(), random.randrange(1 << 20)
        if kind < 0.18:
            return constant(self.number())
        if kind < 0.36:
            order: Order = random.choice(("random", "random", "random", "cyclic"))
            return Spread(tuple(self.number() for _ in range(random.choice((2, 2, 3, 8)))), order, seed)
        order = random.choices(("random", "ascending", "descending"), (6, 1, 1))[0]
        if kind < 0.46:
            return Spread(self._small_numbers(), order, seed)
        return Spread(Progression.between(*self._range(), self._domain), order, seed)

    def _range(self) -> tuple[Number, Number]:
        """The whole domain, one side of zero, its ordinary part, or a tight bunch far from zero."""
        low, high, random = self._domain.low, self._domain.high, self._random
        kind = random.random()
        if kind < 0.25:
            return low, high
        if kind < 0.45:
            reach = abs(self._any_magnitude()) if random.random() < 0.5 else max(-low, high)
            return (-reach, -reach / 64) if random.random() < 0.6 else (reach / 64, reach)
        if kind < 0.65:
            reach = random.choice((1, 10, 100, abs(self._any_magnitude())))
            middle = self._domain.nearest(0)
            return middle - reach, middle + reach
        center = self._domain.nearest(random.choice((low, high, self._uniform(), self._constant())))
        mantissa = self._domain.scalar.mantissa if self._domain.scalar else 24
        width = max(abs(center) * 2.0 ** -random.uniform(mantissa / 5, mantissa * 0.9), 2 * self._domain.unit)
        return (center - width, center + width) if center else (low, high)

    def _small_numbers(self) -> Progression | tuple[Number, ...]:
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
