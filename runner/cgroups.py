"""The limits that a container's control groups put on this process, in cgroup v2 or v1."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def memory_limit(root: Path = _ROOT) -> float:
    """The most bytes that this process and its children may use, or infinity."""
    names = ("memory.max", "memory.limit_in_bytes")
    limits = (
        size for folder in _folders("memory", root) for name in names for size in _numbers(folder / name)
    )
    return min(limits, default=math.inf)


def cpu_limit(root: Path = _ROOT) -> float:
    """How many cores' worth of time they may use, or infinity."""
    pairs = (
        _numbers(folder / "cpu.max")
        or _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        for folder in _folders("cpu", root)
    )
    return min((pair[0] / pair[1] for pair in pairs if len(pair) == 2), default=math.inf)


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's group and of all above it. A container may see only the topmost."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            path = PurePosixPath(group.lstrip("/"))
            yield from (mount / each for each in (path, *path.parents))


def _numbers(file: Path) -> list[int]:
    """The numbers in a file. `max` and `-1`, which mean no limit, are left out."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
