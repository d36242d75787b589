"""Binds the launches of Triton kernels. Each is compiled for its arguments, and that decides its block."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import NamedTuple

from specrun.data.buffers import Buffer, Pointer, Relocation, TensorMap
from specrun.data.dataset import Dataset
from specrun.data.recipes import FillRecipe
from specrun.dtypes import SCALARS, Scalar
from specrun.formula.parsing.formula import constant
from specrun.formula.scope import Scope
from specrun.kernels.compile import digest_of
from specrun.kernels.module import Kernel, Module, ModuleSource, PointerType
from specrun.kernels.triton.compile import ask_triton, capability_for, module_of
from specrun.kernels.triton.messages import DescriptorValue, Specialization, TensorValue, TritonRequest
from specrun.plan.arguments import ArgumentPacker
from specrun.plan.geometry import LaunchGeometry, geometry_of, grid_of
from specrun.plan.model import Plan
from specrun.plan.scalar_arguments import pack_number
from specrun.plan.triton_arguments import triton_arguments
from specrun.plan.unrolling import Iteration
from specrun.results import Position, mistake
from specrun.spec.models.launches import LaunchSpec
from specrun.target import WARP_SIZE, Target

_SUPPLIED = {
    "threads": "Give `grid`, the number of programs, as in `grid: cdiv(n, 1024)`.",
    "block": "Leave it out. To change the block, give `num_warps` in `args`.",
    "shared": "Leave it out.",
    "cluster": "Leave it out. For clusters, give `num_ctas` in `args`.",
}


class TritonLaunch(NamedTuple):
    """A Triton launch in the terms of a CUDA one."""

    module: Module
    kernel: Kernel
    geometry: LaunchGeometry
    arguments: ArgumentPacker


class TritonBinder:
    """Binds the Triton launches of one plan, each with autotune config number `index` or its last.

    `configs` is the most that any launch has.
    """

    def __init__(self, dataset: Dataset, target: Target, index: int) -> None:
        self._dataset, self._target, self._index = dataset, target, index
        self.configs = 1
        self._chosen: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._scratch: list[Buffer] = []

    def bind(
        self, iteration: Iteration, source: ModuleSource, scope: Scope, written: set[str]
    ) -> TritonLaunch:
        """`written` are the buffers that earlier launches may have changed."""
        launch = iteration.launch
        for key, fix in _SUPPLIED.items():
            if getattr(launch, key):
                raise mistake(f"a Triton kernel's launch takes no `{key}`", launch.where(key), fix)
        request = TritonRequest(
            source,
            str(iteration.kernel),
            self._target,
            capability_for(source, self._target),
            launch.where("args"),
            triton_arguments(launch, self._dataset, scope),
            tuple(scope.names),
        )
        if request.capability < 90 and any(
            isinstance(each.value, DescriptorValue) for each in request.arguments or ()
        ):
            fix = "Skip the case on older devices with `requires: {compute: 9.0}`."
            raise mistake(
                "a `tensor_map` needs compute capability 9.0", request.position, fix, kind="unsupported"
            )
        answer = ask_triton(request)
        self.configs = max(self.configs, len(answer.specializations))
        chosen = answer.specializations[: self._index + 1][-1]
        self._notes |= dict.fromkeys(answer.notes)
        if chosen.config:
            self._chosen[f"`{request.kernel}` has the autotune config {chosen.config}"] = None
        self._check_zeroed(chosen, launch, written)
        module, kernel = module_of(request, answer, chosen)
        module = replace(module, source_digest=digest_of(source))
        geometry = self._geometry(launch, kernel, chosen, _with_constants(scope, chosen))
        arguments = self._packed(kernel, chosen, scope, request.position)
        if size := chosen.binary.scratch * prod(geometry.grid):
            self._scratch.append(Buffer(f"(scratch {len(self._scratch)})", SCALARS["u8"], (size,), launch.at))
            hidden = kernel.parameters[len(chosen.passed)]
            arguments.relocate(Relocation(hidden.offset, Pointer(self._scratch[-1].name)), None)
        return TritonLaunch(module, kernel, geometry, arguments)

    def completed(self, plan: Plan) -> Plan:
        """Add the chosen configs to a plan, and the buffers that Triton's launcher would allocate."""
        return replace(
            plan,
            dataset=plan.dataset.with_buffers(self._scratch),
            notes=(*plan.notes, *self._notes),
            config=", and ".join(self._chosen),
        )

    def _check_zeroed(self, chosen: Specialization, launch: LaunchSpec, written: set[str]) -> None:
        """A hook cannot run between launches, so a buffer that it would clear must be zero already."""
        for name in chosen.zeroed:
            initial = self._dataset.buffers[name].initial
            if (
                not isinstance(initial, FillRecipe)
                or any(initial.element)
                or name in written
                or launch.repeat
            ):
                title = f"the `pre_hook` of an autotune config sets `{name}` to zero, which specrun cannot do"
                raise mistake(title, launch.at, f"Give `{name}` `fill: 0`, and use it in no earlier launch.")

    def _geometry(
        self, launch: LaunchSpec, kernel: Kernel, chosen: Specialization, scope: Scope
    ) -> LaunchGeometry:
        binary = chosen.binary
        supplied = {
            "block": (constant(binary.warps * WARP_SIZE, launch.at),),
            "shared": constant(binary.shared, launch.at),
            "cooperative": launch.cooperative or binary.is_cooperative,
        }
        if (blocks := binary.blocks_per_program) > 1:
            x, y, z = grid_of(launch, scope)
            supplied["grid"] = tuple(constant(side, launch.at) for side in (x * blocks, y, z))
            supplied["cluster"] = (constant(blocks, launch.at),)
        return geometry_of(launch.model_copy(update=supplied), kernel, scope, self._target)

    def _packed(
        self, kernel: Kernel, chosen: Specialization, scope: Scope, position: Position
    ) -> ArgumentPacker:
        packer = ArgumentPacker(kernel, self._dataset, scope)
        for parameter, passed in zip(kernel.parameters, chosen.passed, strict=False):
            value, dtype = passed.value, parameter.type
            if isinstance(value, TensorMap):
                packer.relocate(Relocation(parameter.offset, value), None)
                continue
            assert isinstance(dtype, Scalar)
            if isinstance(value, TensorValue) != isinstance(dtype, PointerType) and value is not None:
                title = f"`{parameter.name}` of `{kernel.name}` is annotated as `{parameter.spelling}`"
                raise mistake(title, position, "Check the order of the arguments.")
            if isinstance(value, TensorValue):
                packer.relocate(Relocation(parameter.offset, Pointer(value.buffer, value.offset)), dtype)
            elif value is not None:
                packer.put(parameter, pack_number(value, dtype, parameter, kernel, position))
        return packer


def _with_constants(scope: Scope, chosen: Specialization) -> Scope:
    """Let `grid` read the launch's numbers by name, as a Triton grid function does."""
    given = {name: value for name, value in chosen.given.items() if name not in scope.names}
    return scope.with_names(given | chosen.supplied)
