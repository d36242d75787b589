"""Locate the compiler and the headers that NVIDIA's wheels install."""

from __future__ import annotations

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from specrun.results import mistake

# The architectures that NVRTC 13.0 compiles for.
ARCHITECTURES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)
_COMPILER = "lib/libnvrtc.so.13"
# Host libraries. Their wheels, which PyTorch brings, put headers of other CUDA versions in the same folder.
_OF_OTHER_WHEELS = re.compile(
    r"(cu(blas|dnn|dss|fft|file|pti|solver|sparse|tensor)|nccl|npp|nv(blas|jitlink|jpeg|ml|perf|toolsext|tx|vm)).*"
    r"|curand\.h",
    re.IGNORECASE,
)


@cache
def _root() -> Path:
    package = find_spec("nvidia")
    for folder in package.submodule_search_locations or () if package else ():
        if Path(folder, "cu13", _COMPILER).is_file():
            return Path(folder, "cu13")
    fix = "Install specrun again with pip, which brings the package `nvidia-cuda-nvrtc`."
    raise mistake("the CUDA compiler is not installed", None, fix, kind="unsupported")


def libraries() -> list[Path]:
    """Return NVRTC's libraries in load order. It opens its builtins by bare name, so they come first."""
    return [*_root().glob("lib/libnvrtc-builtins.so.13.*"), _root() / _COMPILER]


def identity() -> str:
    """Return text that identifies the installed compiler and headers, without loading anything."""
    return f"{_root()} {(_root() / _COMPILER).stat().st_size} {include_folders()[0].stat().st_size}"


def include_folders() -> tuple[Path, ...]:
    return _root() / "include", _root() / "include" / "cccl"


@cache
def has_header(name: str) -> bool:
    is_plain = len(name) < 200 and not name.startswith(("/", ".")) and not _OF_OTHER_WHEELS.fullmatch(name)
    return is_plain and any((folder / name).is_file() for folder in include_folders())
