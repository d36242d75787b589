"""Let a condition guard an index, as in `x[i + 1] if i < n - 1 else 0`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from specrun.formula.library.functions import ELEMENTWISE
from specrun.formula.library.indexing import raw
from specrun.formula.library.operands import Array, broadcast, numbers
from specrun.formula.parsing.nodes import BinaryChain, Call, Conditional, Constant, Index, Node, Slice, Unary
from specrun.formula.scope import Value


def guarded_indices(branch: Node, is_taken: Array, value: Callable[[Node], Value]) -> dict[int, Value]:
    """By the `id` of their nodes, the branch's indices with 0 in the places where it is not taken."""
    guarded: dict[int, Value] = {}
    for pick in _picks(branch):
        keys = {id(key): numbers(value(key)) for key in pick.indices}
        if raw(value(pick.target)).ndim != len(keys) or any(key.dtype == bool for key in keys.values()):
            continue
        for key, places in keys.items():
            if places.ndim:
                broadcast(is_taken, places)
                guarded[key] = np.where(is_taken, places, 0)
    return guarded


def _picks(node: Node) -> Iterator[Index]:
    """The indexings whose each value reaches only its own place in the result."""
    if isinstance(node, Index):
        if not any(_spans_an_axis(key) for key in node.indices):
            yield node
    elif _keeps_places(node):
        for child in node.children:
            yield from _picks(child)


def _spans_an_axis(key: Node) -> bool:
    return isinstance(key, Slice) or (isinstance(key, Constant) and not isinstance(key.value, int))


def _keeps_places(node: Node) -> bool:
    if isinstance(node, BinaryChain):
        return "@" not in node.operators
    return isinstance(node, Unary | Conditional) or (isinstance(node, Call) and node.name in ELEMENTWISE)
