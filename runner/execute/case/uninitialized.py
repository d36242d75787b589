"""Find out whether reads of uninitialized memory affect a case's results, and name one that does."""

from __future__ import annotations

from bisect import bisect_left
from functools import partial

from specrun.devices.protocol import SessionSettings, Substitute
from specrun.execute.case.plan_runner import PlanRunner, RunRecord
from specrun.results import Finding


def find_uninitialized_read(runner: PlanRunner, first: RunRecord) -> Finding | None:
    """Rerun the case with other values for the uninitialized bytes, and return a read that matters.

    A read matters if a checked value changes, or if a fault appears or disappears.
    """
    if "uninitialized" in runner.plan.allow:
        return None
    allowing = {name for name, item in runner.plan.dataset.items.items() if "uninitialized" in item.allow}
    loads = [load for load, finding in first.uninitialized_loads.items() if finding.buffer not in allowing]
    # Try zero first, because a large value is more likely to make a loop run for hours.
    substitutes: tuple[Substitute, ...] = ("zero", "large") if loads else ()
    for substitute in substitutes:
        matter = partial(_loads_matter, runner, first, substitute, loads)
        if matter(len(loads)):
            # Bisect for the shortest prefix of the loads that matters. Its last load is the cause.
            return first.uninitialized_loads[loads[bisect_left(range(1, len(loads)), True, key=matter)]]
    return None


def _loads_matter(
    runner: PlanRunner, first: RunRecord, substitute: Substitute, loads: list[int], count: int
) -> bool:
    other = runner.run(
        SessionSettings(substituted_loads=frozenset(loads[:count]), substitute=substitute),
        None,
        first.ended_after,
    )
    if _faults(other) != _faults(first):
        return True
    return any(other.digests.get(label) != trace for label, trace in first.digests.items())


def _faults(record: RunRecord) -> list[object]:
    return [(finding.kind, finding.position) for finding in record.faults]
