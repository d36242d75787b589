"""Compile the whole runtime to machine code, cache it on disk, and load it into this process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from specrun.devices.cpu.codegen import jit
from specrun.devices.cpu.codegen.native import FUNCTIONS, symbol_of
from specrun.devices.cpu.runtime.check import fast_paths, tensor_maps, widened
from specrun.devices.cpu.runtime.sched import block_setup, cluster_barrier, mbarriers, warpgroups
from specrun.kernels import cache as disk

# Importing these modules registers every function of the runtime in `FUNCTIONS`.
_MODULES = (block_setup, cluster_barrier, fast_paths, mbarriers, tensor_maps, warpgroups, widened)


def _compile_runtime() -> bytes:
    from specrun.devices.cpu.codegen import python_subset
    from specrun.devices.cpu.codegen.ir import IrModule

    unit = IrModule()
    for function in FUNCTIONS:
        python_subset.define(unit, function, "external")
    return jit.object_code(str(unit), optimize=True)


@cache
def load() -> jit.LoadedObject:
    """Load the runtime, compiling it if it is not cached, and export its symbols for kernels to call."""
    key = disk.digest(jit.version(), "runtime")
    if not (parts := disk.load(jit.SECTION, key)):
        parts = [_compile_runtime()]
        disk.store(jit.SECTION, key, parts)
    loaded = jit.LoadedObject(parts[0])
    for symbol in map(symbol_of, FUNCTIONS):
        llvm.add_symbol(symbol, loaded.address(symbol))
    return loaded


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., int]:
    """Return the machine code of a runtime function, for Python to call with integers and addresses."""
    parameters = [ctypes.c_int64] * function.__code__.co_argcount
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(load().address(symbol_of(function)))
