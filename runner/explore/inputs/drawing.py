"""Draw the inputs of each try. The same seed, with the same coverage reported back, draws the same ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

from specrun.data.domains import Domain, Number
from specrun.explore.inputs.aims import Aims
from specrun.explore.inputs.patterns import Pattern
from specrun.explore.inputs.space import InputSpace, ParamOptions, ParamSetting, TryInputs
from specrun.explore.inputs.values import ValueDrawer
from specrun.results import Problem
from specrun.spec.case import ParamValue

# One try in this many gets more orders of threads, by this factor.
_MORE_ORDERS_EVERY, _MORE_ORDERS = 8, 4
_SMALL_STEPS = 40
# One try in this many has the case's own params, and the next kind of data.
_OWN_PARAMS_EVERY = 6


class InputDrawer:
    """Draws fresh inputs, and variations of the inputs that were the first to reach some code.

    `open_constants` are those in the conditions that have not yet come out both ways.
    """

    def __init__(self, space: InputSpace, aims: Aims, random: Random, orders: int) -> None:
        self._space, self._aims, self._random, self._orders = space, aims, random, orders
        self._aimed = Counter[str]()
        self._sizes: dict[Domain, list[Number]] = {}
        self._draws = 0
        self.pioneers: list[TryInputs] = []
        self.open_constants: Sequence[Number] = ()

    def draw(self) -> TryInputs | None:
        """Returns None if `where` excludes the params that were drawn, and may raise `Problem`."""
        self._draws += 1
        turn, phase = divmod(self._draws, _OWN_PARAMS_EVERY)
        return self._in_turn(turn - 1) if self._space.has_fields and not phase else self._at_random()

    def _in_turn(self, turn: int) -> TryInputs | None:
        if not (own := self._space.moved_to(self._space.as_written(self._orders), {})):
            return None
        data: dict[str, Pattern] = {}
        for name, each in own.fields.items():
            drawer = ValueDrawer(self._random, each.domain, self._constants(()))
            is_alike = data and self._random.random() < 0.5
            data[name] = (
                drawer.like(next(iter(data.values())), each.shape) if is_alike else drawer.in_turn(turn)
            )
        return replace(own, data=data)

    def _at_random(self) -> TryInputs | None:
        random, kept = self._random, set[str]()
        parent = None
        if self.pioneers and self.open_constants and random.random() < 0.4:
            parent = random.choice(self.pioneers[-random.choice((1, 1, 3, 100)) :])
            names = [*parent.setting.params, *parent.data]
            kept = set(names) - {random.choice(names)}
        chosen: list[ParamValue] = []

        def choose(name: str, options: ParamOptions) -> ParamValue:
            old = parent.setting.params[name] if parent and name in kept else None
            if isinstance(options, list):
                return old if old is not None and old in options else random.choice(options)
            chosen.append(
                options.nearest(old) if isinstance(old, int | float) else self._param(name, options, chosen)
            )
            return chosen[-1]

        if not (setting := self._space.setting(choose)):
            return None
        inherited = {name: pattern for name, pattern in parent.data.items() if name in kept} if parent else {}
        more = random.randrange(_MORE_ORDERS_EVERY) == 0
        return self.with_data(setting, inherited, self._orders * (_MORE_ORDERS if more else 1))

    def inside_domain(self, written: TryInputs) -> TryInputs | None:
        """The spec's own inputs as drawn ones, if only params vary and `vary` allows their values."""
        with suppress(Problem):
            moved = self._space.moved_to(written, {}) if self._space.names else None
            return moved if moved and moved.key == written.key else None
        return None

    def with_data(self, setting: ParamSetting, inherited: Mapping[str, Pattern], orders: int) -> TryInputs:
        """Draw a pattern for each field that inherits none."""
        random, fields = self._random, self._space.fields(setting)
        constants = self._constants(list(setting.case.params.values()))
        data: dict[str, Pattern] = {}
        for name, each in fields.items():
            drawer, kind = ValueDrawer(random, each.domain, constants), random.random()
            if name in inherited:
                data[name] = inherited[name].within(each.domain)
            elif constants is self.open_constants and kind < 0.3:
                data[name] = drawer.all_constant()
            elif data and kind > 0.7:
                data[name] = drawer.like(random.choice(list(data.values())), each.shape)
            else:
                data[name] = drawer.pattern(each.shape)
        return TryInputs(setting, fields, data, orders)

    def _constants(self, others: Sequence[ParamValue]) -> Sequence[Number]:
        if self.open_constants and self._random.random() < 0.5:
            return self.open_constants
        numbers = [each for each in (*self._aims.constants, *others) if isinstance(each, int | float)]
        return [*numbers, *(-number for number in numbers if self._random.random() < 0.5)]

    def _param(self, name: str, domain: Domain, others: Sequence[ParamValue]) -> Number:
        random = self._random
        kind = random.random()
        if domain.scalar or kind < 0.15:
            return ValueDrawer(random, domain, self._constants(others)).number()
        whole = [each for each in self.open_constants if isinstance(each, int)]
        if whole and random.random() < 0.3:
            return self._from_constants(domain, whole)
        if kind < 0.6:
            return self._next_aimed(name, domain)
        if kind < 0.72:
            return domain.nearest(domain.nearest(0) + random.randrange(_SMALL_STEPS) * domain.step)
        if kind < 0.92:
            return self._near_a_multiple(domain, others)
        return domain.nearest(random.randint(int(domain.low), int(domain.high)))

    def _next_aimed(self, name: str, domain: Domain) -> Number:
        """Go through the promising sizes in turn, and after that at random, to pair them in new ways."""
        if domain not in self._sizes:
            self._sizes[domain] = self._aims.sizes(domain)
        sizes, turn = self._sizes[domain], self._aimed[name]
        self._aimed[name] += 1
        return sizes[turn] if turn < len(sizes) else self._random.choice(sizes)

    def _from_constants(self, domain: Domain, constants: Sequence[int]) -> Number:
        """A size that could meet a condition such as `n % 173 == 5`, or `n / 48 == 37`."""
        random = self._random
        first, second = sorted((abs(random.choice(constants)) for _ in range(2)), reverse=True)
        if random.random() < 0.3:
            return domain.nearest(first * random.choice(self._aims.tiles) + random.choice((0, 1, -1)))
        return domain.nearest(first * random.randint(0, max(int(domain.high) // max(first, 1), 0)) + second)

    def _near_a_multiple(self, domain: Domain, others: Sequence[ParamValue]) -> Number:
        random = self._random
        whole = [
            abs(each) for each in (*self.open_constants, *others) if isinstance(each, int) and abs(each) > 1
        ]
        tile = random.choice(whole if whole and random.random() < 0.5 else self._aims.tiles)
        most = max(int(domain.high) // tile, 1)
        offset = random.choice(
            (0, 0, 1, -1, 2, 3, random.choice(whole or [tile // 2]), random.randrange(tile))
        )
        return domain.nearest(tile * round(most ** random.random()) + offset)
