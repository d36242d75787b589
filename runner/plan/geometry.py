"""Evaluates a launch's grid, block, cluster and shared memory, and checks them against CUDA's limits."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from specrun.formula.evaluation.evaluate import evaluate, evaluate_integer
from specrun.formula.parsing.formula import Formula, constant
from specrun.formula.scope import Scope
from specrun.kernels.module import Kernel
from specrun.plan.model import Dim3
from specrun.plan.occupancy import blocks_by_registers, resident_blocks
from specrun.results import Problems, counted, mistake
from specrun.spec.models.launches import LaunchSpec
from specrun.target import (
    DEFAULT_STACK,
    MAX_BLOCK,
    MAX_GRID,
    MAX_STACK,
    MAX_THREADS_PER_BLOCK,
    Target,
    format_size,
)

_DEFAULT_BLOCKS: dict[int, Dim3] = {1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}
_MAX_CLUSTER = 16


@dataclass(frozen=True)
class LaunchGeometry:
    """A launch's execution configuration. `shared` is its dynamic shared memory in bytes."""

    grid: Dim3
    block: Dim3
    shared: int
    cluster: Dim3 | None
    stack: int
    cooperative: bool


def geometry_of(launch: LaunchSpec, kernel: Kernel, scope: Scope, target: Target) -> LaunchGeometry:
    if launch.threads is None:
        if not launch.block:
            mend = "Add the threads in each block, as in `block: 256`, or give `threads` in place of `grid`."
            raise mistake("`grid` counts blocks, so it needs `block` too", launch.places["grid"][0], mend)
        grid, block = grid_of(launch, scope), _padded(_lengths(launch, "block", scope, 1))
    else:
        threads = _lengths(launch, "threads", scope, 0)
        block = (
            _padded(_lengths(launch, "block", scope, 1))
            if launch.block
            else _default_block(len(threads), kernel)
        )
        grid = _padded([-(-count // each) for count, each in zip(_padded(threads), block, strict=True)])
    shared = evaluate_integer(launch.shared, scope, "`shared`") if launch.shared else 0
    cluster = _padded(_lengths(launch, "cluster", scope, 1)) if launch.cluster else None
    geometry = LaunchGeometry(grid, block, shared, cluster, _stack(launch, scope), launch.cooperative)
    problems = Problems()
    for check in (_check_block, _check_grid, _check_shared, _check_cluster):
        with problems.gather():
            check(geometry, launch, kernel, target)
    problems.stop_if_any()
    if launch.cooperative:
        _check_cooperative(geometry, launch, kernel, target)
    return geometry


def grid_of(launch: LaunchSpec, scope: Scope) -> Dim3:
    return _padded(_lengths(launch, "grid", scope, 0))


def _stack(launch: LaunchSpec, scope: Scope) -> int:
    stack = evaluate_integer(launch.stack, scope, "`stack`") if launch.stack else DEFAULT_STACK
    if not DEFAULT_STACK <= stack <= MAX_STACK:
        fix = f"Give {format_size(DEFAULT_STACK)} to {format_size(MAX_STACK)}, as in `stack: 16KiB`."
        raise mistake(f"`stack` cannot be {counted(stack, 'byte')}", launch.where("stack"), fix)
    return stack


def _default_block(axes: int, kernel: Kernel) -> Dim3:
    """The block for `threads` with this many axes, made to fit what the kernel was built for."""
    if kernel.required_block:
        return kernel.required_block
    block, most = list(_DEFAULT_BLOCKS[axes]), kernel.max_threads or MAX_THREADS_PER_BLOCK
    if axes == 1:
        return min(block[0], most), 1, 1
    while prod(block) > most:
        block[max((2, 1, 0), key=block.__getitem__)] //= 2
    return _padded(block)


def _lengths(launch: LaunchSpec, key: str, scope: Scope, least: int) -> list[int]:
    formulas: tuple[Formula, ...] = getattr(launch, key)
    if len(formulas) == 1:
        formulas = _items_of(formulas[0], key, scope)
    lengths = [evaluate_integer(formula, scope, f"`{key}`") for formula in formulas]
    if min(lengths) < least:
        raise mistake(f"`{key}` cannot be {_shown(lengths)}", launch.where(key), f"Give {least} or more.")
    return lengths


def _items_of(formula: Formula, key: str, scope: Scope) -> tuple[Formula, ...]:
    """Expand a formula that evaluates to a list, such as a list param, into one formula for each item."""
    value = evaluate(formula, scope)
    items = value.tolist() if isinstance(value, np.ndarray) and value.ndim == 1 else value
    if not isinstance(items, list):
        return (formula,)
    if not 1 <= len(items) <= 3 or not all(isinstance(item, int | float) for item in items):
        raise mistake(
            f"`{key}` takes 1 to 3 numbers", formula.position, "Write a number, [x, y] or [x, y, z]."
        )
    return tuple(constant(item, formula.position) for item in items)


def _padded(lengths: list[int]) -> Dim3:
    x, y, z, *_ = *lengths, 1, 1
    return x, y, z


def _shown(lengths: list[int] | Dim3) -> str:
    kept = list(lengths)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return str(kept[0] if len(kept) == 1 else kept)


def _check_block(geometry: LaunchGeometry, launch: LaunchSpec, kernel: Kernel, target: Target) -> None:
    block, position = geometry.block, launch.where("block")
    threads = prod(block)
    if threads > MAX_THREADS_PER_BLOCK:
        title = f"a block has at most {MAX_THREADS_PER_BLOCK:,} threads, and this one has {threads:,}"
        raise mistake(title, position, "Make `block` smaller. `threads` gives the number in all blocks.")
    if block[2] > MAX_BLOCK[2]:
        title = f"a block has at most {MAX_BLOCK[2]} threads along z, and this one has {block[2]}"
        raise mistake(title, position, "Put the long axis first: `block` is [x, y, z].")
    if kernel.required_block and block != kernel.required_block:
        title = f"`{kernel.name}` was built for one size of block, and it is not {_shown(block)}"
        raise mistake(title, position, f"Write `block: {_shown(kernel.required_block)}`.")
    if kernel.max_threads and threads > kernel.max_threads:
        title = (
            f"`{kernel.name}` was built for blocks of at most {kernel.max_threads:,} threads, not {threads:,}"
        )
        raise mistake(title, position, f"Write `block: {kernel.max_threads}`, or less.")
    if not blocks_by_registers(threads, kernel):
        title = (
            f"`{kernel.name}` uses {kernel.registers} registers a thread, too many for {threads:,} threads"
        )
        raise mistake(title, position, "Make `block` smaller, or give the kernel `__launch_bounds__`.")


def _check_grid(geometry: LaunchGeometry, launch: LaunchSpec, kernel: Kernel, target: Target) -> None:
    for axis, blocks, most in zip("xyz", geometry.grid, MAX_GRID, strict=True):
        if blocks > most:
            title = f"a grid has at most {most:,} blocks along {axis}, and this one has {blocks:,}"
            mend = (
                "Launch fewer threads." if axis == "x" else "Put the long axis first: the order is [x, y, z]."
            )
            raise mistake(title, launch.where("threads" if launch.threads else "grid"), mend)


def _check_shared(geometry: LaunchGeometry, launch: LaunchSpec, kernel: Kernel, target: Target) -> None:
    most = target.max_shared - kernel.static_shared
    if not 0 <= geometry.shared <= most:
        detail = f"A block can have {target.max_shared:,} bytes ({format_size(target.max_shared)})"
        detail += (
            f", and `{kernel.name}` declares {kernel.static_shared:,} itself."
            if kernel.static_shared
            else "."
        )
        title = f"`shared` cannot be {geometry.shared:,} bytes"
        raise mistake(title, launch.where("shared"), f"Give 0 to {most:,}.", detail=detail)


def _check_cluster(geometry: LaunchGeometry, launch: LaunchSpec, kernel: Kernel, target: Target) -> None:
    cluster, position = geometry.cluster or kernel.required_cluster, launch.where("cluster")
    if cluster is None:
        return
    if kernel.required_cluster not in (None, cluster):
        title = f"`{kernel.name}` was built for another size of cluster than {_shown(cluster)}"
        raise mistake(title, position, "Remove `cluster`: the kernel brings its own.")
    if prod(cluster) > _MAX_CLUSTER:
        title = f"a cluster has at most {_MAX_CLUSTER} blocks, and this one has {prod(cluster):,}"
        raise mistake(
            title, position, "Make `cluster` smaller. Up to 8 blocks work on every GPU with clusters."
        )
    if any(blocks % each for blocks, each in zip(geometry.grid, cluster, strict=True)):
        title = f"a grid of {_shown(geometry.grid)} blocks does not divide into clusters of {_shown(cluster)}"
        raise mistake(title, position, "Make the grid a multiple of the cluster along each axis.")
    if target.compute < (9, 0):
        title = f"clusters need compute capability 9.0, which the {target.name} lacks"
        raise mistake(title, position, "Skip it here with `requires: {compute: 9.0}`.", kind="unsupported")


def _check_cooperative(geometry: LaunchGeometry, launch: LaunchSpec, kernel: Kernel, target: Target) -> None:
    each = resident_blocks(prod(geometry.block), geometry.shared, kernel, target)
    most, blocks = max(each, 1) * target.multiprocessors, prod(geometry.grid)
    if blocks > most:
        raise mistake(
            f"all {counted(blocks, 'block')} of a cooperative grid must run at once, but only {most:,} fit",
            launch.where("threads" if launch.threads else "grid"),
            "Make the grid smaller, and let each block loop over its share.",
        )
