"""Why a bug that changed no buffer went unseen, going by the values that its operation met."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np

from specrun.data.contents import Contents
from specrun.dtypes import Scalar
from specrun.mutate.bugs import Bug
from specrun.mutate.operations import MutableOperation, is_literal
from specrun.plan.model import Plan
from specrun.values import decode

# What was seen, and what would change it.
_Advice = tuple[str, str]

_HOLDS_WHEN = {
    "<": {"less"},
    "<=": {"less", "equal"},
    ">": {"greater"},
    ">=": {"greater", "equal"},
    "==": {"equal"},
    "!=": {"less", "greater"},
}
_ORDERS = {"less", "equal", "greater"}
_RAGGED = "A size that is no multiple of the block"
_SIGNED = "Signed data, with values below zero,"
_MORE_BLOCKS = "A size that takes more than one block"
_NON_ZERO = "Data that is not zero"
# Larger data is not made a second time just to be described.
_MOST_BYTES = 16 << 20


def advise(bug: Bug, facts: Collection[str], plans: Sequence[Plan], line: str) -> str:
    """`facts` held at least once in `plans`, the cases that reach the bug's source `line`."""
    operation = next(iter(bug.operations.values()))[0]
    if operation.kind in ("barrier", "atomic") and bug.mutation != "store":
        return _about_races(plans)
    about = _about_choice if operation.kind in ("abs", "min", "max") else _about_operands
    about = _about_test if operation.kind in _HOLDS_WHEN else about
    found = (about(bug, operation, facts) if facts else None) or _about_data(plans, line)
    return f"{found[0]}. {found[1]} would put it to the test." if found else ""


def _about_races(plans: Sequence[Plan]) -> str:
    if all("race" in plan.allow for plan in plans):
        return "Races are not looked for, because of `allow: [race]`."
    if all(launch.grid == launch.block == (1, 1, 1) for plan in plans for launch in plan.launches):
        return "Only one thread ran. A launch with more would put it to the test."
    return "No race came of it. Either no case has threads meet at the same data here, or it is not needed."


def _about_test(bug: Bug, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    words, seen, holds = bug.words, _ORDERS.intersection(facts), _HOLDS_WHEN[operation.kind]
    origins = operation.origins[0] | operation.origins[1]
    is_last_block_full = "block" in origins and "data" not in origins and seen == {"less"}
    if bug.mutation == "bound":
        mend = _RAGGED if is_last_block_full else "A case in which the two are equal"
        return None if "equal" in seen else (f"In no case was {words.left} equal to {words.right}", mend)
    if seen - holds if bug.mutation == "always" else seen & holds:
        return None
    evidence = f"No case made {words.whole} {'false' if bug.mutation == 'always' else 'true'}"
    if "data" in operation.origins[0] and "right not 0" not in facts and "left negative" not in facts:
        return evidence, _SIGNED if "left not 0" in facts else _NON_ZERO
    return evidence, _RAGGED if is_last_block_full else "A case that does"


def _about_choice(bug: Bug, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    words = bug.words
    is_against_zero = "right not 0" not in facts or "left not 0" not in facts
    if is_against_zero and "left negative" not in facts and "right negative" not in facts:
        return f"In no case did {words.whole} meet a value below zero", _SIGNED
    for fact, order in (("less", "below"), ("greater", "above")) if operation.kind != "abs" else ():
        if fact not in facts:
            return f"In no case was {words.left} {order} {words.right}", "A case in which it is"
    return None


def _about_operands(bug: Bug, operation: MutableOperation, facts: Collection[str]) -> _Advice | None:
    if bug.mutation == "constant" and operation.kind in ("+", "-"):
        return None
    for place, side in reversed(list(enumerate(("left", "right")[: len(operation.operands)]))):
        name = getattr(bug.words, side)
        if is_literal(operation.operands[place]):
            continue
        if f"{side} not 0" not in facts:
            return f"In every case {name} was 0", _mend_for_zero(bug, operation, place)
        if operation.kind in ("*", "/", "fma") and f"{side} not 1" not in facts:
            return f"In every case {name} was 1", "Another value"
    return None


def _mend_for_zero(bug: Bug, operation: MutableOperation, place: int) -> str:
    origins = operation.origins[place]
    if place == 0 and bug.words.sign.endswith("=") and "[" not in bug.words.left:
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
            return f"`{name}` holds only one value", "A larger size"
        return f"Every value of `{name}` starts as {' or '.join(sorted(map(str, values))[:3])}", "Random data"
    return None


def _only_value(plan: Plan, name: str) -> str | None:
    """The one value that fills a buffer at the start."""
    buffer = plan.dataset.buffers.get(name)
    if not buffer or not buffer.initial or not isinstance(buffer.type, Scalar):
        return None
    if not 0 < buffer.nbytes <= _MOST_BYTES:
        return None
    values = np.ravel(decode(buffer.type, Contents(plan.dataset).initial(name).array))
    return f"{values[0]:g}" if (values == values[0]).all() else None
