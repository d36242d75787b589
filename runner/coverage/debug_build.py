"""Compile a case without optimization, so that its PTX follows its source.

Optimized PTX has loops unrolled, bounds rewritten and library code mixed in, so its branches and
operations are not those of the source. Without optimization, each operator is one instruction.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from specrun.kernels.module import Module
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import with_launches, with_modules, with_ptx
from specrun.plan.sources import TRITON_SUFFIX
from specrun.spec.case import Case
from specrun.spec.models.forms import Text

# Without `debug` in the PTX target, multiplies and adds are fused as they are in the optimized kernel.
_FOR_DEBUGGERS = re.compile(r"(?<=\w), debug$|\.section\s+\.debug\w+\s*\{[^}]*\}", re.MULTILINE)
# Unoptimized code may take this many times as long as a spec's `timeout` allows.
_SLOWDOWN = 10


def has_triton(case: Case) -> bool:
    """Whether a case has a Triton module, of which there is no unoptimized build."""
    files = (module.file.text for module in case.body.modules.values() if module.file)
    return any(file.lower().endswith(TRITON_SUFFIX) for file in files)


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


def with_more_time(plan: Plan) -> Plan:
    if plan.verdict.fault and plan.verdict.fault.kind == "timeout":
        return plan
    return with_launches(plan, lambda launch: replace(launch, timeout=launch.timeout * _SLOWDOWN))
