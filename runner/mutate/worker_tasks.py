"""What a worker does for `mutate`: run a case with edited PTX, for its verdict or for what it executes."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from specrun.data.contents import Contents
from specrun.devices.cpu.session import CpuSession
from specrun.devices.protocol import Device, Fault, Poison
from specrun.execute.case.plan_runner import OnLaunch
from specrun.execute.case.run_case import CaseOptions, CaseOutcome, run_case
from specrun.kernels.cache import storing_nothing
from specrun.mutate.edits import Edits, modules_of, with_edits
from specrun.mutate.operations import Span
from specrun.plan.model import Plan
from specrun.results import CaseResult


@dataclass(frozen=True)
class CaseCoverage(CaseOutcome):
    """`executed` has the spans of the blocks that ran, by the module's key before any edit."""

    executed: Mapping[str, set[Span]] = field(default_factory=dict)
    longest_launch: float = 0.0


def announcing(original: Plan, changed: Plan, on_launch: OnLaunch) -> OnLaunch:
    """The worker's clock knows only the launches of the plan that it was sent."""
    originals = dict(zip(map(id, changed.launches), original.launches, strict=True))
    return lambda launch: on_launch(launch and originals[id(launch)])


def try_edits(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> CaseOutcome:
    """With no folder to stage them in, no golden can be recorded."""
    changed = with_edits(plan, edits)
    with storing_nothing():
        outcome = run_case(device, changed, CaseOptions(), announcing(plan, changed, on_launch))
    findings = tuple(replace(finding, picture=None) for finding in outcome.result.findings)
    return replace(outcome, result=replace(outcome.result, findings=findings))


def survey(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> CaseCoverage:
    changed, longest = with_edits(plan, edits), 0.0
    announce = announcing(plan, changed, on_launch)
    with storing_nothing(), device.open(changed, Contents(plan.dataset), Poison()) as session:
        assert isinstance(session, CpuSession)
        with suppress(Fault):
            for launch in changed.launches:
                announce(launch)
                started = time.monotonic()
                try:
                    session.launch(launch)
                finally:
                    longest = max(longest, time.monotonic() - started)
        keys = zip(modules_of(plan), modules_of(changed), strict=True)
        executed = {before: session.executed(after) for before, after in keys}
    return CaseCoverage(CaseResult(plan.id, plan.spec, "passed"), executed=executed, longest_launch=longest)
