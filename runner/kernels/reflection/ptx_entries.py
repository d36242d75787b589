"""Describe kernels from their `.entry` declarations in PTX."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from specrun.dtypes import SCALARS, round_up
from specrun.kernels.module import Kernel, Parameter
from specrun.kernels.names import demangle
from specrun.ptx.parser import parse_kernel_headers
from specrun.ptx.syntax import Function

_SIZED_TYPE = re.compile(r"([bsuf])(\d+)")
# A `.b` type is plain bits, and so has no counterpart among specrun's types.
_TYPE_PREFIXES = {"s": "i", "u": "u", "f": "f"}


def entries(ptx: str) -> Iterator[tuple[Kernel, int]]:
    """Yield each kernel that the PTX defines, with the line of its `.entry`."""
    for entry in parse_kernel_headers(ptx):
        yield Kernel(demangle(entry.name), entry.name, tuple(_parameters(entry))), entry.line


def with_ptx_types(kernels: Iterable[Kernel], ptx: str) -> list[Kernel]:
    """Add the parameter names and types in the PTX to kernels from a cubin, which has only sizes."""
    declared = {kernel.symbol: kernel.parameters for kernel, _ in entries(ptx)}
    typed = []
    for kernel in kernels:
        pairs = zip(declared.get(kernel.symbol, kernel.parameters), kernel.parameters, strict=False)
        parameters = tuple(replace(named, offset=placed.offset) for named, placed in pairs)
        typed.append(replace(kernel, parameters=parameters))
    return typed


def _parameters(entry: Function) -> Iterator[Parameter]:
    end = 0
    for declared in entry.parameters:
        if match := _SIZED_TYPE.fullmatch(declared.type):
            dtype = None if declared.shape else SCALARS.get(f"{_TYPE_PREFIXES.get(match[1])}{match[2]}")
            spelling = f".{declared.type}" + "".join(f"[{length}]" for length in declared.shape)
            name = None if declared.name.startswith(f"{entry.name}_param_") else declared.name
            offset = round_up(end, declared.align)
            yield Parameter(name, spelling, offset, declared.size, dtype, from_ptx=True)
            end = offset + declared.size
