"""Matches pending goldens with the specs on this machine, and records the accepted ones with no launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from specrun.checks.goldens.files import open_golden, verify
from specrun.checks.goldens.manifest import DamagedGolden, ManifestEntry, read_manifest
from specrun.checks.goldens.pending import PendingOutput, read_pending
from specrun.checks.goldens.record import Recording, commit
from specrun.execute.suite.golden_moves import GoldenMoves, goldens_of
from specrun.execute.suite.golden_updates import apply_moves, moves_in
from specrun.plan.naming import golden_folder
from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.target import cpu_target


@dataclass(frozen=True)
class ReviewItem:
    """A pending output of a case here. `current` is the folder that has its goldens now.

    `remark` is something that the reviewer should know before deciding.
    """

    output: PendingOutput
    case: Case
    current: Path
    remark: str = ""


@dataclass
class ReviewQueue:
    """What there is to review, and why each other pending output of these specs cannot be accepted."""

    items: list[ReviewItem] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


def review_queue(
    cases: Sequence[Case],
    pending: Path,
    roots: Sequence[str] = (),
    is_fresh: bool = False,
    allow_python: bool = False,
) -> ReviewQueue:
    """The pending outputs of these cases, in their order. `is_fresh` if they have just been run here."""
    by_id: dict[str, list[Case]] = defaultdict(list)
    for each in cases:
        by_id[each.id].append(each)
    moves = cache(lambda store, spec: moves_in(store, spec, cpu_target(), roots, allow_python))
    needs = cache(lambda case: None if is_fresh else goldens_of(case, cpu_target(), allow_python))
    queue = ReviewQueue()
    for output in read_pending(pending):
        if not (case := _case_of(output, by_id[output.case_id])):
            continue
        folder = golden_folder(case.spec, case.id)
        found = GoldenMoves() if output.status == "new" else moves(folder.parent, case.spec)
        current = move.source if (move := found.moves.get(folder)) else folder
        old = _entries(current)
        if output.status != "restored" and all(old.get(new.key) == new.entry for new in output.goldens):
            continue
        what = f"`{output.name}` of {case.id}"
        if (need := needs(case)) and (changed := need.inputs.change_from(output.goldens[0].entry.inputs)):
            queue.refused.append(f"{what} is out of date: the case's {changed} changed after that run")
        elif damage := _damage(output):
            queue.refused.append(f"{what} cannot be used: {damage}")
        else:
            is_same = all(getattr(old.get(new.key), "sha256", None) == new.replaces for new in output.goldens)
            remark = (
                "" if is_same or is_fresh else "The golden here is not the one that this was compared with."
            )
            queue.items.append(ReviewItem(output, case, current, remark))
    order = {case: place for place, case in enumerate(cases)}
    queue.items.sort(key=lambda item: order[item.case])
    return queue


def record_accepted(
    items: Iterable[ReviewItem],
    roots: Sequence[str] = (),
    follows_moves: bool = True,
    allow_python: bool = False,
) -> None:
    """Record these outputs. Raises `OSError`, `DamagedGolden` or `Problem` if a folder cannot be written."""
    settled: set[Path] = set()
    for item in items:
        case, folder = item.case, golden_folder(item.case.spec, item.case.id)
        if follows_moves and folder.parent not in settled:
            settled.add(folder.parent)
            found = moves_in(folder.parent, case.spec, cpu_target(), roots, allow_python)
            apply_moves(found, CaseResult(case.id, case.spec, "failed"))
        commit(folder, Recording(case.id, item.output.goldens))


def _case_of(output: PendingOutput, namesakes: list[Case]) -> Case | None:
    """The case whose spec's path ends like the recorded one. The two may start in different folders."""
    recorded = Path(output.spec).parts[::-1]

    def common_ending(case: Case) -> int:
        pairs = zip(Path(case.spec).resolve().parts[::-1], recorded, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    # A relative path must match in full, or `a/blur.yaml` could be taken for `b/blur.yaml`.
    least = (
        1 if Path(output.spec).is_absolute() else len(list(takewhile(lambda part: part != "..", recorded)))
    )
    best = max(map(common_ending, namesakes), default=0)
    found = [case for case in namesakes if common_ending(case) == best >= least]
    return found[0] if len(found) == 1 else None


def _entries(folder: Path) -> dict[str, ManifestEntry]:
    try:
        return read_manifest(folder)
    except DamagedGolden:
        return {}


def _damage(output: PendingOutput) -> str:
    try:
        for golden in output.goldens:
            verify(golden.file.parent, golden.entry, open_golden(golden.file.parent, golden.entry))
    except DamagedGolden as damage:
        return str(damage)
    return ""
