"""The capture folder, which is all that passes from a recorded program to the step that writes specs.

    modules/DIGEST     a cubin, a fatbin or PTX, as the program loaded it
    N/launch.json      a `CapturedLaunch`; N counts the launches in their order
    N/K.before         the bytes of its Kth region before the launch
    N/K.after          the same afterwards, if the launch ended and changed them

Addresses are the program's own. The folder is temporary, so its format may change in any release.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, with_config

from specrun.plan.model import Dim3

POINTER_SIZE = 8


class Unrecordable(Exception):
    """A launch cannot become a sound spec. The message is the reason, and completes "left out: ..."."""


@dataclass(frozen=True)
class PythonArray:
    """A PyTorch tensor or a CuPy array. `type` is the library's name for it, and `strides` count elements."""

    address: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class CapturedRegion:
    """A stretch of device memory that a launch can reach: one allocation, or a module's `variable`.

    `arrays` are stored in it. `has_pointers` means that it contains addresses of other GPU memory.
    """

    address: int
    size: int
    variable: str | None = None
    arrays: tuple[PythonArray, ...] = ()
    has_pointers: bool = False

    def __contains__(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


@dataclass(frozen=True)
class CapturedTensorMap:
    """The arguments of `cuTensorMapEncodeTiled` for the map at byte `offset` of a parameter.

    The lists have the driver's order, with the contiguous axis first, and the numbers are its enum values.
    """

    parameter: int
    offset: int
    address: int
    data_type: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    interleave: int
    swizzle: int
    fill: int


@dataclass(frozen=True)
class TritonCall:
    """The Python call behind a launch.

    `arguments` has the options too. Each is a number, a string, None, a list, or a mapping with one of the
    keys `tensor` (a `PythonArray`), `descriptor`, `type`, `function` and `other`. `parameters` are the names
    and types of what the compiled kernel receives, apart from Triton's hidden arguments.
    """

    kernel: str
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    parameters: tuple[tuple[str, str], ...]
    ptx: str


@with_config(ConfigDict(ser_json_bytes="hex", val_json_bytes="hex", ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class CapturedLaunch:
    """One launch. It is the kernel's launch `number`, counted from 1 in its process.

    `host_addresses` are the words of its parameters that point to pinned host memory. `outcome` is
    `finished`, the driver's name for a fault, or `unfinished` if the program ended first.
    """

    symbol: str
    number: int
    module: str
    gpu: str
    compute: tuple[int, int]
    grid: Dim3
    block: Dim3
    shared: int
    cluster: Dim3 | None
    cooperative: bool
    stack: int
    parameters: tuple[bytes, ...]
    regions: tuple[CapturedRegion, ...] = ()
    tensor_maps: tuple[CapturedTensorMap, ...] = ()
    host_addresses: tuple[int, ...] = ()
    triton: TritonCall | None = None
    outcome: str = "unfinished"
    seconds: float = 0.0


_JSON = TypeAdapter(CapturedLaunch)


@dataclass(frozen=True)
class LaunchFolder:
    """The files of one captured launch."""

    path: Path

    def read(self) -> CapturedLaunch:
        return _JSON.validate_json((self.path / "launch.json").read_bytes())

    def write(self, launch: CapturedLaunch) -> None:
        (self.path / "launch.json").write_bytes(_JSON.dump_json(launch, indent=1))

    def before(self, region: int) -> Path:
        return self.path / f"{region}.before"

    def after(self, region: int) -> Path:
        return self.path / f"{region}.after"

    def final(self, region: int) -> Path:
        return self.after(region) if self.after(region).exists() else self.before(region)

    def module(self, launch: CapturedLaunch) -> Path:
        return module_file(self.path.parent, launch.module)


def module_file(capture: Path, digest: str) -> Path:
    return capture / "modules" / digest


def launches_in(capture: Path) -> list[LaunchFolder]:
    folders = (file.parent for file in capture.glob("*/launch.json"))
    return [LaunchFolder(folder) for folder in sorted(folders, key=lambda folder: int(folder.name))]


def words_of(parameter: bytes) -> dict[int, int]:
    """The aligned 64-bit words of a parameter, by their offsets. Any of them may be a pointer."""
    offsets = range(0, len(parameter) - POINTER_SIZE + 1, POINTER_SIZE)
    return {at: int.from_bytes(parameter[at : at + POINTER_SIZE], "little") for at in offsets}
