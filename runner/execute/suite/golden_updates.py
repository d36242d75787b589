"""The parent's part in goldens: follow renamed cases, and record new goldens or keep them for a review."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.checks.goldens.manifest import DamagedGolden, recorded_case
from specrun.checks.goldens.pending import discard_pending, write_pending
from specrun.checks.goldens.record import accept, move_folders, unwritable
from specrun.execute.suite.golden_moves import GoldenMoves, cases_of, find_moves
from specrun.plan.naming import golden_folder
from specrun.results import CaseResult, Problem
from specrun.spec.case import Case

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.execute.settings import RunSettings
    from specrun.plan.model import Plan
    from specrun.target import Target

_NOT_ITS_OWN = ("golden_missing", "golden_stale")


class GoldenUpdater:
    """Handles the goldens of one run. It looks for moves only once a golden is missing or stale."""

    def __init__(self, settings: RunSettings, target: Target, roots: Sequence[str] = ()) -> None:
        self._settings, self._target, self._roots = settings, target, roots
        self._moves: dict[Path, GoldenMoves] = {}

    def redirected(self, plan: Plan) -> Plan:
        """The plan with its goldens where they really are, as far as that is known so far."""
        folder = golden_folder(plan.spec, plan.id)
        if not (found := self._moves.get(folder.parent)):
            return plan
        if move := found.moves.get(folder):
            state = "were moved from there" if self._settings.record else "stay there until `--update`"
            note = f"its goldens were recorded for `{move.former_id}` in `{move.source.parent}`, and {state}"
            source = folder if self._settings.record else move.source
            return replace(plan, verdict=replace(plan.verdict, goldens=source), notes=(*plan.notes, note))
        if doubts := found.in_doubt.get(folder):
            ids = tuple(map(recorded_case, doubts))
            return replace(plan, former_ids=ids)
        if folder in found.sources:  # which now belongs to another case
            absent = folder if self._settings.record else folder / "none"
            return replace(plan, verdict=replace(plan.verdict, goldens=absent))
        return plan

    def plan_to_rerun(self, plan: Plan, result: CaseResult) -> Plan | None:
        """If a case ran against the wrong folder, the plan with the right one. It may raise `Problem`."""
        store = golden_folder(plan.spec, plan.id).parent
        # Under `--set`, every id is new, and none is a case that was renamed.
        if self._settings.case_filter.sets or self._settings.buffers:
            return None
        if store not in self._moves and any(finding.kind in _NOT_ITS_OWN for finding in result.findings):
            self._moves[store] = found = moves_in(
                store, plan.spec, self._target, self._roots, self._settings.allow_python
            )
            if self._settings.record:
                apply_moves(found, result)
        return None if (redirected := self.redirected(plan)) is plan else redirected

    def finish(self, plan: Plan, outcome: CaseOutcome) -> CaseResult:
        """Record what the settings ask for, and return the case's result."""
        result, recording, settings = outcome.result, outcome.recording, self._settings
        if settings.pending:
            try:
                if recording:
                    write_pending(settings.pending, result, recording)
                else:
                    discard_pending(settings.pending, result)
            except OSError as error:
                return unwritable(result, settings.pending, error)
        if not (recording and settings.record):
            return result
        chosen = tuple(each for each in recording.goldens if settings.record == "all" or each.status == "new")
        return accept(result, replace(recording, goldens=chosen), golden_folder(plan.spec, plan.id))


def moves_in(
    store: Path, spec: str, target: Target, roots: Sequence[str] = (), allow_python: bool = False
) -> GoldenMoves:
    """The moves for one `.golden` folder. None are safe while one of its specs has an error."""
    cases = cases_of(store, [spec])
    valid = [case for case in cases if isinstance(case, Case)]
    return (
        find_moves(store, valid, target, roots, allow_python) if len(valid) == len(cases) else GoldenMoves()
    )


def apply_moves(found: GoldenMoves, result: CaseResult) -> None:
    """All are made at once, because one case's folder may contain another's goldens."""
    moves = [(move.source, move.folder, move.case_id) for move in found.moves.values()]
    try:
        move_folders(moves, keep=set().union(*found.in_doubt.values()))
    except (OSError, DamagedGolden) as error:
        raise Problem(*unwritable(result, moves[0][1].parent, error).findings[:1]) from None
