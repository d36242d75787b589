"""Recognize mutants that cannot affect any result."""

from __future__ import annotations

from functools import lru_cache

from specrun.kernels.builders.ptx_source import machine_code
from specrun.kernels.module import Module
from specrun.plan.ptx_edits import Edits, edited
from specrun.results import Position, Problem
from specrun.target import Target


def is_equivalent(edits: Edits, modules: dict[str, Module], target: Target) -> bool:
    """Whether CUDA's optimizing assembler produces identical machine code with and without the edits."""
    for key, changes in edits.items():
        text = modules[key].ptx or ""
        code = _machine_code(text, target)
        if code is None or code != _machine_code(edited(text, changes), target):
            return False
    return True


@lru_cache(maxsize=16)
def _machine_code(ptx: str, target: Target) -> bytes | None:
    try:
        return machine_code(ptx, Position(""), target)
    except Problem:
        return None
