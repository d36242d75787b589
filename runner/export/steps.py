"""A plan's data and launches, in the terms of support/case.h."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import isfinite

import numpy as np

from specrun.data.buffers import Buffer, CudaArray, Item, Relocation, Surface
from specrun.data.contents import Contents
from specrun.data.poison import poison
from specrun.dtypes import SCALARS, Scalar, Struct, base_type
from specrun.export.checks import Check
from specrun.export.folder import Files
from specrun.export.modules import Modules, Symbol
from specrun.kernels.module import Parameter
from specrun.plan import model
from specrun.results import Position
from specrun.values import decode

_LONGEST_PERIOD = 16


@dataclass(frozen=True)
class Memory:
    """`shape` counts values of `type`, so it has the axes of vector lanes."""

    item: Item
    type: Scalar | Struct
    shape: tuple[int, ...]
    file: str | None
    poisons: tuple[bytes, bytes]
    relocations: tuple[Relocation, ...] = ()
    variable: Symbol | None = None
    extent: tuple[int, ...] = ()
    has_surface: bool = False


@dataclass(frozen=True)
class Argument:
    """`number` is what its bytes mean in `ctype`, if C++ has a plain way to write that."""

    parameter: Parameter
    content: bytes
    relocations: tuple[Relocation, ...]
    ctype: str = ""
    number: int | float = 0


@dataclass(frozen=True)
class Launch:
    kernel: Symbol
    where: Position
    grid: model.Dim3
    block: model.Dim3
    shared: int
    cluster: model.Dim3 | None
    cooperative: bool
    timeout: float
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class Checkpoint:
    label: str = field(compare=False)
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Run:
    """Passes over the same steps, which differ only in their checkpoints' labels."""

    passes: list[Sequence[Launch | Checkpoint]]


def memory_of(item: Item, plan: model.Plan, contents: Contents, files: Files, modules: Modules) -> Memory:
    file = files.data(item.name, contents.initial(item.name).array) if item.initial else None
    poisons = poison(item.type, False), poison(item.type, True)
    memory = Memory(item, base_type(item.type), item.shape + item.type.storage.shape, file, poisons)
    if isinstance(item, CudaArray):
        width, height, depth = (*reversed(item.shape[item.layered :]), 0, 0)[:3]
        holders: list[model.Launch | Buffer] = [*plan.launches, *plan.dataset.buffers.values()]
        has_surface = any(each.target == Surface(item.name) for one in holders for each in one.relocations)
        extent = (width, height, item.shape[0] if item.layered else depth)
        return replace(memory, extent=extent, has_surface=has_surface)
    binding = plan.bindings.get(item.name)
    variable = modules.symbols[binding.module.key, binding.variable.symbol] if binding else None
    return replace(memory, relocations=item.relocations, variable=variable)


def launch_of(launch: model.Launch, modules: Modules) -> Launch:
    return Launch(
        modules.symbols[launch.module.key, launch.kernel.symbol],
        launch.position,
        launch.grid,
        launch.block,
        launch.shared,
        launch.cluster,
        launch.cooperative,
        launch.timeout,
        tuple(_argument(parameter, launch) for parameter in launch.kernel.parameters),
    )


def _argument(parameter: Parameter, launch: model.Launch) -> Argument:
    start, end, dtype = parameter.offset, parameter.offset + parameter.size, parameter.type
    inside = (each for each in launch.relocations if start <= each.offset < end)
    relocations = tuple(replace(each, offset=each.offset - start) for each in inside)
    argument = Argument(parameter, launch.parameters[start:end], relocations)
    if relocations or not isinstance(dtype, Scalar) or dtype.header or dtype.size > 8:
        return argument
    number = decode(dtype, np.frombuffer(argument.content, dtype.storage)).item()
    if dtype.kind in ("complex", "ptr") or not isfinite(number) or (not dtype.is_float and abs(number) >> 63):
        return argument
    return replace(
        argument, ctype=SCALARS[dtype.name].ctype, number=number if dtype.is_float else int(number)
    )


def runs_of(steps: Sequence[Launch | Checkpoint]) -> Iterator[Run]:
    """The steps, with those that come again and again as they are folded into loops."""
    start = 0
    while start < len(steps):
        candidates = (_run_at(steps, start, period) for period in range(1, _LONGEST_PERIOD + 1))
        run = next((each for each in candidates if len(each.passes) > 1), Run([steps[start : start + 1]]))
        yield run
        start += sum(map(len, run.passes))


def _run_at(steps: Sequence[Launch | Checkpoint], start: int, period: int) -> Run:
    passes = (steps[first : first + period] for first in range(start, len(steps), period))
    return Run(list(takewhile(lambda each: each == steps[start : start + period], passes)))
