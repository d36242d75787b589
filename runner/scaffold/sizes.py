"""Guess how much data a kernel gets and how many threads, so that the two fit each other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

from specrun.kernels.module import Kernel
from specrun.ptx.analysis.parameter_usage import KernelUsage
from specrun.results import mistake
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.roles import ParameterRole
from specrun.target import MAX_THREADS_PER_BLOCK

# Not a whole number of blocks, so that a kernel which forgets to check its index is caught.
_RAGGED_LENGTH = 1000
LONGEST_TO_TRY = 5000
_BLOCK = 256
_SIDE = {1: 32, 2: 32, 3: 8}
_BLOCKS = {1: [_BLOCK], 2: [16, 16], 3: [8, 8, 4]}


@dataclass(frozen=True)
class Sizes:
    """The guessed sizes of a test.

    `lengths` has the argument for each length parameter, and `guesses` says what it means. `shape` is that of
    the buffers, `blocks` is a formula for the number of blocks, and `launch` has the launch's keys
    for its grid and block. `shapes` overrides `shape` for single buffers.
    """

    lengths: dict[str, str | int]
    shape: object
    blocks: str
    launch: tuple[DraftEntry, ...]
    guesses: dict[str, str] = field(default_factory=dict)
    shapes: Mapping[str, object] = field(default_factory=dict)


def guess_sizes(kernel: Kernel, usage: KernelUsage, lengths: list[ParameterRole], draft: Draft) -> Sizes:
    """Choose sizes for a draft without a sheet, and add them as params."""
    axes = len(usage.axes)
    if axes == 1 and len(lengths) <= 1:
        name = draft.new_name(lengths[0].name if lengths else "n")
        block = block_for(kernel, usage, 1)
        count = _length(usage, bool(lengths), prod(block))
        draft.add(
            "params", DraftEntry(name, count, guess=f"`{name}` is the number of elements in each buffer.")
        )
        if lengths:
            draft.variable_sizes[name] = 1, LONGEST_TO_TRY if count == _RAGGED_LENGTH else count
        return _linear_sizes(kernel, usage, name, {arg.name: name for arg in lengths}, block)
    names = {arg.name: draft.new_name(arg.name) for arg in lengths}
    block = block_for(kernel, usage, axes)
    side = min(block) if usage.uses_threads and not usage.uses_blocks else _SIDE[axes]
    sides = list(names.values()) or [draft.new_name("side")]
    for name in sides:
        draft.add("params", DraftEntry(name, side, guess=f"`{name}` is the length of one side of the data."))
    along = [
        next((names[arg.name] for arg in lengths if arg.use.bounds_axes == {axis}), sides[0])
        for axis in usage.axes
    ]
    if len(set(along)) == len(lengths) == axes > 1:
        draft.variable_sizes |= dict.fromkeys(along, (1, 3 * side if usage.uses_blocks else side))
    shape = sides[:3] if axes == 1 else along[::-1]
    threads: str | list[str] = " * ".join(shape) if axes == 1 else along
    launch = launch_entries(kernel, usage, threads, block, "there is one thread for each element, x first.")
    return Sizes(dict(names), shape, f"cdiv({' * '.join(shape)}, {prod(block)})", launch)


def _length(usage: KernelUsage, has_length: bool, block: int) -> int:
    if not usage.uses_blocks and (usage.uses_threads or not has_length):
        return block
    return _RAGGED_LENGTH if has_length else 4 * block


def linear_sizes(kernel: Kernel, usage: KernelUsage, count: str, present: int, has_length: bool) -> Sizes:
    """One thread for each element of a file. `count` is a formula for their number, which is now `present`.

    The block follows the formula too, so that the draft stays right when the file grows.
    """
    block = block_for(kernel, usage, 1)
    if not usage.uses_blocks and present > MAX_THREADS_PER_BLOCK and not has_length:
        title = f"`{kernel.name}` runs in a single block, so it cannot take {present:,} values"
        raise mistake(title, kernel.position, f"Use at most {MAX_THREADS_PER_BLOCK}.")
    sizes = _linear_sizes(kernel, usage, count, {}, block)
    if kernel.required_block or not usage.uses_threads or (usage.uses_blocks and has_length):
        return sizes
    if usage.uses_blocks:
        # Nothing tells the kernel where the data ends, so there must be exactly one thread for each element.
        threads = f"{count} if {count} <= {block[0]} else 1"
    else:
        threads = f"minimum({count}, {kernel.max_threads or MAX_THREADS_PER_BLOCK})" if has_length else count
    first, *others = (entry for entry in sizes.launch if entry.key != "block")
    return replace(
        sizes, launch=(first, DraftEntry("block", threads), *others), blocks=f"cdiv({count}, {threads})"
    )


def _linear_sizes(
    kernel: Kernel, usage: KernelUsage, count: str, lengths: dict[str, str | int], block: list[int]
) -> Sizes:
    launch = launch_entries(kernel, usage, count, block, "there is one thread for each element.")
    return Sizes(lengths, count, f"cdiv({count}, {prod(block)})", launch)


def block_for(kernel: Kernel, usage: KernelUsage, axes: int) -> list[int]:
    if kernel.required_block:
        return list(kernel.required_block[:axes])
    block = list(_BLOCKS[axes]) if usage.uses_threads else [1] * axes
    while prod(block) > (kernel.max_threads or _BLOCK):
        block[block.index(max(block))] //= 2
    return block


def launch_entries(
    kernel: Kernel, usage: KernelUsage, threads: str | list[str], block: list[int], guess: str
) -> tuple[DraftEntry, ...]:
    entries = [DraftEntry("threads", threads, guess=guess)]
    if not usage.uses_blocks:
        entries = [
            DraftEntry("grid", 1, guess="one block does it all, since the kernel never looks at `blockIdx`.")
        ]
    if block != _BLOCKS[len(block)] or not usage.uses_blocks:
        entries.append(DraftEntry("block", block if len(block) > 1 else block[0]))
    if usage.dynamic_shared:
        entries.append(
            DraftEntry(
                "shared", 16 * prod(block), guess="a block needs 16 bytes of shared memory for each thread."
            )
        )
    return tuple(entries)
