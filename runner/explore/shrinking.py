"""Shrink a failing try to the smallest params and the simplest data, and find out which of them matter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.data.domains import Domain
from specrun.explore.inputs.aims import Aims
from specrun.explore.inputs.drawing import InputDrawer
from specrun.explore.inputs.patterns import constant
from specrun.explore.inputs.space import InputSpace, TryInputs
from specrun.explore.simpler import PatternValues, simpler_numbers, sizes_below, smaller_sizes
from specrun.explore.tries import TryResult, TryRunner
from specrun.results import Problem
from specrun.spec.case import ParamValue
from specrun.values import decode

# The effort is counted in small tries. A large one counts as several, and so does one that hangs or that
# costs the worker its GPU.
_SHRINKING_EFFORT, _EFFORT_FOR_EACH_NAME = 3000, 1000
_WEIGHT_OF_A_SMALL_TRY, _EFFORT_OF_A_SLOW_FAILURE = 50_000, 200
# How many of the smallest sizes are also tried with fresh data, and how often.
_SIZES_WITH_FRESH_DATA, _FRESH_DRAWS = 5, 16
_ALTERNATIVES = 12


class Shrinker:
    """Holds the simplest failing try so far in `best`. Any failure counts, of whatever kind."""

    def __init__(
        self,
        space: InputSpace,
        runner: TryRunner,
        drawer: InputDrawer,
        aims: Aims,
        failure: TryResult,
        orders: int,
    ) -> None:
        self._space, self._runner, self._drawer, self._aims = space, runner, drawer, aims
        self.best, self._usual_orders = failure, orders
        self._known: dict[str, TryResult | None] = {failure.inputs.key: failure}
        self._effort = _SHRINKING_EFFORT
        self._with_fresh_data: set[str] = set()

    def shrink(self) -> bool:
        """Returns whether it got to the end of what there is to try."""
        self._shrink_orders()
        before = None
        while before is not self.best and self._effort > 0:
            before = self.best
            for name in self._inputs.setting.params:
                self._shrink_param(name)
            self._take_first(self._with_smaller_pairs())
            for name in self._inputs.data:
                while self._take_first(self._with_simpler_data(name)):
                    pass
        self._shrink_orders()
        return self._effort > 0

    def shrink_again(self) -> bool:
        """Start anew, after `best` has turned out to fail in another way."""
        self._known, self._effort = {self._inputs.key: self.best}, _SHRINKING_EFFORT
        return self.shrink()

    def relevance(self) -> dict[str, bool]:
        """For each param and field that can change, whether the try passes with other values of it."""
        matters = {}
        for name in (*self._inputs.setting.params, *self._inputs.data):
            self._effort = _EFFORT_FOR_EACH_NAME
            others = (each for each in self._alternatives(name) if each and each.key != self._inputs.key)
            for ended in filter(None, map(self._run, others)):
                if ended.result.status in ("passed", "failed"):
                    matters[name] = not ended.has_failed
                if matters.get(name):
                    break
        return matters

    def prefer_written_data(self, names: Iterable[str]) -> None:
        """Leave these fields as the spec gives them, where that is inside their domain and fails too."""
        for name in names:
            self._effort = _EFFORT_FOR_EACH_NAME
            inputs = self._inputs
            if name in inputs.data and not inputs.fields[name].path:
                shorter = replace(
                    inputs, data={key: each for key, each in inputs.data.items() if key != name}
                )
                with suppress(Problem):
                    data = Contents(declare(self._space.case_for(shorter))).initial(name)
                    if inputs.fields[name].domain.has_all(decode(inputs.fields[name].scalar, data.array)):
                        self._take_first([shorter])

    @property
    def _inputs(self) -> TryInputs:
        return self.best.inputs

    def _run(self, inputs: TryInputs) -> TryResult | None:
        if inputs.key not in self._known and self._effort > 0:
            self._known[inputs.key] = None
            self._effort -= 1
            with suppress(Problem):
                if planned := self._runner.plan(inputs):
                    ended = self._runner.run(planned)
                    is_slow = ended.is_fatal or ended.has_timed_out
                    self._effort -= (
                        planned.weight // _WEIGHT_OF_A_SMALL_TRY + is_slow * _EFFORT_OF_A_SLOW_FAILURE
                    )
                    # A short timeout is too little evidence to replace a certain failure.
                    if self.best.has_timed_out or not ended.has_timed_out:
                        self._known[inputs.key] = ended
        return self._known.get(inputs.key)

    def _take_first(self, candidates: Iterable[TryInputs | None]) -> bool:
        """Make the first new candidate that fails the best, and return whether there was one."""
        for inputs in candidates:
            if self._effort <= 0:
                break
            if (
                inputs
                and inputs.key != self._inputs.key
                and (ended := self._run(inputs))
                and ended.has_failed
            ):
                self.best = ended
                return True
        return False

    def _moved(self, params: Mapping[str, ParamValue], inputs: TryInputs | None = None) -> TryInputs | None:
        with suppress(Problem):
            return self._space.moved_to(inputs or self._inputs, params)
        return None

    def _shrink_orders(self) -> None:
        if self._inputs.orders > self._usual_orders:
            usual = replace(self.best.planned, inputs=replace(self._inputs, orders=self._usual_orders))
            if (ended := self._runner.run(usual)).has_failed:
                self.best = ended

    def _shrink_param(self, name: str) -> None:
        def current() -> ParamValue:
            return self._inputs.setting.params[name]

        def take(values: Iterable[ParamValue]) -> bool:
            return self._take_first(self._moved({name: value}) for value in values)

        options = self._inputs.setting.options[name]
        if isinstance(options, list):
            take(options[: options.index(current())])
        elif options.scalar:
            while isinstance(value := current(), float) and take(simpler_numbers(value, options)):
                pass
        else:
            self._shrink_size(name, options)

    def _shrink_size(self, name: str, domain: Domain) -> None:
        def size() -> int:
            value = self._inputs.setting.params[name]
            assert isinstance(value, int)
            return value

        def take(sizes: Iterable[int]) -> bool:
            return self._take_first(self._moved({name: each}) for each in sizes)

        aimed = self._aims.sizes(domain)
        take(smaller_sizes(size(), domain, aimed))
        while take(sizes_below(size(), domain, self._aims.tiles)):
            take(smaller_sizes(size(), domain, aimed))
        self._take_first(self._with_other_data(name, smaller_sizes(size(), domain, aimed)))
        if size() != domain.nearest(0):
            nearer = {name: size() - (domain.step if size() > 0 else -domain.step)}
            self._take_first(self._moved(nearer, each) for each in self._at_the_bounds())

    def _at_the_bounds(self) -> Iterator[TryInputs]:
        """An overflow needs the fewest values if they are all as large as they can be."""
        inputs = self._inputs
        for end in ("high", "low") if inputs.data else ():
            data = {name: constant(getattr(inputs.fields[name].domain, end)) for name in inputs.data}
            yield replace(inputs, data=data)

    def _with_other_data(self, name: str, sizes: list[int]) -> Iterator[TryInputs | None]:
        """Smaller sizes may fail only if the values that matter move, or with other data altogether."""
        inputs = self._inputs
        moves = [
            inputs.with_data(key, pattern)
            for key, old in inputs.data.items()
            for pattern in PatternValues(old, inputs.fields[key]).rearranged()
        ]
        for number, size in enumerate(sizes[: 8 * _SIZES_WITH_FRESH_DATA] if inputs.data else ()):
            yield from (self._moved({name: size}, each) for each in moves)
            smaller = self._moved({name: size}) if number < _SIZES_WITH_FRESH_DATA else None
            if smaller and (key := repr(smaller.setting.params)) not in self._with_fresh_data:
                self._with_fresh_data.add(key)
                yield from (
                    self._drawer.with_data(smaller.setting, {}, smaller.orders) for _ in range(_FRESH_DRAWS)
                )

    def _with_smaller_pairs(self) -> Iterator[TryInputs | None]:
        """Two sizes that must stay equal, or as far apart, cannot shrink one by one."""
        setting = self._inputs.setting
        sizes = {
            name: (value, options)
            for name, value in setting.params.items()
            if isinstance(options := setting.options[name], Domain) and isinstance(value, int)
        }
        for (first, (one, domain)), (second, (other, _)) in combinations(sizes.items(), 2):
            for size in smaller_sizes(one, domain, self._aims.sizes(domain))[: 8 * _SIZES_WITH_FRESH_DATA]:
                moved = self._moved({first: size, second: other - one + size})
                if (
                    moved
                    and abs(other - one + size) < abs(other)
                    and moved.setting.params[second] == other - one + size
                ):
                    yield moved

    def _with_simpler_data(self, name: str) -> Iterator[TryInputs]:
        inputs, each = self._inputs, self._inputs.fields[name]
        values = PatternValues(inputs.data[name], each)
        cost = values.cost
        return (
            inputs.with_data(name, new) for new in values.candidates() if PatternValues(new, each).cost < cost
        )

    def _alternatives(self, name: str) -> Iterator[TryInputs | None]:
        inputs = self._inputs
        if name in inputs.data:
            others = {key: pattern for key, pattern in inputs.data.items() if key != name}
            yield from (
                self._drawer.with_data(inputs.setting, others, inputs.orders) for _ in range(_ALTERNATIVES)
            )
            return
        options, own = inputs.setting.options[name], self._space.case.params[name]
        values: list[ParamValue] = [own]
        if isinstance(options, list):
            values += options
        elif isinstance(value := inputs.setting.params[name], int | float):
            values += [
                options.beside(value, 1),
                options.beside(value, -1),
                *simpler_numbers(float("inf"), options),
            ]
            values += [] if options.scalar else self._aims.sizes(options)
        yield from (self._moved({name: value}) for value in values[:_ALTERNATIVES])
