"""Make large random and filled buffers on the GPU, with the bytes that the host would make."""

from __future__ import annotations

import struct
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.data.random_data import IndependentDraws, Normal, UniformFloats, drawn_type
from specrun.data.recipes import FillRecipe, Recipe
from specrun.devices.cuda.probe import gpus
from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position

_SOURCE = Path(__file__).with_suffix(".cu")
_KERNELS = ("uniform_floats", "uniform_integers", "normal")
_BLOCK = 256
_MOST_BLOCKS = 1 << 14
# For fewer elements the host is as quick, and spares loading the kernels.
_WORTH_FETCHING = 1 << 19
_PIECE_ELEMENTS = 1 << 22

_runtime = cupy.cuda.runtime


def generate(recipe: Recipe, out: Any) -> bool:
    """Fill a CuPy array of bytes with a recipe's contents, or give False if only the host can make them."""
    if isinstance(recipe, FillRecipe):
        repeat(recipe.element, out)
    elif isinstance(recipe, IndependentDraws) and _has_twin(recipe):
        _draw(recipe, out)
    else:
        return False
    return True


def on_host(device: Any, recipe: Recipe) -> NDArray[np.uint8] | None:
    """The bytes of large random data, made on the GPU a piece at a time and copied back. For any thread."""
    elements, size = prod(recipe.shape), recipe.type.size
    if not (elements >= _WORTH_FETCHING and isinstance(recipe, IndependentDraws) and _has_twin(recipe)):
        return None
    device.use()
    try:
        scratch = cupy.empty(min(_PIECE_ELEMENTS, elements) * size, np.uint8)
    except cupy.cuda.memory.OutOfMemoryError:
        return None
    content = np.empty(recipe.nbytes, np.uint8)
    for start in range(0, elements, _PIECE_ELEMENTS):
        piece = recipe.piece(start, min(start + _PIECE_ELEMENTS, elements))
        _draw(piece, scratch)
        address = content.ctypes.data + start * size
        _runtime.memcpy(address, scratch.data.ptr, piece.nbytes, _runtime.memcpyDeviceToHost)
    return content


def repeat(element: bytes, out: Any) -> None:
    """Upload one element, then double what is there until the array is full."""
    address, filled = out.data.ptr, min(len(element), out.size)
    _runtime.memcpy(
        address, np.frombuffer(element, np.uint8).ctypes.data, filled, _runtime.memcpyHostToDevice
    )
    while filled < out.size:
        more = min(filled, out.size - filled)
        _runtime.memcpy(address + filled, address, more, _runtime.memcpyDeviceToDevice)
        filled += more


def _has_twin(recipe: IndependentDraws) -> bool:
    return drawn_type(recipe.type).size <= 8


def _draw(recipe: IndependentDraws, out: Any) -> None:
    scalar = drawn_type(recipe.type)
    count = recipe.nbytes // scalar.size
    stream = _by_value("3Q", recipe.key, count, scalar.size)
    limits = (recipe.least, recipe.greatest, scalar.mantissa, scalar.min_exponent)
    settings: list[Any]
    if isinstance(recipe, UniformFloats):
        name, settings = "uniform_floats", [_by_value("4d2q", recipe.step, recipe.middle, *limits)]
    elif isinstance(recipe, Normal):
        name, settings = "normal", [_by_value("4d2q", recipe.std, recipe.mean, *limits)]
    else:
        choices = recipe.greatest - recipe.least + 1
        name, settings = "uniform_integers", [np.uint64(number % 2**64) for number in (recipe.least, choices)]
    blocks = min(count // _BLOCK + 1, _MOST_BLOCKS)
    _kernels(_runtime.getDevice())[name]((blocks,), (_BLOCK,), (out, stream, *settings))


def _by_value(layout: str, *fields: float) -> NDArray[Any]:
    """A struct as an argument: CuPy passes a NumPy array of one element by value."""
    content = struct.pack(layout, *fields)
    return np.frombuffer(content, f"V{len(content)}")


@cache
def _kernels(ordinal: int) -> dict[str, Any]:
    origin = Position(str(_SOURCE), 1)
    source = ModuleSource("cuda", _SOURCE.read_text("utf-8"), origin)
    compiled = compile_module(source, dict.fromkeys(_KERNELS, origin), {}, gpus()[ordinal])
    module = cupy.cuda.function.Module()
    module.load(compiled.image)
    return {name: module.get_function(compiled.kernels[name].symbol) for name in _KERNELS}
