"""Explain why a mutant changed no buffer, from the values that its operation saw."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np

from specrun.data.contents import Contents
from specrun.dtypes import Scalar
from specrun.mutate.catalog import Mutant
from specrun.mutate.operations import SYNCHRONIZING, MutableOperation, is_literal
from specrun.plan.model import Plan
from specrun.values import decode

# What the cases were seen to do, and what a better case would have.
_Advice = tuple[str, str]

_TRUE_WHEN = {
    "<": {"less"},
    "<=": {"less", "equal"},
    ">": {"greater"},
    ">=": {"greater", "equal"},
    "==": {"equal"},
    "!=": {"less", "greater"},
}
_ORDERS = {"less", "equal", "greater"}
_PARTIAL_BLOCK = "A size that is not a multiple of the block"
_SIGNED = "Signed data, with values below zero,"
_MORE_BLOCKS = "A size that takes more than one block"
_NON_ZERO = "Data that is not zero"
# Larger buffers are not generated again just to describe them.
_MAX_BYTES = 16 << 20


def advise(mutant: Mutant, facts: Collection[str], plans: Sequence[Plan], line: str) -> str:
    """Advice for a surviving mutant. `facts` were true at least once in `plans`, which cover its `line`."""
    operation = next(iter(mutant.operations.values()))[0]
    if operation.kind in ("atomic", *SYNCHRONIZING) and mutant.mutation != "store":
        return _about_races(plans)
    about = _about_min_max_abs if operation.kind in ("abs", "min", "max") else _about_operands
    about = _about_comparison if operation.kind in _TRUE_WHEN else about
    found = (about(mutant, operation, facts) if facts else None) or _about_data(plans, line)
    return f"{found[0]}. {found[1]} would test it." if found else ""


def _about_races(plans: Sequence[Plan]) -> str:
    if all("race" in plan.allow for plan in plans):
        return "Races are not detected, because of `allow: [race]`."
    if all(launch.grid == launch.block == (1, 1, 1) for plan in plans for launch in plan.launches):
        return "Only one thread ran. A launch with more would test it."
    return "It caused no race. Either no case has threads share data here, or the code is not needed."


def _about_comparison(mutant: Mutant, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    wording, seen, true_when = mutant.wording, _ORDERS.intersection(facts), _TRUE_WHEN[operation.kind]
    origins = operation.origins[0] | operation.origins[1]
    is_last_block_full = "block" in origins and "data" not in origins and seen == {"less"}
    if mutant.mutation == "bound":
        fix = _PARTIAL_BLOCK if is_last_block_full else "A case in which the two are equal"
        return None if "equal" in seen else (f"In no case was {wording.left} equal to {wording.right}", fix)
    if seen - true_when if mutant.mutation == "always" else seen & true_when:
        return None
    evidence = f"No case made {wording.whole} {'false' if mutant.mutation == 'always' else 'true'}"
    if "data" in operation.origins[0] and "right not 0" not in facts and "left negative" not in facts:
        return evidence, _SIGNED if "left not 0" in facts else _NON_ZERO
    return evidence, _PARTIAL_BLOCK if is_last_block_full else "A case that does"


def _about_min_max_abs(mutant: Mutant, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    wording = mutant.wording
    is_against_zero = "right not 0" not in facts or "left not 0" not in facts
    if is_against_zero and "left negative" not in facts and "right negative" not in facts:
        return f"In no case did {wording.whole} meet a value below zero", _SIGNED
    for fact, order in (("less", "below"), ("greater", "above")) if operation.kind != "abs" else ():
        if fact not in facts:
            return f"In no case was {wording.left} {order} {wording.right}", "A case in which it is"
    return None


def _about_operands(mutant: Mutant, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    if mutant.mutation == "constant" and operation.kind in ("+", "-"):
        return None
    for place, side in reversed(list(enumerate(("left", "right")[: len(operation.operands)]))):
        name = getattr(mutant.wording, side)
        if is_literal(operation.operands[place]):
            continue
        if f"{side} not 0" not in facts:
            return f"In every case {name} was 0", _fix_for_zero(mutant, operation, place)
        if operation.kind in ("*", "/", "fma") and f"{side} not 1" not in facts:
            return f"In every case {name} was 1", "Another value"
    return None


def _fix_for_zero(mutant: Mutant, operation: MutableOperation, place: int) -> str:
    origins = operation.origins[place]
    if place == 0 and mutant.wording.sign.endswith("=") and "[" not in mutant.wording.left:
        return "A size at which a thread comes here more than once"
    if "data" in origins or operation.is_float:
        return _NON_ZERO
    return _MORE_BLOCKS if "block" in origins else "A case in which it is not"


def _about_data(plans: Sequence[Plan], line: str) -> _Advice | None:
    named = set(re.findall(r"\w+", line))
    for name in (name for name in plans[0].dataset.buffers if name in named):
        values = {_only_value(plan, name) for plan in plans}
        if None in values:
            continue
        buffers = [plan.dataset.buffers[name] for plan in plans]
        if all(buffer.read_only and buffer.nbytes == buffer.type.size for buffer in buffers):
            return f"`{name}` has only one value", "A larger size"
        return f"Every value of `{name}` starts as {' or '.join(sorted(map(str, values))[:3])}", "Random data"
    return None


def _only_value(plan: Plan, name: str) -> str | None:
    """The value that fills a buffer at the start, or None if its values differ."""
    buffer = plan.dataset.buffers.get(name)
    if not buffer or not buffer.initial or not isinstance(buffer.type, Scalar):
        return None
    if not 0 < buffer.nbytes <= _MAX_BYTES:
        return None
    values = np.ravel(decode(buffer.type, Contents(plan.dataset).initial(name).array))
    return f"{values[0]:g}" if (values == values[0]).all() else None
