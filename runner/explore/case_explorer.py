"""Explore one case: search its inputs, shrink the first failure, and put the result together."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from random import Random

from specrun.coverage.worker_task import ProbeOptions
from specrun.explore import remarks
from specrun.explore.entries import CaseEntry
from specrun.explore.inputs.aims import Aims
from specrun.explore.inputs.drawing import InputDrawer
from specrun.explore.inputs.space import InputSpace
from specrun.explore.search import Search, SearchLog
from specrun.explore.shrinking import Shrinker
from specrun.explore.tries import ExploreContext, TryResult, TryRunner
from specrun.plan.model import Plan
from specrun.results import CaseResult, Exploration, Finding, distinct
from specrun.spec.case import Case
from specrun.spec.document.yaml_text import block_item
from specrun.target import DEFAULT_ORDERS

# A launch that outlasts its short timeout is run again with this many times as long, within the spec's own.
_PATIENCE = 10
# It counts as hanging only if it had this many times as long as any launch that ended.
_HANG_FACTOR = 4
_ABOUT_GOLDEN_FILES = ("golden_missing", "golden_stale")


class CaseExplorer:
    """`written` is the result of the case as `apply` runs it. After a failure, `entry` repeats it."""

    def __init__(
        self, context: ExploreContext, case: Case, plan: Plan, written: CaseResult, seed: int
    ) -> None:
        self._context, self._case, self._written = context, case, written
        self._seed, self._orders = f"{seed} {case.id}", context.settings.orders
        self._space = InputSpace(case, plan.dataset, context.settings.case_filter.sets)
        own_bytes = sum(item.nbytes for item in plan.dataset.items.values())
        self._runner = TryRunner(context, self._space, own_bytes)
        self.entry: CaseEntry | None = None

    def explore(self, max_tries: float, deadline: float) -> CaseResult:
        started = time.monotonic()
        planned = self._runner.plan(self._space.as_written(self._orders))
        assert planned
        probes = self._runner.probes_for(planned)
        first = self._runner.run(
            planned, ProbeOptions(probed=probes.modules if probes.functions else {}), math.inf
        )
        in_source = (
            number for each in probes.functions for numbers in each.sides.values() for number in numbers
        )
        aims = Aims.of(planned.plan, in_source)
        search = Search(self._runner, self._drawer(aims), max_tries if self._space.names else 1, deadline)
        shrinkers = (self._shrinker(aims, failure) for failure in search.failures(first))
        for shrinker in shrinkers:
            is_smallest = shrinker.shrink()
            had_timed_out = shrinker.best.has_timed_out
            if self._is_confirmed(shrinker, search.log):
                if had_timed_out and not shrinker.best.has_timed_out:
                    is_smallest = shrinker.shrink_again()
                result = self._found(first, shrinker, search.log, is_smallest)
                break
        else:
            result = self._nothing_found(first, search.log)
        return replace(result, seconds=self._written.seconds + time.monotonic() - started)

    def _drawer(self, aims: Aims) -> InputDrawer:
        return InputDrawer(self._space, aims, Random(self._seed), self._orders)

    def _shrinker(self, aims: Aims, failure: TryResult) -> Shrinker:
        return Shrinker(self._space, self._runner, self._drawer(aims), aims, failure, self._orders)

    def _is_confirmed(self, shrinker: Shrinker, log: SearchLog) -> bool:
        """Tell a kernel that hangs from one that is only slow on large inputs."""
        if not shrinker.best.has_timed_out:
            return True
        planned, patience = shrinker.best.planned, _PATIENCE * self._runner.timeout
        limit = min(patience, max(launch.timeout for launch in planned.plan.launches))
        if limit > self._runner.timeout:
            shrinker.best = self._runner.run(planned, timeout=patience)
        if shrinker.best.has_timed_out and limit < _HANG_FACTOR * self._runner.longest_launch:
            title = f"a launch needs more than its timeout of {limit:g} s, and smaller ones nearly do"
            log.add_error(Finding("limit", title), planned.inputs)
            return False
        return shrinker.best.has_failed

    def _found(self, first: TryResult, shrinker: Shrinker, log: SearchLog, is_smallest: bool) -> CaseResult:
        settings, confirmed = self._context.settings, shrinker.best
        matters = shrinker.relevance()
        if not confirmed.has_timed_out:
            shrinker.prefer_written_data(name for name, does in matters.items() if not does)
        best = shrinker.best
        if settings.tables and not (best.has_timed_out or best.is_fatal):
            with_values = self._runner.run(best.planned, ProbeOptions(tables=settings.tables))
            best = with_values if with_values.has_failed else best
        inputs, result = best.inputs, best.result
        if inputs.key == self._space.as_written(0).key and self._written.status == "failed":
            return as_written(self._case, result, log.tries)
        self.entry = CaseEntry.of(self._space, inputs, settings.case_filter.sets)
        outdated = {each.target.position for each in self._space.answers.missing}
        needs_update = all(
            each.kind == "nondeterministic" and each.position in outdated for each in result.findings
        )
        notes = (
            *remarks.about_failure(inputs, log.tries, matters, is_smallest),
            *remarks.about_fixed_sizes(first.planned, best.planned),
            *self._about_answers(),
            *remarks.about_repeating(
                inputs, DEFAULT_ORDERS if self._is_about_order(result) else inputs.orders, needs_update
            ),
        )
        important = tuple(name for name, does in matters.items() if does)
        found = Exploration(log.tries, inputs.setting.case.params, important, block_item(self.entry.keys))
        return replace(result, notes=notes, exploration=found)

    def _is_about_order(self, result: CaseResult) -> bool:
        return any("another order" in finding.title for finding in result.findings)

    def _nothing_found(self, first: TryResult, log: SearchLog) -> CaseResult:
        written, tries = self._written, Exploration(log.tries)
        failures = tuple(each for each in written.findings if each.kind not in _ABOUT_GOLDEN_FILES)
        has_own_answers = bool(self._space.answers.missing or self._space.answers.fills)
        if first.has_failed or (failures and (has_own_answers or any(map(_is_beyond_rounding, failures)))):
            return as_written(self._case, written if failures else first.result, log.tries)
        if errors := self._spec_errors(log):
            return replace(written, status="error", findings=errors, exploration=tries)
        notes = [*written.notes, *([remarks.ONLY_ROUNDING] if failures else [])]
        notes += remarks.about_held(self._space.held)
        notes += (
            [*self._about_answers(), *remarks.about_search(log)]
            if self._space.names
            else [remarks.NOTHING_VARIES]
        )
        warnings = (
            replace(
                warning,
                detail=f"{warning.detail}\nIt came up in a try{params and f' with {params}'}.".lstrip(),
            )
            for warning, params in log.warnings.values()
        )
        warned = distinct((*written.warnings, *warnings))
        return replace(
            written, status="passed", findings=(), notes=tuple(notes), warnings=warned, exploration=tries
        )

    def _spec_errors(self, log: SearchLog) -> tuple[Finding, ...]:
        """An input that cannot be tested is left out, but not a whole listed choice, and not all inputs."""
        found = [
            (finding, f"No try could run with {choice}.") for choice, finding in log.untried_choices.items()
        ]
        if not log.checked and (log.is_exhausted or log.tries > _PATIENCE):
            found = [
                (finding, "No other input that `vary` allows could be tested.")
                for finding, _ in log.errors.values()
            ]
        return distinct(
            replace(finding, detail=f"{finding.detail}\n{why}".lstrip()) for finding, why in found[:3]
        )

    def _about_answers(self) -> list[str]:
        has_lines, is_cpu = (
            self._case.body.expect_printed is not None,
            self._context.backend.target.kind == "cpu",
        )
        return list(remarks.about_answers(self._space.answers, has_lines, is_cpu))


def as_written(case: Case, result: CaseResult, tries: int = 1) -> CaseResult:
    """The result of a case that is reported as `apply` would report it."""
    if result.status in ("error", "skipped"):
        return replace(result, exploration=Exploration(0))
    if result.status != "failed":
        return replace(result, notes=(*result.notes, remarks.AS_WRITTEN_ONLY), exploration=Exploration(tries))
    return replace(
        result, notes=(*result.notes, remarks.FAILS_AS_WRITTEN), exploration=Exploration(tries, case.params)
    )


def _is_beyond_rounding(finding: Finding) -> bool:
    return finding.is_warning or finding.kind not in ("mismatch", "assertion", "nondeterministic")
