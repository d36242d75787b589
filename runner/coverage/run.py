"""Run a suite, and then measure its coverage."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

from specrun.coverage.collector import CoverageCollector
from specrun.coverage.debug_build import with_more_time
from specrun.coverage.worker_task import ProbeOptions, ProbeOutcome, run_probed
from specrun.execute.suite.planning import plan_each, plan_one
from specrun.execute.suite.run import SuiteRunner, open_backend
from specrun.execute.workers.jobs import Backend, Job
from specrun.plan.model import Plan
from specrun.results import CaseResult, RunCoverage
from specrun.spec.case import Case


class CoverageRunner(SuiteRunner):
    """Runs each case again with probed modules. The verdicts come from the usual build alone."""

    _ended: list[tuple[Case, CaseResult]]

    def run(self, cases: Sequence[Case | CaseResult]) -> Generator[CaseResult, None, None]:
        self._ended = []
        for case, result in zip(cases, super().run(cases), strict=True):
            if isinstance(case, Case):
                self._ended.append((case, result))
            yield result

    def coverage(self) -> RunCoverage | None:
        launched = [case for case, result in self._ended if _can_run_again(result)]
        jobs = (job for jobs in plan_each(launched, self._jobs) if isinstance(jobs, list) for job in jobs)
        for future in [self._cpu_backend.submit(job) for job in jobs]:
            if isinstance(outcome := future.result(), ProbeOutcome):
                self.collector.record(outcome.result.spec, outcome)
        return self.collector.result()

    @cached_property
    def collector(self) -> CoverageCollector:
        return CoverageCollector(self._plan)

    @cached_property
    def _cpu_backend(self) -> Backend:
        """Only the cpu device reports what has run, so after a run on a GPU it is opened too."""
        if self.backend.target.kind == "cpu":
            return self.backend
        return self._cleanup.enter_context(closing(open_backend(replace(self._settings, device="cpu"))))

    def _plan(self, case: Case) -> Plan | CaseResult:
        return plan_one(case, self._cpu_backend.target, self._settings)

    def _jobs(self, case: Case) -> list[Job]:
        planned = self._plan(case)
        if isinstance(planned, CaseResult):
            self.collector.leave_out(case.spec, planned)
        plans = (planned, *planned.other_configs) if isinstance(planned, Plan) else ()
        probed = ((plan, self.collector.probes_for(case, plan)) for plan in plans)
        return [
            Job(with_more_time(plan), run_probed, ProbeOptions(probed=probes.modules))
            for plan, probes in probed
            if probes.functions
        ]


def _can_run_again(result: CaseResult) -> bool:
    """A kernel that hangs is left out, since it would take its whole timeout again."""
    has_hung = any(finding.kind == "timeout" for finding in result.findings)
    return result.status not in ("error", "skipped") and not has_hung
