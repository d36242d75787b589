"""The worker tasks of `mutate`: run a case with edited PTX, for its status or for its coverage."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from specrun.data.contents import Contents
from specrun.devices.protocol import Device, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner, forward_launches
from specrun.execute.case.run_case import CaseOptions, CaseOutcome, run_case
from specrun.kernels.cache import read_only_cache
from specrun.mutate.operations import Span
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import Edits, modules_of, with_edits
from specrun.results import CaseResult


@dataclass(frozen=True)
class CaseCoverage(CaseOutcome):
    """The outcome of `measure_coverage`. `executed` has PTX spans, by the key of the unedited module."""

    executed: Mapping[str, frozenset[Span]] = field(default_factory=dict)
    longest_launch: float = 0.0


def run_with_edits(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> CaseOutcome:
    """Run a case with edited PTX. No staging folder is given, so no golden can be recorded."""
    changed = with_edits(plan, edits)
    with read_only_cache():
        outcome = run_case(device, changed, CaseOptions(), forward_launches(plan, changed, on_launch))
    findings = tuple(replace(finding, picture=None) for finding in outcome.result.findings)
    return replace(outcome, result=replace(outcome.result, findings=findings))


def measure_coverage(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> CaseCoverage:
    changed = with_edits(plan, edits)
    runner = PlanRunner(device, changed, Contents(plan.dataset), forward_launches(plan, changed, on_launch))
    with read_only_cache():
        record = runner.run(SessionSettings(coverage=True))
    keys = zip(modules_of(plan), modules_of(changed), strict=True)
    executed = {before: record.coverage[after].blocks for before, after in keys if after in record.coverage}
    result = CaseResult(plan.id, plan.spec, "passed")
    return CaseCoverage(result, executed=executed, longest_launch=record.longest_launch)
