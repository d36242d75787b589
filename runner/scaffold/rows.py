"""Guess the sizes for a kernel that works on the rows of a matrix, such as a softmax or a layer norm."""

from __future__ import annotations

from collections.abc import Sequence

from specrun.kernels.module import Kernel
from specrun.plan.accessors import accessor_of
from specrun.ptx.analysis.parameter_usage import KernelUsage
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sizes import Sizes, block_for, launch_entries

_ROWS, _WARP = 8, 32
# Not a whole number of warps, but a multiple of the widest vector of floats.
_COLUMNS = 100
_MOST_COLUMNS = 1100


def row_sizes(
    kernel: Kernel, usage: KernelUsage, args: Sequence[ParameterRole], draft: Draft
) -> Sizes | None:
    """Return sizes with two axes, and add them as params, if the kernel works on rows."""
    lengths = [arg for arg in args if arg.role == "length"]
    width = next((arg for arg in lengths if arg.use.multiplied_by and arg.use.compared), None)
    accessors = {arg.name: found.axes for arg in args if (found := accessor_of(arg.parameter.type))}
    if usage.axes != "x" or not (width or accessors):
        return None
    height = next((arg for arg in lengths if arg is not width and arg.use.bounds_axes), None)
    rows = draft.new_name(height.name if height else "rows")
    columns = draft.new_name(width.name if width else "columns")
    draft.add("params", DraftEntry(rows, _ROWS, guess=f"the data is a matrix with `{rows}` rows."))
    draft.add("params", DraftEntry(columns, _COLUMNS, guess=f"`{columns}` is the length of a row."))
    values: dict[str, str | int] = {
        arg.name: columns if arg is width else rows if arg is height else 1 for arg in lengths
    }
    others = (arg.name for arg in lengths if arg not in (width, height))
    guesses = {name: f"`{name}` is 1. Write its real value." for name in others}
    shapes = {
        arg.name: _shape(arg, args.index(width), rows, columns) for arg in args if width and arg.is_buffer
    }
    shapes |= {name: [*[1] * (axes - 2), rows, columns][-axes:] for name, axes in accessors.items()}
    launch = _launch(kernel, usage, width, rows, is_bounded=height is not None)
    if width and not guesses:
        # A kernel with one thread for each column takes no row that is longer than its block.
        draft.variable_sizes[columns] = 1, _COLUMNS if width.use.bounds_axes else _MOST_COLUMNS
    if width and not guesses and (height or launch[0].key == "grid") and usage.uses_blocks:
        draft.variable_sizes[rows] = 1, 2 * _ROWS
    return Sizes(values, [rows, columns], rows, launch, guesses, shapes)


def _shape(arg: ParameterRole, width: int, rows: str, columns: str) -> object:
    if "%ctaid.x" in arg.use.indexed_by:
        return [rows, columns] if width in arg.use.indexed_by else rows
    return columns if arg.role != "output" or "%tid.x" in arg.use.indexed_by else 1


def _launch(
    kernel: Kernel, usage: KernelUsage, width: ParameterRole | None, rows: str, is_bounded: bool
) -> tuple[DraftEntry, ...]:
    block, guess = block_for(kernel, usage, 1), "each block works on one row."
    threads_choose_rows = width is not None and "%tid.x" in width.use.multiplied_by
    if threads_choose_rows and width and not width.use.bounds_axes:
        exact = block if is_bounded or kernel.required_block else [_ROWS]
        return launch_entries(kernel, usage, rows, exact, "each thread works on one row.")
    if not kernel.required_block and (threads_choose_rows or (usage.shuffles and not usage.has_barriers)):
        block, guess = [_WARP], "each block is one warp, which works on one row."
    shared = (entry for entry in launch_entries(kernel, usage, rows, block, "") if entry.key == "shared")
    return DraftEntry("grid", rows, guess=guess), DraftEntry("block", block[0]), *shared
