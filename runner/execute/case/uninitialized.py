"""Tell whether loads of memory that was never written matter, and name one that does."""

from __future__ import annotations

from bisect import bisect_left
from functools import partial

from specrun.devices.protocol import SessionSettings, Substitute
from specrun.execute.case.plan_runner import PlanRunner, RunRecord
from specrun.results import Finding


def uninitialized(bench: PlanRunner, first: RunRecord) -> Finding | None:
    """Gives those loads other values. If something checked moves, or a fault comes or goes, they matter."""
    if "uninitialized" in bench.plan.allow:
        return None
    allowing = {name for name, item in bench.plan.dataset.items.items() if "uninitialized" in item.allow}
    loads = [load for load, finding in first.uninitialized_loads.items() if finding.buffer not in allowing]
    # Zero first: a large value is the more likely to send a loop on for hours.
    swaps: tuple[Substitute, ...] = ("zero", "large") if loads else ()
    for swap in swaps:
        matter = partial(_matter, bench, first, swap, loads)
        if matter(len(loads)):
            # The shortest run of loads that makes a difference ends with one that does.
            return first.uninitialized_loads[loads[bisect_left(range(1, len(loads)), True, key=matter)]]
    return None


def _matter(bench: PlanRunner, first: RunRecord, swap: Substitute, loads: list[int], count: int) -> bool:
    other = bench.run(
        SessionSettings(substituted_loads=frozenset(loads[:count]), substitute=swap), None, first.ended_after
    )
    if _faults(other) != _faults(first):
        return True
    return any(other.digests.get(label) != trace for label, trace in first.digests.items())


def _faults(trial: RunRecord) -> list[object]:
    return [(finding.kind, finding.position) for finding in trial.faults]
