"""Let a condition guard an index, as in `x[i + 1] if i < n - 1 else 0`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from specrun.formula.library.functions import ELEMENTWISE
from specrun.formula.library.indexing import stored_array
from specrun.formula.library.operands import Array, broadcast, numbers
from specrun.formula.parsing.nodes import BinaryChain, Call, Conditional, Constant, Index, Node, Slice, Unary
from specrun.formula.scope import Value


def guarded_indices(branch: Node, is_taken: Array, value: Callable[[Node], Value]) -> dict[int, Value]:
    """Return a branch's index arrays with 0 wherever the branch is not taken, keyed by node `id`."""
    guarded: dict[int, Value] = {}
    for indexing in _elementwise_indexings(branch):
        keys = {id(key): numbers(value(key)) for key in indexing.indices}
        if stored_array(value(indexing.target)).ndim != len(keys) or any(
            key.dtype == bool for key in keys.values()
        ):
            continue
        for key, indices in keys.items():
            if indices.ndim:
                broadcast(is_taken, indices)
                guarded[key] = np.where(is_taken, indices, 0)
    return guarded


def _elementwise_indexings(node: Node) -> Iterator[Index]:
    """Yield each indexing whose elements affect only the same elements of the result."""
    if isinstance(node, Index):
        if not any(_spans_an_axis(key) for key in node.indices):
            yield node
    elif _is_elementwise(node):
        for child in node.children:
            yield from _elementwise_indexings(child)


def _spans_an_axis(key: Node) -> bool:
    return isinstance(key, Slice) or (isinstance(key, Constant) and not isinstance(key.value, int))


def _is_elementwise(node: Node) -> bool:
    if isinstance(node, BinaryChain):
        return "@" not in node.operators
    return isinstance(node, Unary | Conditional) or (isinstance(node, Call) and node.name in ELEMENTWISE)
