"""Run one try in a worker: as `apply` runs a case, but without blaming a kernel for rounding."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from specrun.coverage.worker_task import ProbeOptions, ProbeOutcome, run_probed
from specrun.data.contents import Contents
from specrun.data.recipes import ArrayRecipe
from specrun.devices.protocol import Device, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner
from specrun.execute.case.run_case import CaseOutcome, run_case
from specrun.explore.checker import ResultRecorder, TryChecker, TryMemory
from specrun.explore.rounding.perturbations import FastMath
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
    memory = TryMemory(plan.allow, FastMath.of(frozenset(launch.module.ptx for launch in plan.launches)))
    checker_type = partial(TryChecker, memory=memory)
    outcome = run_case(device, plan, options, on_launch, checker_type)
    if outcome.fatal or outcome.result.status != "failed" or not memory.reruns_needed:
        return outcome
    for perturbation, recipes in memory.reruns_needed.items():
        moved = _with_contents(plan, recipes)
        recorder = ResultRecorder(False, memory=memory, perturbation=perturbation)
        record = PlanRunner(device, moved, Contents(moved.dataset), on_launch).run(
            SessionSettings(), recorder
        )
        if record.is_fatal:
            return replace(outcome, fatal=True)
    memory.first_results.clear()
    return run_case(device, plan, options, on_launch, checker_type)


def _with_contents(plan: Plan, recipes: Mapping[str, ArrayRecipe]) -> Plan:
    def changed(items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: replace(each, initial=recipes.get(name, each.initial)) for name, each in items.items()}

    dataset = plan.dataset
    return replace(
        plan, dataset=replace(dataset, buffers=changed(dataset.buffers), arrays=changed(dataset.arrays))
    )
