"""Generate large random and filled buffers on the GPU, with the same bytes as the host would generate."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from specrun.data.random_data import IndependentDraws, Normal, UniformFloats, drawn_type
from specrun.data.recipes import FillRecipe, Recipe
from specrun.devices.cuda.builtin_kernels import load_kernels, struct_argument
from specrun.dtypes import QUANTIZED

_SOURCE = Path(__file__).with_suffix(".cu")
_KERNELS = ("uniform_floats", "uniform_integers", "normal")
_BLOCK = 256
_MAX_BLOCKS = 1 << 14
# For fewer elements the host is as fast, and does not have to load the kernels.
_MIN_GPU_ELEMENTS = 1 << 19
_PIECE_ELEMENTS = 1 << 22

_runtime = cupy.cuda.runtime


def generate(recipe: Recipe, out: Any) -> bool:
    """Fill a CuPy array of bytes from a recipe. Returns False if only the host can generate the data."""
    if isinstance(recipe, FillRecipe):
        repeat(recipe.element, out)
    elif isinstance(recipe, IndependentDraws) and _has_gpu_generator(recipe):
        _draw(recipe, out)
    else:
        return False
    return True


def on_host(device: Any, recipe: Recipe) -> NDArray[np.uint8] | None:
    """Generate large random data on the GPU and copy it back, or return None. Any thread may call this."""
    elements, size = prod(recipe.shape), recipe.type.size
    if not (
        elements >= _MIN_GPU_ELEMENTS and isinstance(recipe, IndependentDraws) and _has_gpu_generator(recipe)
    ):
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
    """Fill an array with one element: upload it once, then keep doubling the filled part."""
    address, filled = out.data.ptr, min(len(element), out.size)
    _runtime.memcpy(
        address, np.frombuffer(element, np.uint8).ctypes.data, filled, _runtime.memcpyHostToDevice
    )
    while filled < out.size:
        more = min(filled, out.size - filled)
        _runtime.memcpy(address + filled, address, more, _runtime.memcpyDeviceToDevice)
        filled += more


def _has_gpu_generator(recipe: IndependentDraws) -> bool:
    scalar = drawn_type(recipe.type)
    return scalar.size <= 8 and scalar.name not in QUANTIZED


def _draw(recipe: IndependentDraws, out: Any) -> None:
    scalar = drawn_type(recipe.type)
    count = recipe.nbytes // scalar.size
    stream = struct_argument("3Q", recipe.key, count, scalar.size)
    limits = (recipe.least, recipe.greatest, scalar.mantissa, scalar.min_exponent)
    settings: list[Any]
    if isinstance(recipe, UniformFloats):
        name, settings = "uniform_floats", [struct_argument("4d2q", recipe.step, recipe.middle, *limits)]
    elif isinstance(recipe, Normal):
        name, settings = "normal", [struct_argument("4d2q", recipe.std, recipe.mean, *limits)]
    else:
        choices = recipe.greatest - recipe.least + 1
        name, settings = "uniform_integers", [np.uint64(number % 2**64) for number in (recipe.least, choices)]
    blocks = min(count // _BLOCK + 1, _MAX_BLOCKS)
    load_kernels(_SOURCE, _KERNELS, _runtime.getDevice())[name](
        (blocks,), (_BLOCK,), (out, stream, *settings)
    )
