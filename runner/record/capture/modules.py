"""Follow the modules that one process loads, to find the image behind each kernel handle."""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from pathlib import Path

from specrun.kernels.builders.binary import FATBIN_MAGIC
from specrun.kernels.cache import digest
from specrun.kernels.reflection import cubin
from specrun.record.capture.injection import DriverEvent, StoppedThread
from specrun.record.captures import Unrecordable, module_file

# The start of the struct that nvcc puts around a fatbin, which stays in the program's memory.
_WRAPPER_MAGIC = struct.pack("<I", 0x466243B1)
_FROM_FILE = ("cuModuleLoad", "cuLibraryLoadFromFile")
_PATH_MAX = 4096


@dataclass(frozen=True)
class ProgramKernel:
    """A kernel in a context. `image` names its module's file. `offsets` and `sizes` describe parameters."""

    module: int
    image: str
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]


class LoadedModules:
    """The images of one process, by the handles of their modules and libraries."""

    def __init__(self, capture: Path) -> None:
        self._capture = capture
        # A digest, or the address of an image that is read only if one of its kernels is chosen.
        self._images: dict[int, str | int] = {}
        # The library of a kernel or a module, and the kernel of a function.
        self._parents: dict[int, int] = {}

    def on_load(self, thread: StoppedThread, event: DriverEvent) -> None:
        handle, code = _result_and_source(thread, event)
        self._parents.pop(handle, None)
        if event.function in _FROM_FILE:
            path = bytearray(_PATH_MAX)
            thread.call("realpath", code, path)
            self._images[handle] = self._save(Path(os.fsdecode(bytes(path).partition(b"\0")[0])).read_bytes())
        elif thread.read(code, 4) == _WRAPPER_MAGIC:
            (self._images[handle],) = thread.unpack("8xQ", code)
        else:
            self._images[handle] = self._save(_image_at(thread, code))

    def on_handle(self, thread: StoppedThread, event: DriverEvent) -> None:
        handle, parent = _result_and_source(thread, event)
        self._images.pop(handle, None)
        self._parents[handle] = parent

    def kernel(self, thread: StoppedThread, handle: int) -> ProgramKernel:
        # A launch takes a CUfunction or a CUkernel, which has a function in each context.
        function = thread.query("cuKernelGetFunction", handle) or handle
        module = thread.query("cuFuncGetModule", function) or 0
        owner = self._owner(module) or self._owner(handle)
        if not owner and function != handle:
            owner = self._owner(thread.query("cuKernelGetLibrary", handle) or 0)
        if not owner:
            raise Unrecordable("its module was loaded in a way that specrun cannot see")
        if isinstance(image := self._images[owner], int):
            image = self._images[owner] = self._save(_image_at(thread, image))
        offsets: list[int] = []
        sizes: list[int] = []
        offset, size = bytearray(8), bytearray(8)
        while not thread.status_of("cuFuncGetParamInfo", function, len(sizes), offset, size):
            offsets.append(int.from_bytes(offset, "little"))
            sizes.append(int.from_bytes(size, "little"))
        return ProgramKernel(module, image, tuple(offsets), tuple(sizes))

    def _owner(self, handle: int) -> int | None:
        """The module or library that a handle came from: at most a function, a kernel and its library."""
        for _ in range(3):
            if handle in self._images:
                return handle
            handle = self._parents.get(handle, 0)
        return None

    def _save(self, image: bytes) -> str:
        file = module_file(self._capture, digest(image)[:16])
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(image)
        return file.name


def symbol_of(thread: StoppedThread, handle: int) -> str:
    address = thread.query("cuFuncGetName", handle) or thread.query("cuKernelGetName", handle)
    return thread.string(address).decode("utf-8", "replace") if address else "(unknown)"


def _result_and_source(thread: StoppedThread, event: DriverEvent) -> tuple[int, int]:
    result, source = thread.unpack("2Q", event.arguments)
    return thread.unpack("Q", result)[0], source


def _image_at(thread: StoppedThread, address: int) -> bytes:
    """The driver is given no size, so that is taken from the image's own header."""
    magic = thread.read(address, 4)
    if magic == FATBIN_MAGIC:
        return thread.read(address, sum(thread.unpack("6xHQ", address)))
    if magic == cubin.MAGIC:
        segments, sections, segment_size, segment_count, section_size, section_count = thread.unpack(
            "32xQQ6xHHHH", address
        )
        ends = segments + segment_size * segment_count, sections + section_size * section_count
        return thread.read(address, max(ends))
    return thread.string(address)
