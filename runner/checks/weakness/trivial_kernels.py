"""The trivial kernels that checks are tried against. Each is named by the words that complete "if it ..."."""

from __future__ import annotations

from dataclasses import dataclass

from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.buffers import Item

NOTHING = "did nothing"
ZEROS = "wrote only zeros"
NANS = "wrote only NaN"
ANYTHING = "wrote anything at all"

# Larger buffers are not tried as the source of a copy, nor replaced in a formula over results.
MAX_BYTES = 4 << 20
_MAX_SOURCES = 4


@dataclass(frozen=True)
class ProbeResult:
    """The trivial kernels that pass one check.

    `passing` is None if the check says nothing about what any kernel writes. `weakness` is set if the check
    is weak whatever the case's other checks prove. It completes "this check ...".
    """

    passing: frozenset[str] | None = frozenset()
    weakness: str = ""


def copied(source: str) -> str:
    return f"only copied `{source}`"


def sources_for(target: Item, snapshot: Snapshot) -> list[Item]:
    """The inputs that a kernel could copy into the target."""
    alike = (
        item
        for item in snapshot.items_by_name.values()
        if item.initial and item is not target and item.type == target.type and item.nbytes == target.nbytes
    )
    return list(alike)[:_MAX_SOURCES] if target.nbytes <= MAX_BYTES else []
