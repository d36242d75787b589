"""Scopes: which other threads an atomic access or a fence synchronizes with."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined
from specrun.devices.cpu.codegen.primitives import lshr
from specrun.devices.cpu.runtime.state import FIELD, SCOPE_SHIFT, LaunchState, ThreadScope


def scope_flags(scope: ThreadScope) -> int:
    """Return the bits that give an access this scope."""
    return ThreadScope.SYSTEM - scope << SCOPE_SHIFT


@inlined
def scope_of(access: int) -> int:
    """Return an access's scope. There is one GPU, so the system is no wider than it."""
    return min(ThreadScope.SYSTEM - (lshr(access, SCOPE_SHIFT) & FIELD), ThreadScope.GPU)


@inlined
def cluster_of(launch: LaunchState, block: int) -> int:
    """Return a number that the blocks of one cluster share. Each block is a cluster of its own."""
    return block


@inlined
def group_of(launch: LaunchState, block: int, scope: int) -> int:
    """Return a number that two blocks share if `scope`, from `ThreadScope.BLOCK` up, includes them both."""
    if scope >= ThreadScope.GPU:
        return 0
    return block if scope == ThreadScope.BLOCK else cluster_of(launch, block)
