"""Evaluate an element-wise formula for one chunk of its target, so that large data needs little memory."""

from __future__ import annotations

import numpy as np

from specrun.dtypes import dense_strides
from specrun.formula.evaluation.interpreter import Interpreter
from specrun.formula.library.functions import ELEMENTWISE, FUNCTIONS, SPECIAL_FORMS
from specrun.formula.library.indexing import stored_array, with_type_of
from specrun.formula.parsing.formula import uses_index
from specrun.formula.parsing.nodes import (
    SNAPSHOT_FUNCTIONS,
    Attribute,
    BinaryChain,
    Call,
    Constant,
    FormulaError,
    Identifier,
    Index,
    ListLiteral,
    Node,
    Unary,
    size_query_subject,
    walk,
)
from specrun.formula.scope import Scope, Value


def _is_operand(node: Node) -> bool:
    """Return whether a node is evaluated in full, and only then cut to the chunk."""
    if isinstance(node, Call):
        return node.name in SNAPSHOT_FUNCTIONS or size_query_subject(node) is not None
    return isinstance(node, Index | Attribute) or (isinstance(node, Identifier) and node.name != "i")


def is_elementwise(node: Node, scope: Scope) -> bool:
    """Return whether each element of the result needs only the same element of each operand."""
    if (
        scope.shape is None
        or isinstance(node, ListLiteral)
        or (isinstance(node, BinaryChain) and "@" in node.operators)
    ):
        return False
    if _is_operand(node):
        return _is_cheap(node) and not uses_index(node) and _shape_of(node, scope) in ((), scope.shape)
    if isinstance(node, Call) and node.name not in ELEMENTWISE and node.name in (*FUNCTIONS, *SPECIAL_FORMS):
        return node.name == "index" and all(map(_is_cheap, node.children))
    if isinstance(node, Call) and node.name == "round" and len(node.children) > 1:
        return (
            _is_cheap(node.children[1])
            and _shape_of(node.children[1], scope) == ()
            and is_elementwise(node.children[0], scope)
        )
    return all(is_elementwise(child, scope) for child in node.children)


def _is_cheap(operand: Node) -> bool:
    """Return whether it only names, measures or views data, and so may be evaluated again for each chunk."""
    return all(isinstance(part, Constant | Identifier | Unary) or _is_operand(part) for part in walk(operand))


def _shape_of(operand: Node, scope: Scope) -> tuple[int, ...] | None:
    if isinstance(operand, Call) and operand.name in SNAPSHOT_FUNCTIONS and len(operand.arguments) == 1:
        operand = operand.arguments[0]
    try:
        value = Interpreter(scope).shape_and_type(operand)
        return () if isinstance(value, str) else stored_array(value).shape
    except FormulaError:
        return None


class ChunkInterpreter(Interpreter):
    """Evaluates a formula for the target's flat indices from `start` up to `stop`."""

    def __init__(self, scope: Scope, start: int, stop: int) -> None:
        super().__init__(scope)
        self.unchunked = Interpreter(scope)
        self.start, self.stop = start, stop

    def value(self, node: Node) -> Value:
        if not _is_operand(node) or id(node) in (self.overrides or ()):
            return super().value(node)
        if (
            isinstance(node, Identifier)
            and (rows := self.scope.rows(node.name, self.start, self.stop)) is not None
        ):
            return rows
        value = self.unchunked.value(node)
        if value is None or isinstance(value, int | float | str) or not (array := stored_array(value)).ndim:
            return value
        flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
        return with_type_of(value, flat[self.start : self.stop])

    def flat_index(self) -> Value:
        return np.arange(self.start, self.stop)

    def axis_index(self, axis: int, shape: tuple[int, ...]) -> Value:
        return np.arange(self.start, self.stop) // max(dense_strides(shape)[axis], 1) % max(shape[axis], 1)
