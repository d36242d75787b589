"""GPU kernel tests written in YAML, run on a GPU or on the CPU."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

TYPE_CHECKING = False  # avoids importing `typing`, which would slow down a worker's start and `--help`
if TYPE_CHECKING:
    from specrun.results import RunResult

__all__ = ["apply"]


def apply(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    device: str | None = None,
    buffers: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    keywords: str | Iterable[str] = (),
    tags: str | Iterable[str] = (),
    shard: str | None = None,
    fail_fast: bool = False,
    update: bool = False,
    save: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    memory_limit: str | int | None = None,
    sanitize: bool = False,
    fail_on_skip: bool = False,
    allow_python: bool = False,
    strict: bool = False,
    orders: int | None = None,
) -> RunResult:
    """Run specs as `specrun apply` does, print nothing, and return the result.

    `buffers` gives named buffers their contents, from NumPy, CuPy, PyTorch or any other DLPack arrays.
    `params` is `--set`, `keywords` is `-k` and `fail_fast` is `-x`; the rest are the options of those names.
    A failing case or a missing device shows in the result. An option that makes no sense raises ValueError.
    """
    from pathlib import Path

    from specrun.execute import settings
    from specrun.execute.dlpack import to_host
    from specrun.execute.suite import run
    from specrun.execute.suite.observer import SilentObserver

    choice = settings.CaseFilter(
        keywords=(keywords,) if isinstance(keywords, str) else tuple(keywords),
        tags=(tags,) if isinstance(tags, str) else tuple(tags),
        shard=settings.read_shard(shard),
        sets={name: str(value) for name, value in (params or {}).items()},
    )
    asked = settings.RunSettings(
        case_filter=choice,
        device=settings.read_device(device),
        jobs=settings.read_jobs(jobs),
        scheduler=scheduler,
        fail_fast=fail_fast,
        record="all" if update else None,
        save=Path(save) if save else None,
        memory_limit=settings.read_memory_limit(memory_limit),
        sanitize=sanitize,
        fail_on_skip=fail_on_skip,
        allow_python=allow_python,
        strict=strict,
        orders=settings.read_orders(orders),
        buffers={name: to_host(name, array) for name, array in (buffers or {}).items()},
    )
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    result = run.apply([os.fspath(path) for path in listed], asked, SilentObserver())
    if result.interrupted:
        raise KeyboardInterrupt
    return result
