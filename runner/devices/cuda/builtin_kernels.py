"""Compile and load specrun's own kernels, which generate and compare large buffers."""

from __future__ import annotations

import struct
from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.devices.cuda.probe import gpus
from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position


@cache
def load_kernels(file: Path, names: tuple[str, ...], ordinal: int) -> dict[str, Any]:
    """The named kernels of a CUDA file, as CuPy functions. The GPU `ordinal` must be the current one."""
    origin = Position(str(file), 1)
    source = ModuleSource("cuda", file.read_text("utf-8"), origin)
    compiled = compile_module(source, dict.fromkeys(names, origin), {}, gpus()[ordinal])
    module = cupy.cuda.function.Module()
    module.load(compiled.image)
    return {name: module.get_function(compiled.kernels[name].symbol) for name in names}


def struct_argument(layout: str, *fields: float) -> NDArray[Any]:
    """Pack a struct as a kernel argument: CuPy passes a NumPy array of one element by value."""
    content = struct.pack(layout, *fields)
    return np.frombuffer(content, f"V{len(content)}")
