"""Find what a surviving mutant changes in a case's buffers, and why the checks pass.

This runs in a worker.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner, forward_launches
from specrun.execute.case.run_case import CaseOutcome
from specrun.kernels.cache import read_only_cache
from specrun.mutate.worker_tasks import run_with_edits
from specrun.plan.expected import Check, Expectation, MismatchAllowance, ToleranceSpec
from specrun.plan.model import Checkpoint, Plan
from specrun.plan.ptx_edits import Edits, with_edits
from specrun.results import CaseResult, counted
from specrun.values import decode


@dataclass(frozen=True)
class Effect(CaseOutcome):
    """The outcome of `find_effect`. `advice` is empty if the mutant changes no buffer."""

    advice: str = ""


@dataclass(frozen=True)
class _Change:
    """How many values of one field a mutant changes, and the largest difference."""

    buffer: str
    part: str
    count: int
    largest: float
    is_float: bool


@dataclass(frozen=True)
class _FinalState:
    """The results of a run. `values` is keyed by buffer name and field name."""

    values: dict[tuple[str, str], NDArray[Any]]
    printed: list[str]


def find_effect(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> Effect:
    result = CaseResult(plan.id, plan.spec, "passed")
    try:
        clean, mutated = (_final_state(device, plan, each, on_launch) for each in ({}, edits))
    except Fault:
        return Effect(result)
    changes = list(_changes(plan, clean, mutated))
    for change in changes:
        if fix := _stricter_check(device, plan, edits, change, on_launch):
            return Effect(result, advice=f"{_describe(change, plan)}, and that is tolerated. {fix}")
    if not changes and clean.printed != mutated.printed:
        return Effect(
            result, advice=f"In case `{plan.id}` it changes what is printed. `expect_printed` checks that."
        )
    return Effect(result, advice=_why_unnoticed(changes[0], plan) if changes else "")


def _final_state(device: Device, plan: Plan, edits: Edits, on_launch: OnLaunch) -> _FinalState:
    changed = with_edits(plan, edits)
    runner = PlanRunner(device, changed, Contents(plan.dataset), forward_launches(plan, changed, on_launch))
    with read_only_cache(), runner.after_launches() as session:
        snapshot = runner.snapshot(session)
        values = {
            (name, part.name): np.array(decode(part.values.scalar, part.values.whole())).ravel()
            for name in plan.dataset.items
            if name not in plan.dataset.scratch
            for part in snapshot.select(name).parts
        }
        return _FinalState(values, sorted(session.printed.splitlines()))


def _changes(plan: Plan, clean: _FinalState, mutated: _FinalState) -> Iterator[_Change]:
    for (buffer, part), before in clean.values.items():
        after = mutated.values[buffer, part]
        if any(check.any_order for check in _expectations(plan, buffer)):
            before, after = np.sort(before), np.sort(after)
        differs = (before != after) & ~(np.isnan(before) & np.isnan(after))
        if differs.any():
            with np.errstate(all="ignore"):
                gaps = np.abs(before[differs].astype(complex) - after[differs])
            yield _Change(buffer, part, int(differs.sum()), float(gaps.max()), before.dtype.kind in "fc")


def _expectations(plan: Plan, buffer: str) -> list[Expectation]:
    checks = [check for step in plan.steps if isinstance(step, Checkpoint) for check in step.checks]
    checks += plan.verdict.checks
    return [check for check in checks if isinstance(check, Expectation) and check.target.name == buffer]


def _stricter_check(device: Device, plan: Plan, edits: Edits, change: _Change, on_launch: OnLaunch) -> str:
    """Advise a stricter setting, if there is one under which the kernel passes and the mutant fails."""
    for fix, setting in _stricter_settings(plan, change):
        stricter = _with_setting(plan, change.buffer, setting)
        announce = forward_launches(plan, stricter, on_launch)
        verdicts = [run_with_edits(device, stricter, each, announce).result.status for each in ({}, edits)]
        if verdicts == ["passed", "failed"]:
            return f"{fix} catches it."
    return ""


def _stricter_settings(plan: Plan, change: _Change) -> Iterator[tuple[str, dict[str, Any]]]:
    checks = _expectations(plan, change.buffer)
    if any(check.allowance.amount for check in checks):
        yield "Leaving out `allow_mismatch`", {"allowance": MismatchAllowance()}
    if any(check.tolerance.is_given for check in checks):
        yield "A tighter tolerance, such as the default one,", {"tolerance": ToleranceSpec()}
    if checks and change.is_float and np.isfinite(change.largest):
        atol = float(f"{change.largest / 3:.0e}")
        yield (
            f"A tighter tolerance, such as `rtol: 0, atol: {atol:g}`,",
            {"tolerance": ToleranceSpec(rtol=0, atol=atol)},
        )


def _with_setting(plan: Plan, buffer: str, setting: dict[str, Any]) -> Plan:
    def changed(checks: tuple[Check, ...]) -> tuple[Check, ...]:
        return tuple(
            replace(check, **setting)
            if isinstance(check, Expectation) and check.target.name == buffer
            else check
            for check in checks
        )

    steps = (
        replace(step, checks=changed(step.checks)) if isinstance(step, Checkpoint) else step
        for step in plan.steps
    )
    return replace(
        plan, steps=tuple(steps), verdict=replace(plan.verdict, checks=changed(plan.verdict.checks))
    )


def _describe(change: _Change, plan: Plan) -> str:
    size = f" by up to {change.largest:.2g}" if change.is_float and np.isfinite(change.largest) else ""
    return f"In case `{plan.id}` it changes {counted(change.count, 'value')} of `{change.part}`{size}"


def _why_unnoticed(change: _Change, plan: Plan) -> str:
    effect = _describe(change, plan)
    targets = [check.target for check in _expectations(plan, change.buffer)]
    if any(target.is_whole or target.text == change.part for target in targets):
        return f"{effect}, and that is tolerated. Data on which it does more harm would catch it."
    if targets:
        return f"{effect}, but `expect` covers only `{targets[0].text}`. Cover the rest too."
    return f"{effect}, but `expect` does not check `{change.buffer}`. Add it there."
