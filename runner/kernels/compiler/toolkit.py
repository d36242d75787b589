"""Locate NVRTC and the CUDA headers, of CUDA 12 or 13."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from specrun.results import mistake

# The architectures that NVRTC compiles for, by the first version that has each list.
_ARCHITECTURES = {
    (13, 0): (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121),
    (12, 9): (75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121),
    (12, 8): (75, 80, 86, 87, 89, 90, 100, 101, 120),
    (12, 0): (75, 80, 86, 87, 89, 90),
}
# Where the wheels of each major version put headers. cuda-pathfinder has no name for those of `crt`.
_IN_WHEELS = {13: ("cu13/include",), 12: ("cuda_nvcc/include", "curand/include")}
# Host libraries. Their wheels, which PyTorch brings, put headers of other CUDA versions in the same folder.
_OF_OTHER_WHEELS = re.compile(
    r"(cu(blas|dnn|dss|fft|file|pti|solver|sparse|tensor)|nccl|npp|nv(blas|jitlink|jpeg|ml|perf|toolsext|tx|vm)).*"
    r"|curand\.h",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Toolkit:
    """An installed NVRTC. It opens its builtins by bare name, so they come first in `libraries`."""

    version: tuple[int, int]
    libraries: tuple[Path, Path]
    include_folders: tuple[Path, ...]


def _wheel_folders() -> list[Path]:
    """Each `nvidia` folder that Python can import from. With `--user` there may be several."""
    package = find_spec("nvidia")
    return list(map(Path, package.submodule_search_locations or ())) if package else []


def _header_folder(library: str, in_wheel: str) -> Path:
    from cuda.pathfinder import find_nvidia_header_directory

    # cuda-pathfinder does not search PYTHONPATH, which is where `pip install --target` leaves the wheels.
    importable = (folder / "cu13" / in_wheel for folder in _wheel_folders())
    if found := find_nvidia_header_directory(library) or next(filter(Path.is_dir, importable), None):
        return Path(found)
    fix = "Install specrun again with pip, which brings the package `cuda-toolkit`."
    raise mistake(
        f"the CUDA compiler is not installed whole: `{library}` is missing", None, fix, kind="unsupported"
    )


@cache
def installed() -> Toolkit:
    # NVRTC is found from its header, since cuda-pathfinder would load the library to tell its path.
    root = _header_folder("nvrtc", "include").parent
    builtins = max(root.glob("lib*/libnvrtc-builtins.so.*.*"), key=lambda path: len(path.name), default=None)
    if builtins is None:
        fix = "Install specrun again with pip, which brings the package `nvidia-cuda-nvrtc`."
        raise mistake(f"the CUDA compiler is missing from `{root}`", None, fix, kind="unsupported")
    major, minor = map(int, builtins.name.split(".")[2:4])
    folders = [_header_folder("cudart", "include"), _header_folder("cccl", "include/cccl")]
    folders += [folder / name for folder in _wheel_folders() for name in _IN_WHEELS.get(major, ())]
    compiler = builtins.with_name(f"libnvrtc.so.{major}")
    return Toolkit((major, minor), (builtins, compiler), tuple(filter(Path.is_dir, dict.fromkeys(folders))))


def architectures() -> tuple[int, ...]:
    return next(numbers for first, numbers in _ARCHITECTURES.items() if first <= installed().version)


def libraries() -> tuple[Path, ...]:
    return installed().libraries


def identity() -> str:
    """Return text that changes with the installed compiler and headers.

    It is part of every cache key, so it only lists folders, and does not import cuda-pathfinder.
    """
    wheels = sorted(
        str(path) for folder in _wheel_folders() for path in folder.parent.glob("nvidia_cu*-info")
    )
    return repr((wheels, [os.environ.get(name) for name in ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME")]))


def include_folders() -> tuple[Path, ...]:
    return installed().include_folders


@cache
def has_header(name: str) -> bool:
    is_plain = len(name) < 200 and not name.startswith(("/", ".")) and not _OF_OTHER_WHEELS.fullmatch(name)
    return is_plain and any((folder / name).is_file() for folder in include_folders())
