"""Compile a case without optimization, so that its PTX follows its source.

Optimized PTX has loops unrolled, bounds rewritten and library code mixed in, so a mutation of it would not
match any mistake in the source. Without optimization, each operator of the source is one instruction.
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

# Without `debug` in the PTX target, multiplies and adds are fused as they are in the optimized kernel.
_FOR_DEBUGGERS = re.compile(r"(?<=\w), debug$|\.section\s+\.debug\w+\s*\{[^}]*\}", re.MULTILINE)


def with_debug_option(case: Case) -> Case:
    modules = {
        name: module.model_copy(update={"options": (*module.options, Text("-G", module.at))})
        for name, module in case.body.modules.items()
    }
    return replace(case, body=case.body.model_copy(update={"modules": modules}))


def without_debug_data(plan: Plan) -> Plan:
    return with_modules(plan, _stripped)


@lru_cache(maxsize=256)
def _stripped(module: Module) -> Module:
    if module.ptx_origin or not module.ptx:
        return module
    return with_ptx(module, _FOR_DEBUGGERS.sub("", module.ptx))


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
