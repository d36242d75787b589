"""Turns unrolled iterations into a plan's steps: launches with their parameters, and checkpoints."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from specrun.data.buffers import Pointer, TensorMap
from specrun.data.dataset import Dataset
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan.arguments import ArgumentPacker
from specrun.plan.expectations import bind_checks
from specrun.plan.geometry import geometry_of
from specrun.plan.linking import Linker
from specrun.plan.model import Checkpoint, Launch
from specrun.plan.unrolling import Iteration
from specrun.results import Problems, mistake
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.plan.triton_launches import TritonBinder

# A year. Clocks overflow on much more.
_LONGEST_TIMEOUT = 3.2e7


class StepBuilder:
    """Collects the steps of a plan, and which buffers its kernels may write."""

    def __init__(
        self, dataset: Dataset, scope: Scope, target: Target, linker: Linker, triton: TritonBinder | None
    ) -> None:
        self.dataset, self.scope, self.target, self.linker = dataset, scope, target, linker
        self._triton = triton
        self.steps: list[Launch | Checkpoint] = []
        self.notes: dict[str, None] = {}
        self._read: set[str] = set()
        self._writable: set[str] = set()
        self._last: tuple[Iteration, Launch] | None = None

    @property
    def only_read(self) -> list[str]:
        """The buffers that are passed as `const`, and that no kernel can reach in another way."""
        held = {each.target for buffer in self.dataset.buffers.values() for each in buffer.relocations}
        pointed_at = {each.buffer for each in held if isinstance(each, Pointer)}
        mapped = {each.source for each in held if isinstance(each, TensorMap)}
        return sorted(self._read - self._writable - pointed_at - mapped)

    def add(self, iteration: Iteration) -> None:
        context = iteration.context
        if iteration.kernel is None:
            scope = context.over(self.scope)
            checks = bind_checks(iteration.launch, self.dataset, scope, dict(context.names))
            self.steps.append(Checkpoint(context.label, checks))
        elif launch := self._repeated(iteration) or self._bind(iteration):
            self._last = iteration, launch
            if math.prod(launch.grid):
                self.steps.append(launch)
            else:
                self.notes[f"`{launch.kernel.name}` has zero threads, so it was not launched"] = None

    def _repeated(self, iteration: Iteration) -> Launch | None:
        """Reuse the previous launch if this iteration is only a `repeat` of it."""
        if self._last is None:
            return None
        last, launch = self._last
        if last.launch is iteration.launch and last.context.names is iteration.context.names:
            return replace(launch, label=_label(iteration))
        return None

    def _bind(self, iteration: Iteration) -> Launch | None:
        found = self.linker.kernel(iteration)
        if found is None:
            return None
        (module, kernel), written, context = found, iteration.launch, iteration.context
        scope, problems = context.over(self.scope), Problems()
        if self._triton and (source := self.linker.source_of(module)).language == "triton":
            module, kernel, geometry, packer = self._triton.bind(iteration, source, scope, self._writable)
        else:
            packer = ArgumentPacker(kernel, self.dataset, scope)
            with problems.gather():
                geometry = geometry_of(written, kernel, scope, self.target)
            with problems.gather():
                packer.pack(written)
        with problems.gather():
            timeout = self._timeout(written.timeout or context.timeout, scope)
        problems.stop_if_any()
        self._read |= packer.read
        self._writable |= packer.writable
        return Launch(
            label=_label(iteration),
            position=written.at,
            module=module,
            kernel=kernel,
            grid=geometry.grid,
            block=geometry.block,
            parameters=bytes(packer.block),
            relocations=tuple(packer.relocations),
            timeout=timeout,
            shared=geometry.shared,
            cluster=geometry.cluster,
            cooperative=geometry.cooperative,
            stack=geometry.stack,
        )

    def _timeout(self, formula: Formula | None, scope: Scope) -> float:
        if formula is None:
            return self.target.default_timeout
        seconds = evaluate(formula, scope)
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
            mend = "Write a number above zero, as in `timeout: 5`."
            raise mistake("`timeout` takes a number of seconds", formula.position, mend)
        return float(min(seconds, _LONGEST_TIMEOUT))


def _label(iteration: Iteration) -> str:
    return f"{iteration.kernel} ({iteration.context.label})"
