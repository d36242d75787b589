"""Compile the runtime to machine code, cache it on disk, and load it into this process.

The wide engine's part is compiled by itself, and only once a launch needs it.
"""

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


def _is_wide(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith(f"{__package__}.wide.")


def _is_exported(function: Callable[..., Any]) -> bool:
    """A private function that is inlined needs no code of its own, which would be slow to compile."""
    return FUNCTIONS[function] != "alwaysinline" or not function.__name__.startswith("_")


def _compile_runtime(functions: list[Callable[..., Any]]) -> bytes:
    from specrun.devices.cpu.codegen import python_subset
    from specrun.devices.cpu.codegen.builder import IrModule

    unit = IrModule()
    for function in functions:
        python_subset.define(unit, function, "external" if _is_exported(function) else "private")
    for function, attribute in FUNCTIONS.items():
        if attribute == "alwaysinline" and symbol_of(function) in unit.declarations:
            python_subset.define(unit, function, "internal")
    return jit.object_code(str(unit), optimize=True)


@cache
def load(is_wide: bool) -> jit.LoadedObject:
    """Load a part of the runtime, compiling it if it is not cached, and export its symbols for kernels."""
    if is_wide:
        from specrun.devices.cpu.runtime.wide import initialized, moves, turns  # noqa: F401

        load(False)
    functions = [function for function in FUNCTIONS if _is_wide(function) == is_wide]
    key = disk.digest(jit.version(), "wide runtime" if is_wide else "runtime")
    if not (parts := disk.load(jit.SECTION, key)):
        parts = [_compile_runtime(functions)]
        disk.store(jit.SECTION, key, parts)
    loaded = jit.LoadedObject(parts[0])
    for symbol in map(symbol_of, filter(_is_exported, functions)):
        llvm.add_symbol(symbol, loaded.address(symbol))
    return loaded


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., int]:
    """Return the machine code of a runtime function, for Python to call with integers and addresses."""
    parameters = [ctypes.c_int64] * function.__code__.co_argcount
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(
        load(_is_wide(function)).address(symbol_of(function))
    )
