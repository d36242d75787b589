"""Convert a plan's buffers and launches into the form that support/case.h declares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import isfinite

import numpy as np

from specrun.data.buffers import Buffer, CudaArray, Item, Relocation, Surface
from specrun.data.contents import Contents
from specrun.data.layouts import MemoryLayout
from specrun.data.poison import poison
from specrun.dtypes import SCALARS, Scalar, Struct, base_type
from specrun.export.checks import ExportedCheck
from specrun.export.folder import ExportFiles
from specrun.export.modules import ExportedSymbol, ModuleExporter
from specrun.kernels.module import Parameter
from specrun.plan import model
from specrun.results import Position
from specrun.target import DEFAULT_STACK
from specrun.values import decode

_LONGEST_PERIOD = 16


@dataclass(frozen=True)
class ExportedLayout:
    """A buffer's `span` bytes: runs of `run` bytes from `start` on, along axes in the order of its values."""

    span: int
    start: int
    run: int
    counts: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class ExportedBuffer:
    """A buffer or CUDA array. `shape` counts values of `type`, so it includes the components of vectors."""

    item: Item
    type: Scalar | Struct
    shape: tuple[int, ...]
    file: str | None
    poisons: tuple[bytes, bytes]
    relocations: tuple[Relocation, ...] = ()
    variable: ExportedSymbol | None = None
    layout: ExportedLayout | None = None
    extent: tuple[int, ...] = ()
    has_surface: bool = False


@dataclass(frozen=True)
class ExportedArgument:
    """A kernel argument. If C++ has a literal for its bytes, that is `number`, of the type `ctype`."""

    parameter: Parameter
    content: bytes
    relocations: tuple[Relocation, ...]
    ctype: str = ""
    number: int | float = 0


@dataclass(frozen=True)
class ExportedLaunch:
    """One kernel launch. It has no label, so that the iterations of a loop compare equal."""

    kernel: ExportedSymbol
    where: Position
    grid: model.Dim3
    block: model.Dim3
    shared: int
    cluster: model.Dim3 | None
    cooperative: bool
    stack: int | None  # None for the default.
    timeout: float
    arguments: tuple[ExportedArgument, ...]


@dataclass(frozen=True)
class ExportedCheckpoint:
    """The checks that follow a launch. Comparing two ignores the label, which names the iteration."""

    label: str = field(compare=False)
    checks: tuple[ExportedCheck, ...]


@dataclass(frozen=True)
class StepLoop:
    """Steps that run once, or several times in a row. The iterations differ only in checkpoint labels."""

    iterations: list[Sequence[ExportedLaunch | ExportedCheckpoint]]


def export_buffer(
    item: Item, plan: model.Plan, contents: Contents, files: ExportFiles, modules: ModuleExporter
) -> ExportedBuffer:
    file = files.data(item.name, contents.initial(item.name).array) if item.initial else None
    poisons = poison(item.type, False), poison(item.type, True)
    buffer = ExportedBuffer(item, base_type(item.type), item.shape + item.type.storage.shape, file, poisons)
    if isinstance(item, CudaArray):
        width, height, depth = (*reversed(item.shape[item.layered :]), 0, 0)[:3]
        holders: list[model.Launch | Buffer] = [*plan.launches, *plan.dataset.buffers.values()]
        has_surface = any(each.target == Surface(item.name) for one in holders for each in one.relocations)
        extent = (width, height, item.shape[0] if item.layered else depth)
        return replace(buffer, extent=extent, has_surface=has_surface)
    binding = plan.bindings.get(item.name)
    variable = modules.symbols[binding.module.key, binding.variable.symbol] if binding else None
    layout = _layout(item.layout) if item.layout else None
    return replace(buffer, relocations=item.relocations, variable=variable, layout=layout)


def _layout(layout: MemoryLayout) -> ExportedLayout:
    (counts, strides), run = layout.in_bytes, 1
    while counts and (strides[-1] == run or counts[-1] == 1):
        counts, strides, run = counts[:-1], strides[:-1], run * counts[-1]
    return ExportedLayout(layout.span, layout.start, run, counts, strides)


def export_launch(launch: model.Launch, modules: ModuleExporter) -> ExportedLaunch:
    return ExportedLaunch(
        modules.symbols[launch.module.key, launch.kernel.symbol],
        launch.position,
        launch.grid,
        launch.block,
        launch.shared,
        launch.cluster,
        launch.cooperative,
        None if launch.stack == DEFAULT_STACK else launch.stack,
        launch.timeout,
        tuple(_argument(parameter, launch) for parameter in launch.kernel.parameters),
    )


def _argument(parameter: Parameter, launch: model.Launch) -> ExportedArgument:
    start, end, dtype = parameter.offset, parameter.offset + parameter.size, parameter.type
    inside = (each for each in launch.relocations if start <= each.offset < end)
    relocations = tuple(replace(each, offset=each.offset - start) for each in inside)
    argument = ExportedArgument(parameter, launch.parameters[start:end], relocations)
    if relocations or not isinstance(dtype, Scalar) or dtype.header or dtype.size > 8:
        return argument
    number = decode(dtype, np.frombuffer(argument.content, dtype.storage)).item()
    if dtype.kind in ("complex", "ptr") or not isfinite(number) or (not dtype.is_float and abs(number) >> 63):
        return argument
    return replace(
        argument, ctype=SCALARS[dtype.name].ctype, number=number if dtype.is_float else int(number)
    )


def fold_loops(steps: Sequence[ExportedLaunch | ExportedCheckpoint]) -> Iterator[StepLoop]:
    """Group the steps into loops wherever a sequence of them repeats unchanged."""
    start = 0
    while start < len(steps):
        candidates = (_loop_at(steps, start, period) for period in range(1, _LONGEST_PERIOD + 1))
        loop = next(
            (each for each in candidates if len(each.iterations) > 1), StepLoop([steps[start : start + 1]])
        )
        yield loop
        start += sum(map(len, loop.iterations))


def _loop_at(steps: Sequence[ExportedLaunch | ExportedCheckpoint], start: int, period: int) -> StepLoop:
    iterations = (steps[first : first + period] for first in range(start, len(steps), period))
    return StepLoop(list(takewhile(lambda each: each == steps[start : start + period], iterations)))
