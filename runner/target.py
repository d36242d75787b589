"""The description of a device that planning uses: its limits, and the faults that it can detect."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from specrun import cgroups
from specrun.results import FAULT_KINDS, FaultKind

WARP_SIZE = 32
MAX_THREADS_PER_BLOCK = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
# The bytes of each thread's stack: CUDA's default, and the most local memory that a thread can have.
DEFAULT_STACK = 1 << 10
MAX_STACK = 512 << 10
# How many other orders of threads the cpu device tries: one of each kind.
DEFAULT_ORDERS = 3

GPU_SEES: tuple[FaultKind, ...] = ("out_of_bounds", "misaligned", "trap", "timeout")
SANITIZER_SEES: tuple[FaultKind, ...] = (*GPU_SEES, "race", "barrier")

_SIZE = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """A device's properties.

    `sees` has the kinds of fault that it detects. The default limits are an H100's.
    """

    kind: Literal["cpu", "cuda"]
    name: str
    memory: int
    sees: tuple[FaultKind, ...]
    compute: tuple[int, int] = (9, 0)
    max_shared: int = 232448
    shared_per_multiprocessor: int = 233472
    threads_per_multiprocessor: int = 2048
    multiprocessors: int = 132

    @property
    def default_timeout(self) -> float:
        return 60.0 if self.kind == "cuda" else 600.0


@cache
def host_memory() -> int:
    """The machine's memory, or its container's limit."""
    return int(min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), cgroups.memory_limit()))


@cache
def host_cores() -> int:
    """The cores that this process may run on, or as many as its container's quota is worth."""
    return math.ceil(min(len(os.sched_getaffinity(0)), cgroups.cpu_limit()))


def cpu_target() -> Target:
    """The cpu device, which `specrun check` also plans for."""
    return Target("cpu", "CPU, standing for compute capability 9.0", host_memory(), FAULT_KINDS)


def parse_size(text: str) -> int | None:
    """The bytes in `4GiB`, `500 MB`, `2G` or `1024`, or None for other text. A bare `G` is a GiB."""
    found = _SIZE.fullmatch(text.strip())
    if not found:
        return None
    number, prefix, binary = found.groups()
    base = 1000 if not binary and found[0].lower().endswith("b") else 1024
    power: int = base ** ("kmgt".index(prefix.lower()) + 1) if prefix else 1
    return round(float(number) * power)


def format_size(size: int) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024**power:
            return f"{min(size, 2**1000) / 1024**power:.4g} {unit}"
    return f"{size} bytes"
