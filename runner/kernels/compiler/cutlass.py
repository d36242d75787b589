"""Find CUTLASS and CuTe, whose headers are written for NVRTC and so are compiled as they are."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path

NAMESPACES = ("cute", "cutlass")
ELEMENT_TYPES = {
    "f16": "cutlass::half_t",
    "bf16": "cutlass::bfloat16_t",
    "f8e4m3": "cutlass::float_e4m3_t",
    "f8e5m2": "cutlass::float_e5m2_t",
}
# The include folder of the library has this file. That of its host utilities does not.
MARKER = "cutlass/cutlass.h"


def is_header(name: str) -> bool:
    return name.startswith(("cute/", "cutlass/"))


def contains(file: Path) -> bool:
    """Return whether a file is one of the library's own headers."""
    return any(folder.name in NAMESPACES and (folder.parent / MARKER).is_file() for folder in file.parents)


def has_kernels(header: bytes) -> bool:
    return b"__global__" in header or b"CUTLASS_GLOBAL" in header


@cache
def installed_folders() -> tuple[Path, ...]:
    """Return the include folders of NVIDIA's package `nvidia-cutlass`, if it is installed."""
    package = find_spec("cutlass_library")
    roots = package.submodule_search_locations or () if package else ()
    return tuple(Path(root, "source", part) for root in roots for part in ("include", "tools/util/include"))
