"""Binds a kernel's parameters to a sheet, and derives its length arguments from the columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from specrun.kernels.module import Kernel
from specrun.ptx.analysis.parameter_usage import MEMORY, KernelUsage, Origin
from specrun.results import mistake
from specrun.scaffold.draft import DraftEntry
from specrun.scaffold.file_data import FileBinding, FileData
from specrun.scaffold.roles import ParameterRole, may_be_length
from specrun.scaffold.sheets.bindings import SheetBinder
from specrun.scaffold.sheets.columns import SourceColumn
from specrun.scaffold.sheets.pairing import ColumnPairing
from specrun.scaffold.sizes import Sizes, block_for, linear_sizes

_COUNTS_GROUPS = re.compile(r"group|bin|bucket|categor|class|segment|region|out|^[km]$", re.IGNORECASE)


@dataclass(frozen=True)
class _BoundBuffer:
    """A buffer parameter with a column. `indices` are the values that its addresses depend on."""

    arg: ParameterRole
    column: SourceColumn
    length: int
    formula: str
    indices: frozenset[Origin]

    @property
    def is_indexed_by_thread(self) -> bool:
        """Whether each thread has one element of it."""
        return bool(self.indices) and all(isinstance(each, str) and each != MEMORY for each in self.indices)


def bind_sheet(
    kernel: Kernel,
    usage: KernelUsage,
    args: list[ParameterRole],
    names: Mapping[str, str],
    pairing: ColumnPairing,
    binder: SheetBinder,
) -> FileData:
    """`names` has the name in the draft of each buffer parameter."""
    given = {
        arg.name: binding
        for arg in args
        if not arg.is_buffer and (binding := bind_setting(arg, pairing, binder))
    }
    buffers = [
        _BoundBuffer(
            arg, column, len(column.cells), f"len({names[arg.name]})", frozenset(arg.use.indexed_by - {at})
        )
        for at, arg in enumerate(args)
        if arg.is_buffer and (matches := pairing.given.get(arg.name) or pairing.answers.get(arg.name))
        if (column := matches[0].column)
    ]
    if not buffers:
        raise mistake(
            "no column of the sheet fits a buffer of the kernel", None, "Name the columns after them."
        )
    longest = max(buffers, key=lambda each: (each.length, each.arg.name in pairing.given))
    lengths = [arg for arg in args if arg.name not in given and (arg.role == "length" or may_be_length(arg))]
    short = {each.arg.name: each for each in buffers if _is_short(each, longest, len(lengths))}
    answers = {}
    for each in buffers:
        name, length = each.arg.name, each.length if each.arg.name in short else None
        if name in pairing.given:
            given[name] = binder.column(name, each.arg.type, pairing.given[name], length)
        if name in pairing.answers:
            answers[name] = binder.answers(name, each.arg.type, pairing.answers[name], length)
        if name not in short and each.length != longest.length:
            _refuse_lengths(each, longest)
    if longest.arg.name not in pairing.given:
        longest = replace(longest, formula=str(longest.length))
    if not short:
        lengths = [arg for arg in lengths if arg.role == "length"] or lengths[:1]
    columns = _ColumnLengths(longest, max(short.values(), key=lambda each: each.length, default=None))
    found = {arg.name: columns.argument(arg, args.index(arg), lengths) for arg in lengths}
    sizes = replace(
        _sizes(kernel, usage, columns, bool(lengths)),
        lengths={name: value for name, (value, _) in found.items()},
        guesses={name: f"`{name}` is {meaning}." for name, (_, meaning) in found.items()},
    )
    return FileData("the sheet", sizes, given, answers)


def bind_setting(arg: ParameterRole, pairing: ColumnPairing, binder: SheetBinder) -> FileBinding | None:
    if arg.name in pairing.cells:
        return binder.cell(arg.name, arg.type, *pairing.cells[arg.name])
    matches = pairing.given.get(arg.name)
    # A column such as `N` with a different number in each row is not the length.
    if not matches or (arg.role == "length" and len(set(matches[0].column.cells)) > 1):
        return None
    return replace(binder.column(arg.name, arg.type, matches, 1), shape=None)


def _is_short(buffer: _BoundBuffer, longest: _BoundBuffer, lengths: int) -> bool:
    """Whether a column is meant to be shorter than the others, and does not just lack its last cells.

    It cannot be, if the kernel indexes it in the same way as the longest one.
    """
    missing = longest.length - buffer.length
    is_indexed_alike = buffer.indices == longest.indices
    if not missing or not buffer.length or (is_indexed_alike and buffer.is_indexed_by_thread and lengths < 2):
        return False
    if lengths > 1 and not is_indexed_alike:
        return True
    return missing >= buffer.length and (missing > 1 or buffer.arg.role != "input")


def _refuse_lengths(buffer: _BoundBuffer, longest: _BoundBuffer) -> None:
    title = (
        f"the column {buffer.column.shown} has {buffer.length:,} values, "
        f"but {longest.column.shown} has {longest.length:,}"
    )
    raise mistake(
        title, None, "The kernel takes one value of each for every row, so give them the same rows."
    )


@dataclass(frozen=True)
class _ColumnLengths:
    """The lengths that a kernel may be told: that of the longest column, and that of a shorter one."""

    longest: _BoundBuffer
    short: _BoundBuffer | None

    @property
    def per_thread(self) -> _BoundBuffer:
        """The buffer that has one element for each thread."""
        is_short = self.short and self.short.is_indexed_by_thread and not self.longest.is_indexed_by_thread
        return self.short if self.short and is_short else self.longest

    def argument(self, arg: ParameterRole, index: int, lengths: list[ParameterRole]) -> tuple[str | int, str]:
        """The value of the length parameter at `index` in the kernel's signature, and its meaning."""
        longest, short = self.longest, self.short
        bound = next((each for each in lengths if "x" in each.use.bounds_axes), None)
        if short is None:
            return self._count(longest) if arg is (bound or lengths[0]) else (1, "1")
        is_stride = index in longest.indices | short.indices and not longest.length % short.length
        if arg is bound and (self.per_thread.is_indexed_by_thread and not self.has_block_for_each_group):
            return self._count(self.per_thread)
        if is_stride:
            return f"{longest.formula} // {short.formula}", "the number of rows in each group"
        if bound:
            return self._count(short if self.per_thread is longest or arg is bound else longest)
        return self._count(short if lengths[1:] and _COUNTS_GROUPS.search(arg.name) else longest)

    @property
    def has_block_for_each_group(self) -> bool:
        buffer = self.per_thread
        return buffer is self.short and all(str(each).startswith("%ctaid") for each in buffer.indices)

    def _count(self, buffer: _BoundBuffer) -> tuple[str, str]:
        if buffer is self.longest:
            return buffer.formula, "the number of rows in the sheet"
        return buffer.formula, f"the number of values in the column {buffer.column.shown}"


def _sizes(kernel: Kernel, usage: KernelUsage, columns: _ColumnLengths, has_length: bool) -> Sizes:
    threads = columns.per_thread
    sizes = linear_sizes(kernel, usage, threads.formula, threads.length, has_length)
    if columns.has_block_for_each_group:
        grid = DraftEntry("grid", threads.formula, guess="there is one block for each group of rows.")
        others = [entry for entry in sizes.launch if entry.key not in ("threads", "block")]
        sizes = replace(sizes, launch=(grid, DraftEntry("block", block_for(kernel, usage, 1)[0]), *others))
    return replace(sizes, shape=columns.longest.formula)
