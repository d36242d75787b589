"""The folder that the page works in. Nothing outside it is listed or written, even through a link."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from specrun.confinement import confine_to
from specrun.execute.suite.discovery import find_specs
from specrun.kernels.compiler import cutlass, toolkit
from specrun.resources import TEMPLATES
from specrun.results import mistake

# Paths are relative, because the server runs in the folder. So messages and commands are short.
STATE = Path(".specrun-ui")
PENDING = STATE / "pending"
_SCRATCH = f"scratch-{os.getpid()}"
_MAX_LISTED = 5000


def confine_specs(readable: Iterable[Path]) -> None:
    """Let specs name only files in the folder, in the `readable` folders, and in specrun's own libraries."""
    confine_to((Path.cwd(), *readable, TEMPLATES, *toolkit.include_folders(), *cutlass.installed_folders()))


def is_inside(path: Path | str) -> bool:
    return "\0" not in str(path) and Path(os.path.realpath(path)).is_relative_to(Path.cwd())


def inside(path: Path | str) -> Path:
    """The path as it was given. It raises `Problem` if the path leads out of the folder."""
    if not is_inside(path):
        fix = "Copy it into the folder, or start `specrun ui` in a folder that contains it."
        raise mistake(f"`{path}` is outside the folder that this page works in", None, fix)
    return Path(path)


def spec_paths() -> list[str]:
    return [os.path.normpath(spec) for spec in find_specs(["."]) if is_inside(spec)]


def known_spec(path: str) -> Path:
    inside(path)
    if path not in spec_paths():
        raise mistake(f"there is no spec `{path}`", None, "It may have been renamed or deleted.")
    return Path(path)


def as_arguments(specs: list[str]) -> list[str]:
    """The paths for a command that takes these specs, which is `.` if that finds the same ones."""
    if specs == [os.path.normpath(spec) for spec in find_specs(["."])]:
        return ["."]
    return list(map(as_argument, specs))


def case_arguments(spec: str, case_id: str) -> list[str]:
    """The arguments of a command that choose one case."""
    return [as_argument(spec), *([] if case_id == Path(spec).stem else ["--case", case_id])]


def as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def files_ending_in(suffixes: Collection[str]) -> list[str]:
    found: list[str] = []
    for folder, folders, names in os.walk("."):
        folders[:] = sorted(name for name in folders if name[0] != "." and not name.endswith(".golden"))
        paths = (Path(folder, name) for name in sorted(names) if name[0] not in ".~")
        found += [str(path) for path in paths if path.suffix.lower() in suffixes and is_inside(path)]
        if len(found) >= _MAX_LISTED:
            break
    return found[:_MAX_LISTED]


def state_folder(*parts: str) -> Path:
    """A folder for what the page keeps, which is created on demand and which git ignores."""
    folder = inside(STATE.joinpath(*parts))
    folder.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(ignore := STATE / ".gitignore"):
        ignore.write_text("*\n")
    return folder


def scratch_folder(*parts: str) -> Path:
    """A folder for what is needed only until this server ends."""
    return state_folder(_SCRATCH, *parts)


def remove_scratch() -> None:
    """Remove this server's scratch folder, and those of servers that were killed."""
    for folder in STATE.glob("scratch-[0-9]*"):
        is_in_use = folder.name != _SCRATCH and Path("/proc", folder.name.partition("-")[2]).exists()
        if is_inside(folder) and not is_in_use:
            shutil.rmtree(folder, ignore_errors=True)


def changed_at(path: Path | str) -> int:
    """A file's modification time in nanoseconds, or 0 if there is no such file."""
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return 0
