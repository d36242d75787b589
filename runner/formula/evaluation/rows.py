"""Work out an element-wise formula for a part of its target, so that large data needs little memory."""

from __future__ import annotations

from math import prod

import numpy as np

from specrun.formula.evaluation.interpreter import Interpreter
from specrun.formula.library.functions import ELEMENTWISE, FUNCTIONS, SPECIAL_FORMS
from specrun.formula.library.indexing import raw, with_type_of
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
    measured,
    walk,
)
from specrun.formula.scope import Scope, Value


def _is_operand(node: Node) -> bool:
    """Whether a node is worked out whole, and then cut to the rows."""
    if isinstance(node, Call):
        return node.name in SNAPSHOT_FUNCTIONS or measured(node) is not None
    return isinstance(node, Index | Attribute) or (isinstance(node, Identifier) and node.name != "i")


def is_elementwise(node: Node, scope: Scope) -> bool:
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
    """Whether it only names, measures or views data, and so may be worked out again for each part."""
    return all(isinstance(part, Constant | Identifier | Unary) or _is_operand(part) for part in walk(operand))


def _shape_of(operand: Node, scope: Scope) -> tuple[int, ...] | None:
    if isinstance(operand, Call) and operand.name in SNAPSHOT_FUNCTIONS and len(operand.arguments) == 1:
        operand = operand.arguments[0]
    try:
        value = Interpreter(scope).outline(operand)
        return () if isinstance(value, str) else raw(value).shape
    except FormulaError:
        return None


class Rows(Interpreter):
    def __init__(self, scope: Scope, start: int, stop: int) -> None:
        super().__init__(scope)
        self.whole = Interpreter(scope)
        self.start, self.stop = start, stop

    def value(self, node: Node) -> Value:
        if not _is_operand(node):
            return super().value(node)
        if (
            isinstance(node, Identifier)
            and (rows := self.scope.rows(node.name, self.start, self.stop)) is not None
        ):
            return rows
        value = self.whole.value(node)
        if value is None or isinstance(value, int | float | str) or not (array := raw(value)).ndim:
            return value
        flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
        return with_type_of(value, flat[self.start : self.stop])

    def flat_index(self) -> Value:
        return np.arange(self.start, self.stop)

    def axis_index(self, axis: int, shape: tuple[int, ...]) -> Value:
        return np.arange(self.start, self.stop) // max(prod(shape[axis + 1 :]), 1) % max(shape[axis], 1)
