"""Find the mistakes in a launch, such as too few threads, that explain why values were not written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from specrun.checks.outputs.chunked_arrays import IndexSet
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.buffers import Buffer, Pointer
from specrun.kernels.module import Parameter, PointerType
from specrun.plan.model import Launch
from specrun.results import counted


@dataclass(frozen=True)
class Cause:
    """A likely reason why values were not written, and how to fix it."""

    detail: str
    fix: str


def last_launch_given(name: str, launches: Sequence[Launch]) -> Launch | None:
    """The last launch that has the named buffer among its arguments."""
    return next((launch for launch in reversed(launches) if _parameters_given(name, launch)), None)


def _parameters_given(name: str, launch: Launch) -> list[Parameter]:
    offsets = [
        link.offset
        for link in launch.relocations
        if name == (link.target.buffer if isinstance(link.target, Pointer) else link.target.source)
    ]
    parameters = launch.kernel.parameters
    return [each for each in parameters if any(0 <= offset - each.offset < each.size for offset in offsets)]


def cause_of(part: FieldView, marked: IndexSet, launches: Sequence[Launch]) -> Cause | None:
    """Why no kernel wrote the marked values, if the launches' sizes or arguments explain it."""
    if marked.count == part.values.size:
        return _not_writable(part, launches)
    launch, shape = last_launch_given(part.item.name, launches), part.item.shape
    if not launch or part.values.shape[: len(shape)] != shape:
        return None
    x, y, z = (blocks * threads for blocks, threads in zip(launch.grid, launch.block, strict=True))
    elements = prod(shape)
    reached = elements - marked.count * elements // part.values.size
    if y * z == 1 and x == reached and marked.first + marked.count == part.values.size:
        detail = f"The launch has {counted(x, 'thread')}, and `{part.item.name}` has {elements:,} elements."
        return Cause(detail, f"For one thread per element, try `threads: {elements}`.")
    if len(shape) == 2 and y > 1:
        rows, columns = shape
        if x >= rows and y >= columns and reached == min(x, columns) * min(y, rows):
            covered = f"The launch covers {x:,} columns and {y:,} rows"
            detail = f"{covered}, but `{part.item.name}` has {columns:,} and {rows:,}."
            return Cause(detail, f"`threads` is [x, y], columns first: try `threads: [{columns}, {rows}]`.")
    return None


def _not_writable(part: FieldView, launches: Sequence[Launch]) -> Cause | None:
    name = part.item.name
    if not launches or (isinstance(part.item, Buffer) and part.item.symbol):
        return None
    given = [parameter.type for launch in launches for parameter in _parameters_given(name, launch)]
    if not given:
        return Cause(f"No launch has `{name}` among its arguments.", f"Is `{name}` missing from `args`?")
    if all(isinstance(dtype, PointerType) and dtype.const for dtype in given):
        detail = f"`{name}` is passed only as a `const` pointer, which a kernel does not write through."
        return Cause(detail, "Check the order of `args`.")
    return None
