"""Finds the goldens of cases whose ids have changed, by the fingerprint of their inputs.

A case's folder is named after its id, which changes when the case or its spec is renamed, when the matrix is
reordered or gains an axis, or when unnamed cases are renumbered. A folder that its own case no longer
matches belongs to the case that does match it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

from specrun.checks.goldens.fingerprint import InputFingerprint, fingerprint_inputs
from specrun.checks.goldens.manifest import DamagedGolden, ManifestEntry, read_manifest, recorded_case
from specrun.checks.goldens.unused import keys_used
from specrun.data.contents import Contents
from specrun.encoding import decode_text
from specrun.execute.suite.discovery import SPEC_SUFFIXES, is_ignored
from specrun.plan.build import plan_case
from specrun.plan.naming import golden_folder
from specrun.plan.sources import TRITON_SUFFIX
from specrun.results import CaseResult, Problem
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.spec import CaseBody
from specrun.target import Target

STORE_SUFFIX = ".golden"
_SPEC_KEY = re.compile(r"""^[ {]*["']?(modules|extends|launches|buffers)["']? *:""", re.MULTILINE)


@dataclass(frozen=True)
class CaseGoldens:
    """What a case needs of a golden folder: the keys that it may look up, and its inputs."""

    keys: frozenset[str]
    inputs: InputFingerprint

    def matches(self, entries: Mapping[str, ManifestEntry]) -> bool:
        return any(
            key in self.keys and not self.inputs.change_from(each.inputs) for key, each in entries.items()
        )


@dataclass(frozen=True)
class GoldenMove:
    """The goldens of the case `case_id` are in `source`, under the id `former_id`, and belong in `folder`."""

    case_id: str
    former_id: str
    source: Path
    folder: Path


@dataclass(frozen=True)
class GoldenMoves:
    """The moves for the cases that share one `.golden` folder, by each case's own folder.

    `in_doubt` has, for a case that matches several different goldens equally well, the folders of those.
    `maybe_used` are folders that may belong to a case whose inputs are unknown without `--allow-python`.
    """

    moves: Mapping[Path, GoldenMove] = field(default_factory=dict)
    in_doubt: Mapping[Path, tuple[Path, ...]] = field(default_factory=dict)
    maybe_used: tuple[Path, ...] = ()

    @property
    def sources(self) -> set[Path]:
        return {move.source for move in self.moves.values()}.union(*self.in_doubt.values())


def find_moves(
    store: Path, cases: Sequence[Case], target: Target, roots: Sequence[str] = (), allow_python: bool = False
) -> GoldenMoves:
    """`cases` are all that use `store`. Goldens that have lost their spec are sought under `roots` too."""
    stores = dict.fromkeys([store, *_abandoned(store, roots)])
    folders = {folder: entries for each in stores for folder, entries in _manifests(each)}
    own = {golden_folder(case.spec, case.id): case for case in cases}
    needs = cache(lambda folder: goldens_of(own[folder], target, allow_python))

    def is_free(folder: Path) -> bool:
        need = needs(folder) if folder in own else None
        return folder not in own or (need is not None and not need.matches(folders[folder]))

    free = list(filter(is_free, folders))
    former_ids = {folder: recorded_case(folder) for folder in free}
    by_data: dict[str, list[Path]] = {}
    for folder in free:
        for data in {entry.inputs.data for entry in folders[folder].values()}:
            by_data.setdefault(data, []).append(folder)
    moves, in_doubt = {}, {}
    for folder, case in own.items() if free else ():
        if not (need := needs(folder)) or need.matches(folders.get(folder, {})):
            continue
        fitting = [each for each in by_data.get(need.inputs.data, ()) if need.matches(folders[each])]
        scores = {each: (each.parent == store, *_likeness(case.id, former_ids[each])) for each in fitting}
        best = [each for each in fitting if scores[each] == max(scores.values())]
        if len({_checksums(folders[each]) for each in best}) > 1:
            in_doubt[folder] = tuple(best)
        elif best:
            moves[folder] = GoldenMove(case.id, former_ids[best[0]], best[0], folder)
    unplaced = (case.body for folder, case in own.items() if folder not in folders and not allow_python)
    is_unknown = any(_needs_python(body) and _has_goldens(body) for body in unplaced)
    return GoldenMoves(moves, in_doubt, tuple(free) if is_unknown else ())


def _needs_python(body: CaseBody) -> bool:
    files = (module.file.text for module in body.modules.values() if module.file)
    is_triton = any(file.lower().endswith(TRITON_SUFFIX) for file in files)
    return is_triton or bool(body.requires and body.requires.allow_python)


def _has_goldens(part: CaseBody | LaunchSpec) -> bool:
    return any(each.golden for each in part.expect.values()) or any(map(_has_goldens, part.launches or ()))


def goldens_of(case: Case, target: Target, allow_python: bool = False) -> CaseGoldens | None:
    """What a case needs, or None if that is unknown because it is skipped, broken or expects a fault."""
    plan = plan_case(case, target, allow_python=allow_python, any_device=True, will_run=False)
    if isinstance(plan, CaseResult) or not plan.verdict.goldens:
        return None
    try:
        return CaseGoldens(keys_used(plan), fingerprint_inputs(plan, Contents(plan.dataset)))
    except Problem:
        return None


def cases_of(store: Path, named: Sequence[str] = ()) -> list[Case | CaseResult]:
    """The cases of the specs that a `.golden` folder belongs to. `named` files always count as specs."""
    return [case for spec in specs_of(store, named) for case in load(str(spec), {})]


def specs_of(store: Path, named: Sequence[str] = ()) -> list[Path]:
    """A spec's file may have any suffix, so a file of the same stem counts if it has a spec's keys."""
    given = {Path(path).resolve() for path in named}
    namesakes = (
        file for file in sorted(store.parent.iterdir()) if file.stem == store.stem and file.is_file()
    )
    return [
        file
        for file in namesakes
        if file.suffix.lower() in SPEC_SUFFIXES or file.resolve() in given or _has_spec_keys(file)
    ]


def stores_under(path: Path) -> Iterator[Path]:
    """The `.golden` folders under a folder, or that of a spec."""
    if not path.is_dir() or path.suffix == STORE_SUFFIX:
        yield from filter(Path.is_dir, [path.with_name(path.stem + STORE_SUFFIX)])
        return
    for folder, folders, _ in os.walk(path):
        yield from (Path(folder, name) for name in sorted(folders) if name.endswith(STORE_SUFFIX))
        folders[:] = sorted(name for name in folders if not is_ignored(name))


def _has_spec_keys(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return bool(_SPEC_KEY.search(decode_text(stream.read(1 << 20))))
    except OSError:
        return True


def _abandoned(store: Path, roots: Sequence[str]) -> Iterator[Path]:
    """The `.golden` folders that have lost their spec: those beside `store`, or at any depth under a root."""
    beside = sorted(store.parent.glob(f"*{STORE_SUFFIX}"))
    for each in chain(beside, *(stores_under(Path(root)) for root in roots)):
        if each.is_dir() and each.resolve() != store.resolve() and not specs_of(each):
            yield store.with_name(each.name) if each.parent.resolve() == store.parent.resolve() else each


def _manifests(store: Path) -> Iterator[tuple[Path, dict[str, ManifestEntry]]]:
    for folder in sorted(store.iterdir()) if store.is_dir() else ():
        try:
            if not folder.is_symlink() and (entries := read_manifest(folder)):
                yield folder, entries
        except DamagedGolden:
            continue


def _likeness(case_id: str, former_id: str) -> tuple[int, int]:
    """How many parts two ids share, such as `n=4`, and then how many of their values."""
    ours, theirs = (set(re.split(r"[\[\],]", each)) for each in (case_id, former_id))
    values = ({part.rpartition("=")[2] for part in parts} for parts in (ours, theirs))
    return len(ours & theirs), len(set.intersection(*values))


def _checksums(entries: Mapping[str, ManifestEntry]) -> frozenset[tuple[str, str]]:
    return frozenset((key, entry.sha256) for key, entry in entries.items())
