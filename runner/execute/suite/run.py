"""Run a suite, from paths to a result.

The command line, the Python API and the pytest plugin all use this.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.execute.settings import RunSettings
from specrun.execute.suite.observer import Observer
from specrun.execute.workers.jobs import Backend, Job
from specrun.execute.workers.local_backend import LocalBackend
from specrun.results import CaseResult, Finding, Position, Problem, RunCoverage, RunResult
from specrun.target import Target, cpu_target

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.execute.suite.golden_updates import GoldenUpdater
    from specrun.execute.suite.warning_filter import WarningFilter
    from specrun.plan.model import Plan
    from specrun.spec.case import Case

# How far planning may run ahead of the oldest case without a result.
_MAX_PENDING = 4096


def open_backend(settings: RunSettings) -> Backend:
    if settings.scheduler:
        from specrun.execute.dask.client import DaskBackend

        return DaskBackend(settings.scheduler, settings)
    return LocalBackend(settings)


class SuiteRunner:
    """Plans cases and runs them on a backend, which starts before any slow import. Close it after use."""

    def __init__(
        self, settings: RunSettings, on_plan: Callable[[Plan], None] | None = None, roots: Sequence[str] = ()
    ) -> None:
        self.backend = open_backend(settings)
        self._on_plan = on_plan
        self._settings, self._roots = settings, roots
        # The plans with goldens, and whether each was already redirected to where its goldens have moved.
        self._golden_plans: dict[Future[CaseOutcome], tuple[Plan, bool]] = {}
        # The plans that have still to run with their other autotune configs.
        self._autotuned: dict[Future[CaseOutcome], Plan] = {}
        self._pending: deque[CaseResult | Future[CaseOutcome]] = deque()
        self._cleanup = ExitStack()
        self._stage: Path | None = None
        if settings.record or settings.pending:
            from tempfile import TemporaryDirectory

            self._stage = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="specrun-")))
        self._cleanup.callback(self.backend.close)

    def prepare_for(self, cases: int) -> None:
        """While the device opens, start workers for this many cases and import the planner."""
        self.backend.prepare_for(cases)
        import specrun.execute.case.run_case
        import specrun.execute.suite.planning  # noqa: F401

    def run(self, cases: Sequence[Case | CaseResult]) -> Generator[CaseResult, None, None]:
        """The results, in the order of the cases. Later cases are planned while earlier ones run."""
        from specrun.execute.suite.planning import plan_each, plan_one

        settings, target, pending = self._settings, self.backend.target, self._pending
        pending.clear()
        with closing(plan_each(cases, lambda case: plan_one(case, target, settings))) as plans:
            for plan in plans:
                pending.append(plan if isinstance(plan, CaseResult) else self._start(plan))
                while pending and (len(pending) > _MAX_PENDING or _is_done(pending[0])):
                    yield self._next_result()
        while pending:
            yield self._next_result()

    def finished_out_of_order(self) -> Iterator[CaseResult]:
        """After an interruption, the finished results that were still waiting for an earlier case."""
        for entry in filter(_is_done, self._pending):
            if isinstance(entry, CaseResult):
                yield entry
            elif not entry.exception() and entry not in self._autotuned:
                yield self._with_warnings_settled(entry.result().result)

    def coverage(self) -> RunCoverage | None:
        """The coverage of the cases that have run. Only a subclass measures it."""
        return None

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _goldens(self) -> GoldenUpdater:
        from specrun.execute.suite.golden_updates import GoldenUpdater

        return GoldenUpdater(self._settings, self.backend.target, self._roots)

    def _start(self, plan: Plan) -> Future[CaseOutcome]:
        if self._on_plan:
            self._on_plan(plan)
        redirected = self._goldens.redirected(plan) if plan.verdict.goldens else plan
        future = self._submit(redirected)
        if plan.verdict.goldens:
            self._golden_plans[future] = plan, redirected is not plan
        if plan.config:
            self._autotuned[future] = plan
        return future

    def _submit(self, plan: Plan, writes_files: bool = True) -> Future[CaseOutcome]:
        from specrun.execute.case.run_case import CaseOptions, run_case

        task: Callable[..., CaseOutcome] = run_case
        if self._settings.timed:
            from specrun.execute.case.timing import time_case

            task = time_case
        options = CaseOptions(orders=self._settings.orders)
        if writes_files:
            options = replace(
                options, stage=self._stage, save=self._settings.save, tables=self._settings.tables
            )
        return self.backend.submit(
            Job(replace(plan, other_configs=()) if plan.other_configs else plan, task, options)
        )

    def _next_result(self) -> CaseResult:
        entry = self._pending[0]
        result = entry if isinstance(entry, CaseResult) else self._result_of(entry)
        if not isinstance(entry, CaseResult) and entry in self._autotuned:
            result = self._with_other_configs(self._autotuned[entry], result)
            del self._autotuned[entry]
        self._pending.popleft()
        result = self._with_warnings_settled(result)
        if result.findings:
            from specrun.execute.suite.guess_hints import with_guesses_named

            result = with_guesses_named(result)
        return _forbid_skip(result) if self._settings.fail_on_skip else result

    def _with_other_configs(self, plan: Plan, first: CaseResult) -> CaseResult:
        """These run after the first config, so that they are checked against any goldens that it recorded."""
        from specrun.execute.suite.autotuning import combined

        if any(finding.kind in ("golden_missing", "golden_stale") for finding in first.findings):
            return first
        plans = (
            self._goldens.redirected(each) if each.verdict.goldens else each for each in plan.other_configs
        )
        futures = [self._submit(each, writes_files=False) for each in plans]
        return combined(plan, [first, *(future.result().result for future in futures)])

    def _with_warnings_settled(self, result: CaseResult) -> CaseResult:
        return self._warnings.settled(result) if result.warnings else result

    @cached_property
    def _warnings(self) -> WarningFilter:
        from specrun.execute.suite.warning_filter import WarningFilter

        return WarningFilter(self._settings, self.backend.target)

    def _result_of(self, future: Future[CaseOutcome]) -> CaseResult:
        outcome = future.result()
        if future not in self._golden_plans:
            return outcome.result
        plan, is_redirected = self._golden_plans.pop(future)
        try:
            if not is_redirected and (rerun := self._goldens.plan_to_rerun(plan, outcome.result)):
                outcome = self._submit(rerun).result()
        except Problem as problem:
            return replace(outcome.result, status="error", findings=problem.findings)
        return self._goldens.finish(plan, outcome)


def _is_done(entry: CaseResult | Future[CaseOutcome]) -> bool:
    return isinstance(entry, CaseResult) or entry.done()


def _forbid_skip(result: CaseResult) -> CaseResult:
    if result.status != "skipped":
        return result
    title = f"it was skipped, and --fail-on-skip allows no skips: {result.reason}"
    return replace(result, status="failed", findings=(Finding("assertion", title, Position(result.spec)),))


def _target_or_cpu(backend: Backend) -> Target:
    """The backend's target, or the cpu device: an empty selection is reported before a missing device."""
    try:
        return backend.target
    except DeviceMissing:
        return cpu_target()


def apply(
    paths: Sequence[str],
    settings: RunSettings,
    observer: Observer,
    on_plan: Callable[[Plan], None] | None = None,
    runner_type: Callable[..., SuiteRunner] = SuiteRunner,
) -> RunResult:
    """Run the specs under `paths`. Spec errors, a missing device and Ctrl-C are reported in the result."""
    started = time.monotonic()
    run = RunResult(None, ())
    results: list[CaseResult] = []
    broken: tuple[CaseResult, ...] = ()

    def report(result: CaseResult) -> None:
        results.append(result)
        observer.case_ended(result)

    with closing(runner_type(settings, on_plan, paths)) as runner:
        try:
            from specrun.execute.suite.selection import select_cases

            chosen = select_cases(paths, settings.case_filter)
            if not chosen.cases:
                return RunResult(_target_or_cpu(runner.backend), (), message=chosen.why_none)
            broken = chosen.broken
            runner.prepare_for(len(chosen.cases) - len(broken))
            run = RunResult(runner.backend.target, ())
            observer.run_began(runner.backend.target, len(chosen.cases))
            for result in runner.run(chosen.cases):
                report(result)
                if settings.fail_fast and result.status in ("failed", "error"):
                    break
            run = replace(run, coverage=runner.coverage())
        except DeviceMissing as missing:
            # Timing needs a GPU, so advice on running without one would mislead.
            run = RunResult(None, (), message=missing.cause if settings.timed else str(missing))
            for result in runner.finished_out_of_order():
                report(result)
            for result in [result for result in broken if result not in results]:
                report(result)
        except KeyboardInterrupt:
            run = replace(run, interrupted=True)
            for result in runner.finished_out_of_order():
                report(result)
    return replace(run, cases=tuple(results), seconds=time.monotonic() - started)
