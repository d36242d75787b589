"""Find the device memory that a launch's pointers lead to, and copy it out of the program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from specrun.dtypes import find_type
from specrun.record.capture.injection import StoppedThread
from specrun.record.capture.python_objects import MemoryRange, PythonObjects
from specrun.record.captures import POINTER_SIZE, CapturedRegion, PythonArray

# CUpointer_attribute and CUmemorytype.
_MEMORY_TYPE, _IS_MANAGED, _HOST = 2, 8, 1
_LOWEST_ADDRESS, _HIGHEST_ADDRESS = 1 << 32, 1 << 57
_CHUNK = 16 << 20
# Only this much of a region is searched for pointers, since more random bits would match one by chance.
_SEARCHED_BYTES = 1 << 20
_SEARCHED_WORDS = 8


def sort_addresses(thread: StoppedThread, words: Iterable[int]) -> tuple[list[int], list[int]]:
    """The words that point to device or managed memory, and those that point to pinned host memory."""
    on_device: list[int] = []
    on_host: list[int] = []
    for word in sorted({word for word in words if _LOWEST_ADDRESS <= word < _HIGHEST_ADDRESS}):
        kind = bytearray(8)
        if thread.status_of("cuPointerGetAttribute", kind, _MEMORY_TYPE, word):
            continue
        is_host = kind[0] == _HOST and not thread.query("cuPointerGetAttribute", _IS_MANAGED, word)
        (on_host if is_host else on_device).append(word)
    return on_device, on_host


def regions_of(
    thread: StoppedThread, addresses: Sequence[int], objects: PythonObjects, max_size: int
) -> list[CapturedRegion]:
    """The regions that contain these addresses. Two addresses in one allocation share a region."""
    ranges = sorted(filter(None, (_range_of(thread, address, objects, max_size) for address in addresses)))
    merged: list[CapturedRegion] = []
    for start, size in ranges:
        if merged and start in merged[-1]:
            merged[-1] = replace(merged[-1], size=max(merged[-1].size, start + size - merged[-1].address))
        else:
            merged.append(CapturedRegion(start, size))
    arrays = dict.fromkeys(each.array for each in objects.arrays)
    return [
        replace(region, arrays=tuple(array for array in arrays if array.address in region))
        for region in merged
    ]


def _range_of(
    thread: StoppedThread, address: int, objects: PythonObjects, max_size: int
) -> MemoryRange | None:
    """The storage of an array if there is one, since the driver knows only the pool that it came from."""

    def containing(ranges: Iterable[MemoryRange]) -> MemoryRange | None:
        found = (each for each in ranges if each[0] <= address < each[0] + each[1])
        return max(found, key=lambda each: each[1], default=None)

    if storage := containing(each.storage for each in objects.arrays):
        views = (each.array for each in objects.arrays if each.array.address == address)
        reach = max((size for size in map(_reach, views) if size <= max_size), default=0)
        # A view of a storage that is too large to keep, such as one layer's weights, is taken alone.
        return (address, reach) if storage[1] > max_size and reach else storage
    if containing(pool.range for pool in objects.pools):
        return containing(block for pool in objects.pools for block in pool.blocks)
    start, size = bytearray(8), bytearray(8)
    if thread.status_of("cuMemGetAddressRange_v2", start, size, address):
        return None
    return int.from_bytes(start, "little"), int.from_bytes(size, "little")


def _reach(array: PythonArray) -> int:
    """The bytes from an array's first element to the end of its last."""
    dtype = find_type(array.type)
    if dtype is None or 0 in array.shape or min(array.strides, default=0) < 0:
        return 0
    return dtype.size * (1 + sum((n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)))


def copy_region(thread: StoppedThread, region: CapturedRegion, path: Path) -> None:
    with path.open("wb") as file:
        for start in range(0, region.size, _CHUNK):
            chunk = bytearray(min(_CHUNK, region.size - start))
            # The form for the per-thread stream does not wait for the program's other streams.
            thread.driver("cuMemcpyDtoH_v2_ptds", chunk, region.address + start, len(chunk))
            file.write(chunk)


def has_pointers(thread: StoppedThread, region: CapturedRegion, path: Path) -> bool:
    """Whether a region's contents have addresses that the driver knows. Those nearest to it are tried."""
    words = np.fromfile(path, "<i8", min(region.size, _SEARCHED_BYTES) // POINTER_SIZE)
    words = np.unique(words[(words >= _LOWEST_ADDRESS) & (words < _HIGHEST_ADDRESS)])
    nearest = words[np.argsort(np.abs(words - region.address))[:_SEARCHED_WORDS]]
    return any(sort_addresses(thread, nearest.tolist()))
