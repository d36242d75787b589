"""Plan the tries of one case and run them on a backend."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace

from specrun.coverage.collector import CoverageCollector, PlanProbes
from specrun.coverage.probes import CoverageItem
from specrun.coverage.worker_task import ProbeOptions
from specrun.execute.case.run_case import CaseOutcome
from specrun.execute.settings import RunSettings
from specrun.execute.suite.autotuning import combined
from specrun.execute.suite.planning import plan_one
from specrun.execute.workers.channel import Stopped
from specrun.execute.workers.jobs import Backend, Job
from specrun.explore.inputs.space import InputSpace, TryInputs
from specrun.explore.worker_task import TryOutcome, run_try
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import with_launches
from specrun.results import CaseResult, Finding, Problem, mistake, status_of, with_warnings_as_failures
from specrun.spec.case import Case
from specrun.target import format_size

# Unless --memory-limit allows more, a try has at most this much data, or as much as the case itself.
_MAX_BYTES = 256 << 20
# A launch is first given this time, plus a multiple of the longest one that has ended.
_MIN_TIMEOUT_SECONDS, _TIMEOUT_FACTOR = 0.5, 20
_SECOND_CHANCE = 4
_POLL_SECONDS = 0.1
# The warnings that say something about a spec's own data only.
_NOT_ABOUT_THE_KERNEL = ("weak_check", "nondeterministic")


@dataclass(frozen=True)
class ExploreContext:
    """What the cases of a run share. `collector` is None on a GPU, and `stop` is set when the run ends."""

    backend: Backend
    settings: RunSettings
    collector: CoverageCollector | None
    stop: threading.Event


@dataclass(frozen=True)
class PlannedTry:
    """A try that is ready to run. `weight` counts its values and threads, as a measure of its cost."""

    inputs: TryInputs
    case: Case
    plan: Plan

    @property
    def weight(self) -> int:
        threads = sum(math.prod(launch.grid) * math.prod(launch.block) for launch in self.plan.launches)
        return threads + sum(math.prod(item.shape) for item in self.plan.dataset.items.values())


@dataclass(frozen=True)
class QueuedTry:
    """A try on its way through the backend, with a job for each autotune config."""

    planned: PlannedTry
    options: ProbeOptions
    futures: Sequence[Future[CaseOutcome]]


@dataclass(frozen=True)
class TryResult:
    """How a try ended. After a `fatal` one, the worker had to be replaced."""

    planned: PlannedTry
    result: CaseResult
    is_fatal: bool = False
    covered: set[CoverageItem] = field(default_factory=set)

    @property
    def inputs(self) -> TryInputs:
        return self.planned.inputs

    @property
    def has_failed(self) -> bool:
        return self.result.status == "failed"

    @property
    def has_timed_out(self) -> bool:
        return self.has_failed and any(finding.kind == "timeout" for finding in self.result.findings)


class TryRunner:
    """Runs tries with short timeouts, so that a kernel which hangs costs little time."""

    def __init__(self, context: ExploreContext, space: InputSpace, own_bytes: int) -> None:
        self._context, self._space = context, space
        self._limit = context.settings.memory_limit or max(_MAX_BYTES, own_bytes)
        self._fills = {each.target.position for each in space.answers.fills}
        self._has_hung = False
        self.longest_launch = 0.0

    @property
    def timeout(self) -> float:
        return _MIN_TIMEOUT_SECONDS + _TIMEOUT_FACTOR * self.longest_launch

    def plan(self, inputs: TryInputs) -> PlannedTry | None:
        """Plan a try, or raise `Problem`.

        Returns None if the spec skips these inputs, or expects them to fail.
        """
        case = self._space.case_for(inputs)
        plan = plan_one(case, self._context.backend.target, self._context.settings)
        if isinstance(plan, CaseResult):
            if plan.status == "skipped":
                return None
            raise Problem(*plan.findings)
        if sum(item.nbytes for item in plan.dataset.items.values()) > self._limit:
            title = f"its data would take more than {format_size(self._limit)}"
            raise mistake(title, case.body.where("vary"), "Give a larger --memory-limit.", kind="limit")
        return None if plan.verdict.xfail else PlannedTry(inputs, case, plan)

    def probes_for(self, planned: PlannedTry) -> PlanProbes:
        collector = self._context.collector
        return collector.probes_for(planned.case, planned.plan) if collector else PlanProbes()

    def start(
        self, planned: PlannedTry, options: ProbeOptions | None = None, timeout: float | None = None
    ) -> QueuedTry:
        options = replace(options or ProbeOptions(), orders=planned.inputs.orders)
        most, futures = timeout or self.timeout, []
        for plan in (planned.plan, *planned.plan.other_configs):
            plan = replace(plan, verdict=replace(plan.verdict, goldens=None, printed=None), other_configs=())
            plan = with_launches(plan, lambda launch: replace(launch, timeout=min(launch.timeout, most)))
            futures.append(self._context.backend.submit(Job(plan, run_try, options)))
        return QueuedTry(planned, options, futures)

    def finish(self, queued: QueuedTry, deadline: float = math.inf) -> TryResult:
        """Wait for a try. Raises `TimeoutError` at the deadline, and `Stopped` if the run has ended.

        A busy machine must not change the result, so a timeout is doubted until one has come twice.
        """
        ended = self._result_of(queued, deadline)
        if ended.has_timed_out and not self._has_hung:
            again = self.start(queued.planned, queued.options, _SECOND_CHANCE * self.timeout)
            ended = self._result_of(again, deadline)
            self._has_hung = ended.has_timed_out
        return ended

    def run(
        self, planned: PlannedTry, options: ProbeOptions | None = None, timeout: float | None = None
    ) -> TryResult:
        return self.finish(self.start(planned, options, timeout))

    def _result_of(self, queued: QueuedTry, deadline: float) -> TryResult:
        planned, futures = queued.planned, queued.futures
        while wait(futures, _POLL_SECONDS).not_done:
            if self._context.stop.is_set():
                raise Stopped
            if time.monotonic() > deadline:
                raise TimeoutError
        outcomes = [future.result() for future in futures]
        results = [self._settled(each.result, planned.plan) for each in outcomes]
        result = combined(planned.plan, results) if planned.plan.config else results[0]
        ended = TryResult(planned, result, any(each.fatal for each in outcomes))
        for outcome in outcomes:
            if isinstance(outcome, TryOutcome) and not ended.has_timed_out:
                self.longest_launch = max(self.longest_launch, outcome.longest_launch)
                if self._context.collector:
                    ended.covered.update(self._context.collector.record(planned.case.spec, outcome))
        return ended

    def _settled(self, result: CaseResult, plan: Plan) -> CaseResult:
        if not (result.findings or result.warnings):
            return result
        findings = tuple(each for each in result.findings if not self._is_outdated_fill(each, plan))
        warnings = tuple(each for each in result.warnings if each.kind not in _NOT_ABOUT_THE_KERNEL)
        result = replace(result, status=status_of(findings), findings=findings, warnings=warnings)
        return with_warnings_as_failures(result) if self._context.settings.strict else result

    def _is_outdated_fill(self, finding: Finding, plan: Plan) -> bool:
        """Whether no value at all equals a typed one, which then must have been for the spec's own params."""
        if finding.kind != "mismatch" or finding.position not in self._fills:
            return False
        return not finding.picture or finding.count == math.prod(finding.picture.shape)
