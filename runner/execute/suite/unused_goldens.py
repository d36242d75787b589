"""Find the goldens that no spec under the given paths uses. When in doubt, a golden counts as used."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from specrun.checks.goldens.unused import UnusedGoldens, keys_used, unused_in
from specrun.execute.suite.discovery import SPEC_SUFFIXES, is_ignored
from specrun.plan.build import plan_case
from specrun.plan.naming import golden_folder
from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.target import cpu_target

_SUFFIX = ".golden"


@dataclass(frozen=True)
class GoldenUsage:
    """The unused goldens, and the errors of specs that cannot be loaded. All goldens of those are kept."""

    unused: list[UnusedGoldens]
    broken: list[CaseResult]


def find_unused_goldens(paths: Sequence[str]) -> GoldenUsage:
    usage = GoldenUsage([], [])
    for store in {store.resolve(): store for path in paths for store in _stores(Path(path))}.values():
        cases = [case for spec in _specs_of(store, paths) for case in load(str(spec), {})]
        if broken := [case for case in cases if isinstance(case, CaseResult)]:
            usage.broken.extend(broken)
            continue
        present = {folder.name for folder in store.iterdir()}
        by_folder = {golden_folder(case.spec, case.id).name: case for case in cases if isinstance(case, Case)}
        used = {name: _keys(case) for name, case in by_folder.items() if name in present}
        usage.unused.extend(unused_in(store, used))
    return usage


def _stores(path: Path) -> Iterator[Path]:
    if not path.is_dir() or path.suffix == _SUFFIX:
        yield from filter(Path.is_dir, [path.with_name(path.stem + _SUFFIX)])
        return
    for folder, folders, _ in os.walk(path):
        yield from (Path(folder, name) for name in sorted(folders) if name.endswith(_SUFFIX))
        folders[:] = sorted(name for name in folders if not is_ignored(name))


def _specs_of(store: Path, paths: Sequence[str]) -> list[Path]:
    """The specs that a golden folder belongs to. A file named on the command line may have any suffix."""
    named = {Path(path).resolve() for path in paths}
    namesakes = (
        file for file in sorted(store.parent.iterdir()) if file.stem == store.stem and file.is_file()
    )
    return [file for file in namesakes if file.suffix.lower() in SPEC_SUFFIXES or file.resolve() in named]


def _keys(case: Case) -> frozenset[str] | None:
    plan = plan_case(case, cpu_target(), allow_python=True, any_device=True)
    return None if isinstance(plan, CaseResult) else keys_used(plan)
