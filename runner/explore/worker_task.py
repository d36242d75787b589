"""Run one try in a worker: as `apply` runs a case, but without blaming a kernel for rounding."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import partial

from specrun.coverage.worker_task import ProbeOptions, ProbeOutcome, run_probed
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner
from specrun.execute.case.run_case import CaseOutcome, run_case
from specrun.explore.checker import ResultRecorder, TryChecker, TryMemory
from specrun.plan.model import Launch, Plan


@dataclass(frozen=True)
class TryOutcome(ProbeOutcome):
    """What a worker returns for one try. `longest_launch` is in seconds."""

    longest_launch: float = 0.0


class _LaunchClock:
    """Passes on the start and end of each launch, and keeps the longest time between them."""

    def __init__(self, on_launch: OnLaunch) -> None:
        self._on_launch = on_launch
        self._started: float | None = None
        self.longest = 0.0

    def __call__(self, launch: Launch | None) -> None:
        now = time.monotonic()
        self.longest = max(self.longest, now - (self._started or now))
        self._started = now if launch else None
        self._on_launch(launch)


def run_try(device: Device, plan: Plan, options: ProbeOptions, on_launch: OnLaunch) -> TryOutcome:
    """Run and check a plan. If `options` has probed modules, also measure its coverage."""
    clock = _LaunchClock(on_launch)
    checked = _checked(device, plan, options, clock)
    outcome = TryOutcome(checked.result, checked.fatal, longest_launch=clock.longest)
    if not options.probed or any(finding.kind == "timeout" for finding in checked.result.findings):
        return outcome
    probed = run_probed(device, plan, options, on_launch)
    return replace(outcome, blocks=probed.blocks, refusal=probed.refusal)


def _checked(device: Device, plan: Plan, options: ProbeOptions, on_launch: OnLaunch) -> CaseOutcome:
    uses_tf32 = any(".tf32" in ptx for ptx in {launch.module.ptx or "" for launch in plan.launches})
    memory = TryMemory(plan.allow, uses_tf32)
    checker_type = partial(TryChecker, memory=memory)
    outcome = run_case(device, plan, options, on_launch, checker_type)
    if outcome.fatal or outcome.result.status != "failed" or not memory.reruns_needed:
        return outcome
    for perturbation, recipes in memory.reruns_needed.items():
        dataset = plan.dataset
        buffers = {
            name: replace(each, initial=recipes.get(name, each.initial))
            for name, each in dataset.buffers.items()
        }
        arrays = {
            name: replace(each, initial=recipes.get(name, each.initial))
            for name, each in dataset.arrays.items()
        }
        moved = replace(plan, dataset=replace(dataset, buffers=buffers, arrays=arrays))
        recorder = ResultRecorder(False, memory=memory, perturbation=perturbation)
        if (
            PlanRunner(device, moved, Contents(moved.dataset), on_launch)
            .run(SessionSettings(), recorder)
            .is_fatal
        ):
            return replace(outcome, fatal=True)
    memory.first_results.clear()
    return run_case(device, plan, options, on_launch, checker_type)
