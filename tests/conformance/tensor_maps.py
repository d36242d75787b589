"""Tensor maps near each of the driver's limits, and a recording of which ones it accepts."""

import json
from math import prod

from specrun.data.buffers import TENSOR_MAP_TYPES, TensorMap
from specrun.dtypes import SCALARS
from tests.conformance.suite import RECORDINGS

RECORDING = RECORDINGS / "tensor_maps.json"


def contiguous(type, shape, box, offset=0, element_strides=None, swizzle=0, fills_nan=False):
    strides = tuple(SCALARS[type].size * prod(shape[axis + 1 :]) for axis in range(len(shape) - 1))
    steps = element_strides or (1,) * len(shape)
    return TensorMap("a", offset, type, shape, strides, box, steps, swizzle, fills_nan)


MAPS = [
    *(
        contiguous(type, (4, 16), (4, 16), fills_nan=nan)
        for type in TENSOR_MAP_TYPES
        for nan in (False, True)
    ),
    *(contiguous("f32", (2,) * axes + (4,), (1,) * axes + (4,)) for axes in range(5)),
    *(contiguous("f16", (rows, length), (1, 8)) for rows in (0, 1, 3) for length in (0, 4, 8, 100)),
    *(contiguous("u8", (length,), (16,)) for length in (1, 100)),
    *(contiguous("u8", (64,), (16,), offset) for offset in (1, 8, 16)),
    *(
        contiguous("u8", (8, 16), (rows, width))
        for rows in (0, 1, 256, 257)
        for width in (0, 8, 16, 256, 272)
    ),
    *(
        contiguous("f16", (8, 16), (8, width), swizzle=swizzle)
        for swizzle in (32, 64, 128)
        for width in (8, 16, 24, 32, 64, 72)
    ),
    *(
        contiguous("f16", (8, 16), (8, width), element_strides=steps, swizzle=32)
        for steps in ((0, 1), (8, 1), (9, 1), (1, 0), (1, 9))
        for width in (8, 32)
    ),
    *(
        contiguous("f32", (8, 16), (rows, 256), element_strides=steps)
        for rows in (227, 228, 229, 256)
        for steps in ((1, 1), (2, 1))
    ),
    *(contiguous("f32", (2, 2, 4), (depth, 228, 256), element_strides=(2, 1, 1)) for depth in (1, 2, 3, 4)),
    contiguous("f32", (2, 2, 4), (1, 229, 256), element_strides=(2, 1, 1)),
    contiguous("f32", (2, 2, 4), (16, 256, 4), swizzle=128),
]


def record():
    """Ask the driver of this machine's GPU to encode each map."""
    import cupy

    from specrun.devices.cuda.driver import DriverError
    from specrun.devices.cuda.tensor_maps import encode_tensor_map

    memory, accepted = cupy.cuda.alloc(4096), []
    for tensor_map in MAPS:
        try:
            accepted.append(int(bool(encode_tensor_map(tensor_map, memory.ptr))))
        except DriverError:
            accepted.append(0)
    return json.dumps(accepted) + "\n"
