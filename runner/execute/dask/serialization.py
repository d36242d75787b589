"""Serialize jobs for a Dask worker, and their outcomes for the client.

The worker mirrors the client's files under a root folder of its own. That root is added to each path in a
job, and removed from each path and message in an outcome.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specrun.execute.workers.ipc import module_name
from specrun.execute.workers.jobs import Job
from specrun.kernels.module import Module

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome


@dataclass(frozen=True)
class SerializedJobs:
    """Pickled jobs, and the modules and client paths that they refer to, which are sent separately."""

    jobs: bytes
    modules: Mapping[Hashable, Module]
    paths: frozenset[Path]


def mirrored(root: Path, path: str) -> Path:
    return root / path.lstrip("/")


def pack_jobs(jobs: Sequence[Job]) -> SerializedJobs:
    modules: dict[Hashable, Module] = {}
    paths: set[Path] = set()

    def placeholder(value: object) -> object:
        if isinstance(value, Module):
            modules[name := module_name(value)] = value
            return ("module", name)
        if isinstance(value, Path):
            # A symbolic link keeps its own name, because the suffix determines the file's format.
            paths.add(path := value.resolve() if value.is_dir() else value.parent.resolve() / value.name)
            return ("path", str(path))
        return None

    return SerializedJobs(_dump(jobs, placeholder), modules, frozenset(paths))


def unpack_jobs(packed: bytes, root: Path, modules: Mapping[Hashable, Module]) -> list[Job]:
    return list(_load(packed, lambda kind, name: modules[name] if kind == "module" else mirrored(root, name)))


def pack_outcomes(outcomes: Sequence[CaseOutcome], root: Path) -> bytes:
    """Pickle outcomes together with the files that they refer to, and delete those files from the worker."""
    files: set[Path] = set()

    def placeholder(value: object) -> object:
        if isinstance(value, str) and str(root) in value:
            return ("text", value.replace(str(root), ""))
        if isinstance(value, Path):
            files.add(value)
            return ("file", (str(value.relative_to(root)), value.read_bytes()))
        return None

    packed = _dump(outcomes, placeholder)
    for file in files:
        file.unlink()
    return packed


def unpack_outcomes(packed: bytes) -> list[CaseOutcome]:
    return list(_load(packed, lambda kind, value: value if kind == "text" else _write_file(*value)))


def _write_file(name: str, content: bytes) -> Path:
    path = Path("/", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def _dump(value: object, placeholder: Callable[[object], object]) -> bytes:
    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> object:
            return placeholder(value)

    stream = io.BytesIO()
    Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def _load(packed: bytes, restore: Callable[[str, Any], object]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, placeholder: tuple[str, Any]) -> object:
            return restore(*placeholder)

    return Unpickler(io.BytesIO(packed)).load()
