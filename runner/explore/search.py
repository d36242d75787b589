"""Run tries for one case until one fails, or until the budget is used up."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from specrun.coverage.collector import PlanProbes
from specrun.coverage.probes import CoverageItem
from specrun.coverage.worker_task import ProbeOptions
from specrun.data.domains import Number
from specrun.explore.inputs.drawing import InputDrawer
from specrun.explore.inputs.space import TryInputs
from specrun.explore.tries import PlannedTry, QueuedTry, TryResult, TryRunner
from specrun.plan.variations import EmptyDomain
from specrun.results import Finding, Problem

# Few tries are queued at first, when one is most likely to fail, and more as they pass. The number depends
# on nothing else, so that coverage steers the draws alike with any number of workers.
_MAX_QUEUED, _TRIES_FOR_ONE_MORE = 16, 8
# The domain counts as exhausted after this many draws in a row that gave nothing new to run.
_MAX_IDLE_DRAWS = 2000
_IDLE_DRAWS_FOR_AN_ERROR = 10
# A try with a greater weight is drawn only as often as keeps the mean weight below this.
_MEAN_WEIGHT = 50_000
_FREE_WEIGHT = 100 * _MEAN_WEIGHT


@dataclass
class SearchLog:
    """What a search has met besides failures. `errors` has the first of each cause, with its params."""

    tries: int = 0
    is_exhausted: bool = False
    errors: dict[Hashable, tuple[Finding, str]] = field(default_factory=dict)
    error_counts: Counter[Hashable] = field(default_factory=Counter)
    warnings: dict[Hashable, tuple[Finding, str]] = field(default_factory=dict)
    # For each listed choice of a param that has never run, the error that it last met.
    untried_choices: dict[str, Finding] = field(default_factory=dict)
    tried_choices: set[str] = field(default_factory=set)
    checked: int = 0

    def add_error(self, finding: Finding, inputs: TryInputs | None) -> None:
        self.errors.setdefault(finding.cause, (finding, inputs.shown_params if inputs else ""))
        self.error_counts[finding.cause] += 1
        for choice in set(inputs.choices if inputs else ()) - self.tried_choices:
            self.untried_choices[choice] = finding

    def add_checked(self, ended: TryResult) -> None:
        self.checked += 1
        for warning in ended.result.warnings:
            self.warnings.setdefault(warning.cause, (warning, ended.inputs.shown_params))
        for choice in ended.inputs.choices:
            self.tried_choices.add(choice)
            self.untried_choices.pop(choice, None)


class Search:
    """The search of one case's inputs."""

    def __init__(self, runner: TryRunner, drawer: InputDrawer, max_tries: float, deadline: float) -> None:
        self._runner, self._drawer, self._max_tries, self._deadline = runner, drawer, max_tries, deadline
        self.log = SearchLog()
        self._seen: set[int] = set()
        self._weight = 0
        self._covered: set[CoverageItem] = set()
        # The lines and branches that have not run, each with the constants that its condition has.
        self._open: dict[CoverageItem, tuple[Number, ...]] = {}
        self._known_probes: set[int] = set()

    def failures(self, first: TryResult) -> Iterator[TryResult]:
        """Each try that fails, in the order in which they were drawn.

        `first` is the case as it is written.
        """
        self._seen.add(hash(first.inputs.key))
        self._options_for(first.planned)
        self._learn(first)
        self.log.tries = started = 1
        if first.has_failed and (inside := self._drawer.inside_domain(first.inputs)):
            yield replace(first, planned=replace(first.planned, inputs=inside))
        queued: deque[QueuedTry] = deque()
        while time.monotonic() < self._deadline:
            room = min(1 + started // _TRIES_FOR_ONE_MORE, _MAX_QUEUED) - len(queued)
            if room > 0 and started < self._max_tries and (planned := self._next(started)):
                queued.append(self._runner.start(planned, self._options_for(planned)))
                started += 1
                continue
            if not queued:
                return
            try:
                ended = self._runner.finish(queued.popleft(), self._deadline)
            except TimeoutError:
                return
            self.log.tries += 1
            self._learn(ended)
            if ended.result.status == "error":
                self.log.add_error(ended.result.findings[0], ended.inputs)
            elif ended.has_failed:
                yield ended
            else:
                self.log.add_checked(ended)

    def _next(self, started: int) -> PlannedTry | None:
        idle = 0
        while not self.log.is_exhausted and time.monotonic() < self._deadline:
            inputs = None
            try:
                inputs = self._drawer.draw()
                if inputs and hash(inputs.key) not in self._seen:
                    self._seen.add(hash(inputs.key))
                    if (planned := self._runner.plan(inputs)) and self._can_afford(planned, started, idle):
                        return planned
            except EmptyDomain:
                pass
            except Problem as problem:
                self.log.add_error(problem.findings[0], inputs)
                idle += _IDLE_DRAWS_FOR_AN_ERROR
            idle += 1
            self.log.is_exhausted = idle > _MAX_IDLE_DRAWS
        return None

    def _can_afford(self, planned: PlannedTry, started: int, idle: int) -> bool:
        """If every draw is large, the domain has nothing else, and one is taken all the same."""
        weight = planned.weight
        is_within = weight <= _MEAN_WEIGHT or self._weight <= _FREE_WEIGHT + started * _MEAN_WEIGHT
        if is_within or idle > _MAX_QUEUED:
            self._weight += weight
            return True
        self._seen.remove(hash(planned.inputs.key))
        return False

    def _options_for(self, planned: PlannedTry) -> ProbeOptions:
        """Coverage is measured for as long as there is code that has not run."""
        probes = self._runner.probes_for(planned)
        if id(probes) not in self._known_probes:
            self._known_probes.add(id(probes))
            self._open |= {item: numbers for item, numbers in _items_of(probes) if item not in self._covered}
        return ProbeOptions(probed=probes.modules if self._open else {})

    def _learn(self, ended: TryResult) -> None:
        if new := ended.covered - self._covered:
            self._covered |= new
            self._open = {item: numbers for item, numbers in self._open.items() if item not in new}
            if ended.inputs.setting.options or ended.inputs.data:
                self._drawer.pioneers.append(ended.inputs)
            reached = (
                numbers for item, numbers in self._open.items() if getattr(item, "line", 0) in self._covered
            )
            self._drawer.open_constants = list(dict.fromkeys(each for numbers in reached for each in numbers))


def _items_of(probes: PlanProbes) -> Iterator[tuple[CoverageItem, tuple[Number, ...]]]:
    for function in probes.functions:
        yield from ((line, ()) for line in function.lines)
        yield from function.sides.items()
