"""Find the goldens that no spec under the given paths uses. When in doubt, a golden counts as used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from specrun.checks.goldens.unused import UnusedGoldens, keys_used, unused_in
from specrun.execute.suite.discovery import find_specs, is_spec_name
from specrun.execute.suite.golden_moves import STORE_SUFFIX, cases_of, specs_of, stores_under
from specrun.execute.suite.golden_updates import moves_in
from specrun.plan.build import plan_case
from specrun.plan.naming import golden_folder
from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.target import cpu_target


@dataclass(frozen=True)
class GoldenUsage:
    """The unused goldens, and the errors of specs that cannot be loaded. All goldens of those are kept."""

    unused: list[UnusedGoldens]
    broken: list[CaseResult]


def find_unused_goldens(paths: Sequence[str]) -> GoldenUsage:
    usage = GoldenUsage([], [])
    stores = {store.resolve(): store for path in paths for store in stores_under(Path(path))}
    for store in stores.values():
        cases = cases_of(store, paths)
        if broken := [case for case in cases if isinstance(case, CaseResult)]:
            usage.broken.extend(broken)
            continue
        present = {folder.name for folder in store.iterdir()}
        by_folder = {golden_folder(case.spec, case.id).name: case for case in cases if isinstance(case, Case)}
        used = {name: _keys(case) for name, case in by_folder.items() if name in present}
        usage.unused.extend(unused_in(store, used))
    followed = _followed(usage.unused, paths)
    usage.unused[:] = [each for each in usage.unused if each.folder.resolve() not in followed]
    return usage


def _followed(unused: list[UnusedGoldens], paths: Sequence[str]) -> set[Path]:
    """The folders that a renamed case still uses. It may be in any spec beside them or under `paths`."""
    stores = {each.folder.parent for each in unused}
    specs = [spec for store in stores for spec in specs_of(store, paths)]
    if abandoned := [store for store in stores if not specs_of(store, paths)]:
        beside = (file for store in abandoned for file in store.parent.iterdir() if is_spec_name(file.name))
        specs += [*beside, *map(Path, find_specs(path for path in paths if Path(path).is_dir()))]
    by_store = {spec.resolve().with_suffix(STORE_SUFFIX): spec for spec in specs}
    found = (
        moves_in(spec.with_suffix(STORE_SUFFIX), str(spec), cpu_target(), paths) for spec in by_store.values()
    )
    return {source.resolve() for each in found for source in (*each.sources, *each.maybe_used)}


def _keys(case: Case) -> frozenset[str] | None:
    """The keys that a case uses, or None if it does not run its checks at present."""
    plan = plan_case(case, cpu_target(), any_device=True, will_run=False)
    return None if isinstance(plan, CaseResult) or plan.verdict.fault else keys_used(plan)
