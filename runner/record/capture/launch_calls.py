"""Read the arguments of the driver's launch functions from a stopped thread."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from specrun.dtypes import TENSOR_MAP
from specrun.plan.model import Dim3
from specrun.record.capture.injection import DriverEvent, StoppedThread
from specrun.record.capture.modules import ProgramKernel
from specrun.record.captures import POINTER_SIZE, CapturedTensorMap

_PER_THREAD_STREAM = 2
# A CUlaunchAttribute, and the values of its id.
_ATTRIBUTE = struct.Struct("<I4x3I52x")
_COOPERATIVE, _CLUSTER = 2, 4
_PARAMETER_BUFFER = 1
# `struct tensor_map` and TENSOR_MAPS of injection.c.
_ENCODED_MAP = np.dtype(
    [
        ("words", "<u8", 16),
        *((name, "<u8", 5) for name in ("shape", "strides")),
        *((name, "<u4", 5) for name in ("box", "element_strides")),
        *((name, "<u4") for name in ("data_type", "rank", "interleave", "swizzle", "fill", "unused")),
    ]
)
_MAPS_KEPT = 1024
# The bits that identify an encoded map. Its first word is the address, which a program may replace, and
# CUTLASS and Triton clear a bit of the second word to work around a bug of some drivers.
_IDENTIFYING_BITS = np.array([0, 2**64 - 1 - (1 << 21), *[2**64 - 1] * 14], "<u8")


@dataclass(frozen=True)
class LaunchCall:
    """A call of a launch function. The parameters are behind `pointers`, or else in a buffer in `extra`."""

    handle: int
    grid: Dim3
    block: Dim3
    shared: int
    stream: int
    cluster: Dim3 | None
    cooperative: bool
    pointers: int
    extra: int

    @property
    def shape(self) -> tuple[Dim3, Dim3, int]:
        """What tells launches of one kernel apart. `before_launch` in injection.c hashes the same."""
        return self.grid, self.block, self.shared


def read_call(thread: StoppedThread, event: DriverEvent) -> LaunchCall:
    cluster, cooperative, extra = None, "Cooperative" in event.function, 0
    if event.function.startswith("cuLaunchKernelEx"):
        configuration, handle, pointers, extra = thread.unpack("4Q", event.arguments)
        *sizes, stream, attributes, count = thread.unpack("7I4xQQI", configuration)
        for kind, x, y, z in _ATTRIBUTE.iter_unpack(thread.read(attributes, count * _ATTRIBUTE.size)):
            cooperative |= kind == _COOPERATIVE and x != 0
            cluster = (x, y, z) if kind == _CLUSTER and x * y * z else cluster
    elif cooperative:
        handle, *sizes, stream, pointers = thread.unpack("Q7I4xQQ", event.arguments)
    else:
        handle, *sizes, stream, pointers, extra = thread.unpack("Q7I4xQQQ", event.arguments)
    if not stream and event.function.endswith("_ptsz"):
        stream = _PER_THREAD_STREAM
    grid, block = (sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5])
    return LaunchCall(handle, grid, block, sizes[6], stream, cluster, cooperative, pointers, extra)


def read_parameters(thread: StoppedThread, call: LaunchCall, kernel: ProgramKernel) -> tuple[bytes, ...]:
    addresses: Sequence[int] = ()
    if call.pointers:
        addresses = thread.unpack(f"{len(kernel.sizes)}Q", call.pointers)
    elif call.extra:
        # The list alternates between keys and values, and has the buffer and its size in either order.
        key, value = thread.unpack("2Q", call.extra)
        if key and key != _PARAMETER_BUFFER:
            key, value = thread.unpack("16x2Q", call.extra)
        addresses = [value + offset for offset in kernel.offsets] if key else ()
    return tuple(map(thread.read, addresses, kernel.sizes))


def find_tensor_maps(
    thread: StoppedThread, event: DriverEvent, parameters: Sequence[bytes]
) -> Iterator[CapturedTensorMap]:
    """Find in the parameters the bytes of the maps that the program has had the driver encode."""
    count = min(event.tensor_map_count, _MAPS_KEPT)
    if not count or all(len(parameter) < TENSOR_MAP.size for parameter in parameters):
        return
    encoded = np.frombuffer(thread.read(event.tensor_maps, count * _ENCODED_MAP.itemsize), _ENCODED_MAP)
    known = {(each["words"] & _IDENTIFYING_BITS).tobytes(): each for each in encoded}
    for index, parameter in enumerate(parameters):
        for offset in range(0, len(parameter) - TENSOR_MAP.size + 1, POINTER_SIZE):
            words = np.frombuffer(parameter, "<u8", len(_IDENTIFYING_BITS), offset)
            if (found := known.get((words & _IDENTIFYING_BITS).tobytes())) is not None:
                rank = int(found["rank"])
                yield CapturedTensorMap(
                    index,
                    offset,
                    int(words[0]),
                    int(found["data_type"]),
                    tuple(found["shape"][:rank].tolist()),
                    tuple(found["strides"][: rank - 1].tolist()),
                    tuple(found["box"][:rank].tolist()),
                    tuple(found["element_strides"][:rank].tolist()),
                    *(int(found[name]) for name in ("interleave", "swizzle", "fill")),
                )
