"""Find the instructions that run only between two barriers with no write to shared memory between them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from specrun.ptx.analysis.control_flow import BasicBlock
from specrun.ptx.analysis.graphs import reachable
from specrun.ptx.syntax import Instruction

_OTHER_SPACES = frozenset(("global", "local", "param"))


def _is_barrier(instruction: Instruction) -> bool:
    return instruction.opcode in ("bar", "barrier") and "warp" not in instruction.modifiers


def _may_write_shared(instruction: Instruction) -> bool:
    is_store = instruction.opcode in ("st", "atom", "red", "stmatrix") or "store" in instruction.modifiers
    return instruction.opcode == "cp" or (is_store and _OTHER_SPACES.isdisjoint(instruction.modifiers))


def apart_from_shared_writes(blocks: Sequence[BasicBlock]) -> set[tuple[int, int]]:
    """Return the text spans of the instructions that cannot race with a write to shared memory.

    That is true only while all the warps of a block wait at the same barrier instruction each time, and the
    function calls no other.
    """
    edges: list[tuple[str, str]] = []
    starts, writes, spans = ["0.0"], [], {}
    for index, block in enumerate(blocks):
        points = [f"{index}.{place}" for place in range(len(block.instructions) + 1)]
        for instruction, (before, after) in zip(block.instructions, pairwise(points), strict=True):
            spans[before] = instruction.span
            starts += [after] * _is_barrier(instruction)
            writes += [before] * _may_write_shared(instruction)
            edges += [(before, after)] * (not _is_barrier(instruction) or instruction.guard is not None)
        edges += [(points[-1], f"{successor}.0") for successor in block.successors]
    before_writes = reachable(writes, ((after, before) for before, after in edges))
    beside_writes = reachable(before_writes.intersection(starts), edges)
    return {span for point, span in spans.items() if point not in beside_writes}
