"""The worker's part of measuring coverage: make a plan's launches with probed modules, and check nothing."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, forward_launches
from specrun.execute.case.run_case import CaseOptions, CaseOutcome
from specrun.kernels.module import Module
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import with_modules
from specrun.results import CaseResult, Problem

# The basic blocks that ran, by the key of the probed module.
BlocksRun = Mapping[str, frozenset[tuple[int, int]]]


@dataclass(frozen=True)
class ProbeOptions(CaseOptions):
    """`probed` has the module to run in place of each of a plan's, by its key."""

    probed: Mapping[str, Module] = field(default_factory=dict)


@dataclass(frozen=True)
class ProbeOutcome(CaseOutcome):
    """`refusal` says why the cpu device cannot run the probed modules, if it cannot."""

    blocks: BlocksRun = field(default_factory=dict)
    refusal: str = ""


def run_probed(device: Device, plan: Plan, options: ProbeOptions, on_launch: OnLaunch) -> ProbeOutcome:
    """A fault ends the launches, and what ran before it counts."""
    outcome = ProbeOutcome(CaseResult(plan.id, plan.spec, "passed"))
    probed = with_modules(plan, lambda module: options.probed.get(module.key, module))
    announce = forward_launches(plan, probed, on_launch)
    try:
        with device.open(probed, Contents(plan.dataset), SessionSettings(coverage=True)) as session:
            with suppress(Fault):
                for launch in probed.launches:
                    announce(launch)
                    session.launch(launch)
            announce(None)
            return replace(outcome, blocks={key: each.blocks for key, each in session.coverage.items()})
    except Problem as problem:
        return replace(outcome, refusal=problem.findings[0].title)
