"""Compile a case so that its PTX follows its source.

Optimised PTX has loops unrolled, bounds rewritten and library code mixed in, so a change to it would be a bug
that nobody could write. Without optimisation each operator of the source is one instruction.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from specrun.kernels.builders.ptx_source import machine_code
from specrun.kernels.module import Module
from specrun.mutate.edits import Edits, edited, with_modules, with_ptx
from specrun.plan.model import Plan
from specrun.results import Position, Problem
from specrun.spec.case import Case
from specrun.spec.models.forms import Text
from specrun.target import Target

# Without the word `debug` in the target, products and sums are fused as they are in the optimised kernel.
_FOR_DEBUGGERS = re.compile(r"(?<=\w), debug$|\.section\s+\.debug\w+\s*\{[^}]*\}", re.MULTILINE)


def unoptimised(case: Case) -> Case:
    modules = {
        name: module.model_copy(update={"options": (*module.options, Text("-G", module.at))})
        for name, module in case.body.modules.items()
    }
    return replace(case, body=case.body.model_copy(update={"modules": modules}))


def without_debug_data(plan: Plan) -> Plan:
    return with_modules(plan, _slimmed)


@lru_cache(maxsize=256)
def _slimmed(module: Module) -> Module:
    if module.ptx_origin or not module.ptx:
        return module
    return with_ptx(module, _FOR_DEBUGGERS.sub("", module.ptx))


def alters_nothing(edits: Edits, modules: dict[str, Module], target: Target) -> bool:
    """Whether CUDA's optimising assembler makes the very same machine code with and without the edits."""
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
