"""Estimate the size of the terms behind each value of a formula, which bounds what rounding does to it.

A kernel that rounds each step by a fraction `u` gets a value wrong by about `u` times this size. For `a - b`
the size is `abs(a) + abs(b)` however small the difference is, and for `a @ b` it is `abs(a) @ abs(b)`. It is
infinite where it cannot be estimated.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from specrun.dtypes import Scalar
from specrun.formula.library import operators
from specrun.formula.library.functions import ELEMENTWISE, FUNCTIONS
from specrun.formula.library.operands import Array, booleans, floats, is_integer, numbers
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import (
    Attribute,
    BinaryChain,
    Call,
    ComparisonChain,
    Conditional,
    FormulaError,
    Identifier,
    Index,
    ListLiteral,
    Node,
    Unary,
    size_query_subject,
    split_accessors,
)
from specrun.formula.scope import Value
from specrun.values import TypedArray

# Evaluates a node, given the values of some of the nodes inside it by their `id`.
Evaluate = Callable[[Node, Mapping[int, Value]], Value]

# Functions whose results are counts, indices or bits, which rounding does not affect.
_EXACT = frozenset(
    (
        *("argmin", "argmax", "argsort", "all", "any", "close", "popcount", "bits", "cdiv"),
        *("isnan", "isinf", "isfinite", "range", "arange", "zeros", "ones", "full", "index", "final"),
    )
)
_PRODUCTS = ("matmul", "convolve", "einsum", "prod")
_KEEP_SIZE = ("abs", "real", "imag", "conj", "before")
_MIN_STEP, _MAX_STEP = 1e-9, 1e-2


@dataclass(frozen=True)
class _Sized:
    """A value, and the size of the terms of each of its elements."""

    value: Value
    size: Array


def term_sizes(root: Node, evaluate: Evaluate, lets: Mapping[str, Formula], rounding: float) -> Array:
    """The size of the terms of each value. It has the shape of the formula's result.

    `rounding` is the relative error to expect. It decides how near a value must be to a jump of a function,
    such as `floor` or a comparison, to count as uncertain.
    """
    estimator = _TermEstimator(evaluate, lets, min(max(rounding, _MIN_STEP), _MAX_STEP))
    with np.errstate(all="ignore"):
        return estimator.sized(root).size


def _magnitude(value: Value) -> Array:
    """The absolute values, or 0 for what is not a number, such as an axis of `None` or a struct."""
    try:
        return np.asarray(np.abs(floats(value)))
    except FormulaError:
        return np.zeros(())


class _TermEstimator:
    """Evaluates a formula from its leaves up, and carries the sizes along with the values."""

    def __init__(self, evaluate: Evaluate, lets: Mapping[str, Formula], step: float) -> None:
        self._evaluate, self._lets, self._step = evaluate, lets, step
        self._sized_lets: dict[str, _Sized] = {}

    def sized(self, node: Node) -> _Sized:
        try:
            found = self._estimate(node)
        except (FormulaError, ValueError):
            # For example, a branch with an index that is valid only where its condition is true.
            found = _Sized(self._evaluate(node, {}), np.asarray(np.inf))
        return _Sized(
            found.value,
            np.maximum(_magnitude(found.value), np.where(np.isnan(found.size), np.inf, found.size)),
        )

    def _estimate(self, node: Node) -> _Sized:
        if isinstance(node, Identifier) and node.name in self._lets:
            if node.name not in self._sized_lets:
                self._sized_lets[node.name] = self.sized(self._lets[node.name].root)
            return self._sized_lets[node.name]
        if self._is_leaf(node):
            return _Sized(self._evaluate(node, {}), np.zeros(()))
        match node:
            case ComparisonChain():
                return self._comparison(node)
            case BinaryChain():
                return self._chain(node)
            case Conditional(condition=condition, then=then, otherwise=otherwise):
                return self._choice(condition, then, otherwise)
            case Call(name="where", arguments=(condition, then, otherwise)):
                return self._choice(condition, then, otherwise)
            case Call():
                return self._call(node)
            case Unary(operand=operand):
                inner = self.sized(operand)
                return _Sized(operators.unary(node.operator, inner.value), inner.size)
        parts = node.children if isinstance(node, ListLiteral) else node.children[:1]
        return self._applied_to_sizes(node, parts)

    def _is_leaf(self, node: Node) -> bool:
        if isinstance(node, Index | Attribute) and isinstance(base := split_accessors(node)[0], Identifier):
            return base.name not in self._lets or size_query_subject(node) is not None
        is_exact = isinstance(node, Call) and node.name in _EXACT
        return is_exact or not node.children or size_query_subject(node) is not None

    def _applied_to_sizes(self, node: Node, parts: Sequence[Node]) -> _Sized:
        """For a node that only moves, adds or multiplies its operands: do the same to their sizes."""
        sized = {id(part): self.sized(part) for part in parts}
        value = self._evaluate(node, {key: each.value for key, each in sized.items()})
        sizes = {key: each.value if isinstance(each.value, str) else each.size for key, each in sized.items()}
        return _Sized(value, _magnitude(self._evaluate(node, sizes)))

    def _chain(self, node: BinaryChain) -> _Sized:
        left = self.sized(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            left = self._binary(symbol, left, self.sized(operand))
        return left

    def _binary(self, symbol: str, left: _Sized, right: _Sized) -> _Sized:
        value = operators.binary(symbol, left.value, right.value)
        result = numbers(value)
        size: Any
        if symbol in ("+", "-"):
            size = left.size + right.size
        elif symbol in ("*", "@"):
            size = operators.binary(symbol, left.size, right.size)
        elif result.dtype == bool:
            size = np.maximum(left.size, right.size)
        elif symbol == "**" and is_integer(power := numbers(right.value)) and (power >= 0).all():
            size = left.size ** floats(power)
        elif symbol == "/":
            divisor = _magnitude(right.value)
            size = left.size / divisor * (right.size / divisor)
        elif is_integer(result):
            size = 0.0
        else:
            size = self._sensitivity(lambda both: operators.binary(symbol, *both), (left, right), value)
        return _Sized(value, np.maximum(_magnitude(value), size))

    def _comparison(self, node: ComparisonChain) -> _Sized:
        """A comparison that rounding could turn either way gets the size at which 1 is a rounding error."""
        value = self._evaluate(node, {})
        size = np.zeros(())
        if not np.ndim(numbers(value)):
            return _Sized(value, size)
        for left, right in pairwise(map(self.sized, node.operands)):
            if not (is_integer(numbers(left.value)) and is_integer(numbers(right.value))):
                gap = np.abs(floats(left.value) - floats(right.value))
                size = np.maximum(size, (gap < self._step * (left.size + right.size)) / self._step)
        return _Sized(value, size)

    def _choice(self, condition: Node, then: Node, otherwise: Node) -> _Sized:
        chosen = self.sized(condition)
        if not (mask := booleans(chosen.value)).ndim:
            return self.sized(then if mask else otherwise)
        first, second = self.sized(then), self.sized(otherwise)
        is_uncertain = chosen.size > 1 if numbers(chosen.value).dtype == bool else False
        size = np.where(mask, first.size, second.size)
        value = operators.select(mask, first.value, second.value)
        return _Sized(value, np.where(is_uncertain, np.maximum(first.size, second.size), size))

    def _call(self, node: Call) -> _Sized:
        if node.name in _PRODUCTS:
            return self._applied_to_sizes(node, node.arguments[: 1 if node.name == "prod" else None])
        if node.name in ("concatenate", "stack") and isinstance(node.children[0], ListLiteral):
            return self._applied_to_sizes(node, node.children[0].children)
        parts = _data_arguments(node)
        sized = [self.sized(part) for part in parts]

        def call(values: Sequence[Value], function: Call = node) -> Value:
            return self._evaluate(function, dict(zip(map(id, parts), values, strict=True)))

        value = call([each.value for each in sized])
        if node.name in _KEEP_SIZE:
            return _Sized(value, sized[0].size)
        if node.name not in FUNCTIONS:
            return _Sized(value, sized[0].size * self._growth_by_cast(value))
        if node.name in ("var", "std"):
            # A kernel may well compute a variance as mean(x ** 2) - mean(x) ** 2.
            along = tuple(keyword for keyword in node.keywords if keyword[0] != "ddof")
            size = floats(call([sized[0].size ** 2], replace(node, name="mean", keywords=along)))
            if node.name == "std":
                size = (np.sqrt(floats(value) ** 2 + self._step * size) - floats(value)) / self._step
            return _Sized(value, size)
        if node.name == "softmax":
            finite = np.where(np.isfinite(floats(sized[0].value)), sized[0].size, 0)
            return _Sized(value, floats(value) * (1 + 2 * finite.max(initial=0)))
        return _Sized(value, self._sensitivity(call, sized, value))

    def _growth_by_cast(self, value: Value) -> float:
        """A cast to a coarse float may round the other way in a kernel, and one to an integer is exact."""
        assert isinstance(value, TypedArray) and isinstance(value.type, Scalar)
        return max(1.0, 2.0**-value.type.mantissa / self._step) if value.type.is_float else 0.0

    def _sensitivity(
        self, function: Callable[[Sequence[Value]], Value], arguments: Sequence[_Sized], value: Value
    ) -> Array:
        """How far the result moves when each argument is rounded up or down, divided by that rounding.

        For a function of whole arrays this is right only if it never falls as an element grows, as for sums,
        extremes and changes of shape.
        """
        total, result = np.zeros(()), floats(value)
        for place, argument in enumerate(arguments):
            if argument.value is None:
                continue
            exact, moved = floats(argument.value), np.zeros(())
            shift = np.where(np.isfinite(exact), self._step * argument.size, 0)
            for rounded in (exact + shift, exact - shift):
                values = [rounded if k == place else each.value for k, each in enumerate(arguments)]
                moved = np.fmax(moved, np.abs(floats(function(values)) - result))
            total = total + moved / self._step
        return total


def _data_arguments(node: Call) -> tuple[Node, ...]:
    """The arguments of a call that are data, and not axes, shapes or indices."""
    if node.name == "scatter_add":
        return node.arguments[2:]
    if node.name == "bincount":
        return (*node.arguments[1:2], *(value for name, value in node.keywords if name == "weights"))
    return node.arguments if node.name in ELEMENTWISE and node.name != "round" else node.arguments[:1]
