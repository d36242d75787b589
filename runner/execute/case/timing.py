"""The worker's part of `specrun bench`: check a case, then time it repeatedly from fresh data."""

from __future__ import annotations

import statistics
import time
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from specrun.checks.kinds.read_only import modified
from specrun.data.buffers import Buffer, Item, Pointer, Relocation
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, SessionSettings
from specrun.execute.case.plan_runner import OnLaunch, PlanRunner
from specrun.execute.case.run_case import CaseOptions, CaseOutcome, run_case
from specrun.plan.model import Plan
from specrun.results import Problem, Timing, status_of

if TYPE_CHECKING:
    from specrun.devices.cuda.device import CudaDevice

_WARM_UP_RUNS, _WARM_UP_SECONDS = 2, 0.05
_MIN_SAMPLES, _MAX_SAMPLES, _SECONDS = 11, 201, 0.5


def time_case(device: Device, plan: Plan, options: CaseOptions, on_launch: OnLaunch) -> CaseOutcome:
    outcome = run_case(device, plan, options, on_launch)
    result = outcome.result
    if result.status != "passed" or plan.verdict.fault or not plan.launches:
        return outcome
    try:
        timing = _Sampler(cast("CudaDevice", device), plan, on_launch).timing()
    except Problem as problem:
        result = replace(result, status=status_of(problem.findings), findings=problem.findings)
        return CaseOutcome(result, fatal=isinstance(problem, Fault) and problem.fatal)
    return replace(outcome, result=replace(result, timing=timing))


class _Sampler:
    """Measures the GPU time of one plan's launches."""

    def __init__(self, device: CudaDevice, plan: Plan, on_launch: OnLaunch) -> None:
        self.device, self.plan, self.on_launch = device, plan, on_launch
        self.contents = Contents(plan.dataset)

    def timing(self) -> Timing:
        nbytes = self._bytes_moved()
        self._samples(_WARM_UP_RUNS, _MAX_SAMPLES, _WARM_UP_SECONDS)
        samples = self._samples(_MIN_SAMPLES, _MAX_SAMPLES, _SECONDS)
        lower, median, upper = statistics.quantiles(samples, n=4)
        return Timing(median, upper - lower, len(samples), nbytes)

    def _samples(self, least: int, most: int, seconds: float) -> list[float]:
        samples: list[float] = []
        deadline = time.monotonic() + seconds
        while len(samples) < least or (len(samples) < most and time.monotonic() < deadline):
            with self.device.open(self.plan, self.contents, SessionSettings()) as session:
                self.on_launch(max(self.plan.launches, key=lambda launch: launch.timeout))
                samples.append(session.time(self.device.timer))
                self.on_launch(None)
        return samples

    def _bytes_moved(self) -> int:
        """The size of every buffer and array that the kernels can reach. A modified input counts twice."""
        runner = PlanRunner(self.device, self.plan, self.contents, self.on_launch)
        with runner.after_launches() as session:
            snapshot, items = runner.snapshot(session), _reached(self.plan)
            inputs = [
                item for item in items if isinstance(item, Buffer) and item.initial and not item.read_only
            ]
            changed = [buffer for buffer in inputs if any(modified(buffer, snapshot, self.plan.launches))]
        return sum(item.nbytes for item in (*items, *changed))


def _reached(plan: Plan) -> list[Item]:
    relocations: list[Relocation] = [each for launch in plan.launches for each in launch.relocations]
    relocations += [each for buffer in plan.dataset.buffers.values() for each in buffer.relocations]
    targets = {each.target for each in relocations}
    names = {target.buffer if isinstance(target, Pointer) else target.source for target in targets}
    return [plan.dataset.items[name] for name in names | set(plan.bindings)]
