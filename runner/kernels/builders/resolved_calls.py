"""Read the outcome of each call from a compile: the kernel that it selects, and its arguments' values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from specrun.kernels.builders.build import ResolvedCall
from specrun.kernels.cpp.call_code import WrittenCall
from specrun.kernels.module import Kernel
from specrun.results import mistake


def resolve_calls(
    calls: Sequence[WrittenCall], kernels: Sequence[Kernel], symbols: Mapping[str, str], optimized_ptx: str
) -> dict[str, ResolvedCall]:
    """Return the calls that select a kernel, by their keys."""
    if not calls:
        return {}
    from specrun.kernels.reflection.stored_values import NotConstant, stored_value
    from specrun.ptx.parser import parse

    by_symbol, functions = {kernel.symbol: kernel for kernel in kernels}, parse(optimized_ptx).functions
    resolved = {}
    for written in calls:
        if not (kernel := by_symbol.get(symbols.get(written.expression, ""))):
            continue
        values = {}
        for value in (value for value in written.values if value.index < len(kernel.parameters)):
            buffers, size = (
                [name for name, _ in value.expression.buffers],
                kernel.parameters[value.index].size,
            )
            try:
                values[value.index] = stored_value(functions[value.symbol], size, buffers)
            except NotConstant:
                raise mistake(
                    "the compiler cannot compute this argument before the launch",
                    value.expression.position,
                    "Compute the number in a formula, and put it in with `{{ }}`.",
                    detail="It may use constants and the addresses of buffers, but cannot read memory.",
                ) from None
        resolved[written.call.key] = ResolvedCall(kernel.symbol, values)
    return resolved
