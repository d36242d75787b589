"""Scopes: which other threads an atomic access or a fence synchronizes with."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lshr, udiv, urem
from specrun.devices.cpu.runtime.state import FIELD, SCOPE_SHIFT, LaunchState, ThreadScope


def scope_flags(scope: ThreadScope) -> int:
    """Return the bits that give an access this scope."""
    return ThreadScope.SYSTEM - scope << SCOPE_SHIFT


@inlined
def scope_of(access: int) -> int:
    """Return an access's scope. There is one GPU, so the system is no wider than it."""
    return min(ThreadScope.SYSTEM - (lshr(access, SCOPE_SHIFT) & FIELD), ThreadScope.GPU)


@native
def cluster_of(launch: LaunchState, block: int) -> int:
    """Return a number that the blocks of one cluster share."""
    row = udiv(block, launch.grid_x)
    x, y, z = urem(block, launch.grid_x), urem(row, launch.grid_y), udiv(row, launch.grid_y)
    row = udiv(z, launch.cluster_z) * launch.grid_y + udiv(y, launch.cluster_y)
    return row * launch.grid_x + udiv(x, launch.cluster_x)


@inlined
def group_of(launch: LaunchState, block: int, scope: int) -> int:
    """Return a number that two blocks share if `scope`, from `ThreadScope.BLOCK` up, includes them both."""
    if scope >= ThreadScope.GPU:
        return 0
    return block if scope == ThreadScope.BLOCK or launch.cluster_size == 1 else cluster_of(launch, block)
