"""Prefer the grid, block and shared size of a file's own launch to guessed ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from specrun.formula.parsing.formula import parse
from specrun.kernels.cpp.tokens import on_one_line
from specrun.kernels.module import Kernel
from specrun.ptx.analysis.parameter_usage import KernelUsage
from specrun.results import Position
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sizes import Sizes
from specrun.scaffold.source_launch import SourceLaunch, value_of
from specrun.target import MAX_THREADS_PER_BLOCK

_KEYS = ("grid", "block", "shared")


def with_source_block(kernel: Kernel, usage: KernelUsage, launch: SourceLaunch) -> Kernel:
    """Make a constant block the kernel's required one, so that the other sizes are guessed to fit it."""
    sides = [value_of(formula, {}) or 0 for formula in launch.formulas(1, {}) or ["0"]]
    # A launch of a single thread is a placeholder, if the kernel tells its threads apart.
    if kernel.required_block or not usage.uses_threads < prod(sides) <= MAX_THREADS_PER_BLOCK:
        return kernel
    x, y, z = [*sides, 1, 1][:3]
    return replace(kernel, required_block=(x, y, z))


def with_source_geometry(
    sizes: Sizes, args: Sequence[ParameterRole], launch: SourceLaunch, draft: Draft
) -> Sizes:
    """Replace the guessed entries with those that the launch computes from the kernel's length arguments."""
    passed = zip(args, map(on_one_line, launch.arguments), strict=False)
    names = {
        text: name
        for arg, text in passed
        if isinstance(name := sizes.lengths.get(arg.name), str) and not text.isdigit()
    }
    values = {entry.key: entry.value for entry in draft.sections["params"]}
    known = {
        key: formulas
        for index, key in enumerate(_KEYS)
        if (formulas := launch.formulas(index, names)) and all(value_of(each, values) for each in formulas)
    }
    varying = {key for key in known if any(parse(each, Position("")).names for each in known[key])}
    # A constant grid suits only the program's own data, and a grid is useless without its block.
    is_whole = "block" in known and bool(varying & {"grid", "block"}) and "grid" in known
    taken = {key: known[key] for key in known if is_whole or (key == "shared" and "block" in known)}
    about = f"As in the launch on line {launch.line} of the source."
    entries = {entry.key: entry for entry in sizes.launch if not (is_whole and entry.key == "threads")}
    for key, formulas in taken.items():
        written = [each if key in varying else value_of(each, {}) for each in formulas]
        entries[key] = DraftEntry(key, written if len(written) > 1 else written[0], about)
    ordered = sorted(entries.values(), key=lambda entry: ("threads", *_KEYS).index(entry.key))
    blocks = " * ".join(f"({each})" for each in known["grid"]) if is_whole else sizes.blocks
    return replace(sizes, launch=tuple(ordered), blocks=blocks)
