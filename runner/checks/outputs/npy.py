"""Write and read `.npy` files a chunk at a time, so that their size does not matter."""

from __future__ import annotations

import hashlib
import io
import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.chunked_arrays import Indices, UnstoredArray
from specrun.dtypes import Scalar
from specrun.values import bytes_of


def header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    stream = io.BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def write_npy(
    path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], chunks: Iterable[NDArray[Any]]
) -> str:
    """Write an array from its chunks, and return the SHA-256 of the values without the header."""
    checksum = hashlib.sha256()
    with path.open("wb") as file:
        file.write(header(dtype, shape))
        for chunk in chunks:
            content = bytes_of(chunk).data
            checksum.update(content)
            file.write(content)
    return checksum.hexdigest()


class FileArray(UnstoredArray):
    """A chunked array stored in a file from `offset` on.

    It keeps the file open, so it stays readable even if another run replaces the file.
    """

    def __init__(self, scalar: Scalar, shape: tuple[int, ...], descriptor: int, offset: int) -> None:
        super().__init__(scalar, shape)
        self._descriptor, self._offset = descriptor, offset
        weakref.finalize(self, os.close, descriptor)

    def read_into(self, out: NDArray[Any], start: int) -> None:
        left, offset = bytes_of(out), self._offset + start * self.scalar.size
        while left.size:
            count = os.preadv(self._descriptor, [left.data], offset)
            if not count:
                raise OSError("a golden was truncated while it was being read")
            left, offset = left[count:], offset + count

    def at(self, indices: Indices) -> NDArray[Any]:
        size = self.scalar.size
        if not indices.size or np.ptp(indices) < 1024 * indices.size:
            return super().at(indices)
        values = [os.pread(self._descriptor, size, self._offset + index * size) for index in indices.tolist()]
        return np.frombuffer(b"".join(values), self.scalar.storage)

    def checksum(self) -> str:
        checksum = hashlib.sha256()
        for chunk in self.chunks():
            checksum.update(bytes_of(chunk).data)
        return checksum.hexdigest()
