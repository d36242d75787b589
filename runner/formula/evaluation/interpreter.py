"""Compute the value of a formula's syntax tree."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from specrun.dtypes import SCALARS, DType, Scalar, VectorType, base_type, byte_count, find_type
from specrun.formula.evaluation.guards import guarded_indices
from specrun.formula.evaluation.sources import moved_name, source_of
from specrun.formula.evaluation.terms import term_sizes
from specrun.formula.library import elementwise, indexing, operators
from specrun.formula.library.functions import (
    FUNCTIONS,
    SIZE_FUNCTIONS,
    Function,
    check_call,
    unknown_function,
)
from specrun.formula.library.operands import (
    Array,
    axis_of,
    booleans,
    check_memory,
    describe,
    require_int,
    unwrap_scalar,
)
from specrun.formula.parsing.nodes import (
    Attribute,
    BinaryChain,
    Call,
    ComparisonChain,
    Conditional,
    Constant,
    FormulaError,
    Identifier,
    Index,
    ListLiteral,
    Node,
    NotANumberError,
    Slice,
    Unary,
    size_query_subject,
    split_accessors,
    walk,
)
from specrun.formula.scope import Scope, TypeAndShape, Value
from specrun.results import suggest
from specrun.tolerance import usual_rounding
from specrun.values import TypedArray

_WORD_KEYWORDS = ("mode", "order", "kind")
_SNAPSHOT_CONTEXTS = {"final": "in `expect` and `assert`", "before": "in `assert`"}


class Interpreter:
    """Evaluates nodes in a scope. `overrides` replaces the values of some nodes, keyed by their `id`."""

    def __init__(self, scope: Scope, overrides: Mapping[int, Value] | None = None) -> None:
        self.scope = scope
        self.overrides = overrides

    def value(self, node: Node) -> Value:
        if self.overrides and id(node) in self.overrides:
            return self.overrides[id(node)]
        try:
            return _VISITORS[type(node)](self, node)
        except FormulaError as error:
            if isinstance(error, NotANumberError) and (name_node := self._name_with_value(error.word, node)):
                raise error.for_name(name_node) from None
            error.span = error.span or node.span
            raise

    def term_sizes(self, node: Node, rounding: float) -> Array:
        return term_sizes(node, self._value_given, self.scope.lets, rounding)

    def _value_given(self, node: Node, overrides: Mapping[int, Value]) -> Value:
        other = copy.copy(self)
        other.overrides = overrides
        return other.value(node)

    def _name_with_value(self, word: str, node: Node) -> Identifier | None:
        names = (
            child
            for child in node.children
            if isinstance(child, Identifier) and not self.scope.describe(child.name)
        )
        return next((child for child in names if self.scope.names.get(child.name) is word), None)

    def _constant(self, node: Constant) -> Any:
        return node.value

    def _name(self, node: Identifier) -> Any:
        if node.name == "i":
            return self.flat_index()
        try:
            return self.scope.names[node.name]
        except KeyError:
            raise self._unknown(node.name) from None

    def _unknown(self, name: str) -> FormulaError:
        if name in FUNCTIONS and name not in self.scope.names:
            return FormulaError(f"`{name}` is a function", f"Give it something to work on: `{name}(x)`.")
        fix = suggest(name, self.scope.names, "names")
        if not fix.startswith("Did"):
            fix = f"Define it under `params`, as in `{name}: 1`. {fix}"
        return FormulaError(f"`{name}` is not defined", fix)

    def target_shape(self, what: str) -> tuple[int, ...]:
        if self.scope.shape is None:
            fix = "It needs the `formula` of an expectation, or of a buffer with a `shape`. Try `range(n)`."
            raise FormulaError(f"`{what}` has no meaning here", fix)
        return self.scope.shape

    def flat_index(self) -> Value:
        shape = self.target_shape("i")
        check_memory(shape)
        return np.arange(int(np.prod(shape))).reshape(shape)

    def axis_index(self, axis: int, shape: tuple[int, ...]) -> Value:
        check_memory(shape)
        return np.broadcast_to(np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1)), shape)

    def _unary(self, node: Unary) -> Value:
        return operators.unary(node.operator, self.value(node.operand))

    def _chain(self, node: BinaryChain) -> Value:
        result = self.value(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            if symbol in ("and", "or") and (known := _single_boolean(result)) is (symbol == "or"):
                return known
            right = self.value(operand)
            try:
                result = operators.binary(symbol, result, right)
            except FormulaError as error:
                error.span = (node.span[0], _end_of(operand, node))
                raise
        return result

    def _comparison(self, node: ComparisonChain) -> Value:
        if node.operators in (("==",), ("!=",)):
            return self._equality(node.operators[0], *node.operands)
        left = self.value(node.operands[0])
        result: Value = None
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.value(operand)
            matches = operators.compare(symbol, left, right)
            result, left = matches if result is None else operators.binary("&", result, matches), right
        return result

    def _equality(self, symbol: str, first: Node, second: Node) -> Value:
        """Evaluate `a == b` or `a != b`, which may also compare two words, quoted or not."""
        left = self.value(first)
        right = self._word_or_value(second) if isinstance(left, str) else self.value(second)
        for word, other, written in ((right, left, second), (left, right, first)):
            is_meant = isinstance(written, Constant) or isinstance(other, str | list)
            if isinstance(word, str) and is_meant and not isinstance(other, TypedArray | np.ndarray):
                same = operators.is_word(other, word)
                return same if symbol == "==" else operators.unary("not", same)
        return operators.compare(symbol, left, right)

    def _word_or_value(self, node: Node) -> Value:
        if isinstance(node, Identifier) and node.name != "i" and node.name not in self.scope.names:
            return node.name
        return self.value(node)

    def _conditional(self, node: Conditional) -> Value:
        condition = self.value(node.condition)
        if (known := _single_boolean(condition)) is not None:
            return self.value(node.then if known else node.otherwise)
        then, otherwise = (
            self._branch(node.then, condition, True),
            self._branch(node.otherwise, condition, False),
        )
        return operators.select(condition, then, otherwise)

    def _branch(self, node: Node, condition: Value, taken_if: bool) -> Value:
        try:
            return self.value(node)
        except indexing.IndexOutOfRange:
            indices = guarded_indices(node, booleans(condition) == taken_if, self.value)
        return self._given({**(self.overrides or {}), **indices}).value(node)

    def _given(self, overrides: Mapping[int, Value]) -> Interpreter:
        """An interpreter for a branch whose indices were replaced by valid ones."""
        return Interpreter(self.scope, overrides)

    def _items(self, node: ListLiteral) -> Value:
        return [self.value(item) for item in node.items]

    def _slice(self, node: Slice) -> Any:
        parts = (self.value(part) if part else None for part in (node.start, node.stop, node.step))
        start, stop, step = (None if part is None else require_int(part, "a slice's end") for part in parts)
        return slice(start, stop, step)

    def _index(self, node: Index) -> Value:
        return indexing.index(self.value(node.target), [self.value(key) for key in node.indices])

    def _attribute(self, node: Attribute) -> Value:
        shape_and_type = self.shape_and_type(node.target) if size_query_subject(node) else None
        is_field = isinstance(shape_and_type, TypedArray) and shape_and_type.field(node.name)
        if node.name == "strides" and not is_field:
            return self._strides(node.target)
        return indexing.attribute(
            self.value(node.target) if shape_and_type is None or is_field else shape_and_type, node.name
        )

    def _strides(self, node: Node) -> Value:
        """Return the strides in device memory of a buffer or of a view, in elements."""
        base, steps = split_accessors(node)
        name = base.name if isinstance(base, Identifier) else ""
        strides, description = self.scope.strides(name), self.scope.describe(name)
        keys = [self.value(key) for step in steps if isinstance(step, Index) for key in step.indices]
        is_view = all(isinstance(step, Index) or step.name == "T" for step in steps)
        if strides is None or description is None or not is_view or any(map(indexing.is_gather, keys)):
            fix = "Name a buffer or a view of one, as in `x.strides[0]` or `x[:, ::2].strides`."
            raise FormulaError("only a buffer has `.strides`", fix)
        # With elements of one byte, NumPy's strides count elements. A view never reads them.
        elements = as_strided(np.empty(1, np.uint8), description[1], strides, writeable=False)
        view = Interpreter(self.scope, {id(base): TypedArray(SCALARS["u8"], elements)}).value(node)
        return list(indexing.stored_array(view).strides)

    def shape_and_type(self, node: Node) -> Value:
        """Return a value with the node's shape and type, without making any buffer's contents."""
        base, _ = split_accessors(node)
        if isinstance(base, Identifier) and (description := self.scope.describe(base.name)):
            return Interpreter(self.scope, {id(base): placeholder_array(description)}).value(node)
        return self.value(node)

    def _call(self, node: Call) -> Value:
        if special := _SPECIAL_VISITORS.get(node.name):
            return special(self, node)
        if function := FUNCTIONS.get(node.name):
            return self._apply(node, function)
        return self._apply(node, elementwise.cast, self.cast_type(node))

    def _apply(self, node: Call, function: Function, *hidden: object) -> Value:
        check_call(node.name, function, len(node.arguments), tuple(name for name, _ in node.keywords))
        find = self.shape_and_type if node.name in SIZE_FUNCTIONS else self.value
        arguments = [find(argument) for argument in node.arguments]
        keywords = {
            name: self._word_or_value(value) if name in _WORD_KEYWORDS else self.value(value)
            for name, value in node.keywords
        }
        try:
            return unwrap_scalar(function(*hidden, *arguments, **keywords))
        except (ValueError, TypeError, IndexError, OverflowError):
            listed = ", ".join(map(describe, [*arguments, *keywords.values()]))
            raise FormulaError(
                f"`{node.name}` cannot work on {listed}", "Check the arguments and their shapes."
            ) from None

    def named_type(self, name: str) -> DType | None:
        """Return the type with this name, or the type that a param with this name is set to."""
        if found := find_type(name, self.scope.structs):
            return found
        word = None if self.scope.describe(name) else self.scope.names.get(name)
        return find_type(word, self.scope.structs) if isinstance(word, str) else None

    def cast_type(self, node: Call) -> Scalar:
        found = self.named_type(node.name)
        if isinstance(found, Scalar) and found.kind != "ptr":
            return found
        error = unknown_function(node.name)
        if found:
            error = FormulaError(
                f"a formula cannot cast to `{found.name}`", "Cast to a type of single numbers, as `f32(x)`."
            )
        error.span = node.name_span
        raise error

    def _axis_index(self, node: Call) -> Value:
        shape = self.target_shape("index")
        return self.axis_index(axis_of(self.value(only_argument(node, "0")), len(shape)), shape)

    def _snapshot(self, node: Call) -> Value:
        argument = only_argument(node, "x")
        return Interpreter(scope_at(node.name, self.scope), self.overrides).value(argument)

    def _sizeof(self, node: Call) -> int:
        argument = only_argument(node, "f32")
        name = argument.name if isinstance(argument, Identifier) else ""
        if name and not self.scope.describe(name) and (found := self.named_type(name)):
            return found.size
        value = self.shape_and_type(argument)
        if isinstance(value, TypedArray):
            return byte_count(value.type, value.array.size)
        if isinstance(value, str) and (found := find_type(value, self.scope.structs)):
            return found.size
        raise FormulaError(f"`sizeof` cannot measure {describe(value)}", "Give it a type or a buffer.")

    def _close(self, node: Call) -> Value:
        return self._apply(node, elementwise.close, self.close_context(node))

    def close_context(self, node: Call) -> elementwise.CloseContext:
        scalar = self.coarsest_float(node)
        # If the first argument is computed too, its own terms may be what cancels.
        if len(node.arguments) < 2 or not moved_name(node.arguments[0], {}):
            return elementwise.CloseContext(scalar)
        expected = node.arguments[1]
        source = source_of(expected, self.scope, names_are_final=True)
        at_start = Interpreter(
            scope_at("before", self.scope) if self.scope.before is not None else self.scope
        )
        return elementwise.CloseContext(
            scalar, source, partial(at_start.term_sizes, expected, usual_rounding(scalar))
        )

    def coarsest_float(self, node: Node) -> Scalar:
        scalars = [found for part in walk(node) if (found := self._float_type(part))]
        return min(scalars, key=lambda scalar: scalar.mantissa, default=SCALARS["f64"])

    def _float_type(self, node: Node) -> Scalar | None:
        """Return the type of a buffer, a field or a cast, if it is a float type."""
        found: DType | None = None
        if isinstance(node, Call) and node.name not in FUNCTIONS:
            found = self.named_type(node.name)
        elif isinstance(node, Attribute) or (isinstance(node, Identifier) and node.name in self.scope.names):
            value = self.shape_and_type(node)
            found = value.type if isinstance(value, TypedArray) else None
        return found if isinstance(found, Scalar) and found.is_float else None


def scope_at(snapshot: str, scope: Scope) -> Scope:
    """Return the scope inside `final(...)` or `before(...)`."""
    contents = scope.final if snapshot == "final" else scope.before
    if contents is None:
        fix = "Here, a buffer's name alone means its initial contents."
        if snapshot == "final":
            fix += " To check a result, write the whole formula in the check."
        raise FormulaError(f"`{snapshot}` only works {_SNAPSHOT_CONTEXTS[snapshot]}", fix)
    return scope.with_names(contents)


def placeholder_array(description: TypeAndShape) -> TypedArray:
    """Return zeros of a buffer's type and shape, which take no memory."""
    dtype, shape = description
    base = base_type(dtype)
    components = dtype.storage.shape if isinstance(dtype, VectorType) else ()
    try:
        return TypedArray(base, np.broadcast_to(np.zeros((), base.storage), (*shape, *components)))
    except ValueError:
        raise FormulaError(
            "this buffer is too large for any memory", "Use a smaller shape.", kind="limit"
        ) from None


def only_argument(node: Call, example: str) -> Node:
    if len(node.arguments) != 1 or node.keywords:
        raise FormulaError(f"`{node.name}` takes one argument", f"Write `{node.name}({example})`.")
    return node.arguments[0]


def _single_boolean(value: Value) -> bool | None:
    """Return whether a single value is true, or None for an array."""
    if isinstance(value, bool):
        return value
    array = booleans(value)
    return None if array.ndim else bool(array)


def _end_of(operand: Node, chain: BinaryChain) -> int:
    return chain.span[1] if operand is chain.operands[-1] else operand.span[1]


_VISITORS: Mapping[type[Node], Callable[[Interpreter, Any], Value]] = {
    Constant: Interpreter._constant,
    Identifier: Interpreter._name,
    Unary: Interpreter._unary,
    BinaryChain: Interpreter._chain,
    ComparisonChain: Interpreter._comparison,
    Conditional: Interpreter._conditional,
    ListLiteral: Interpreter._items,
    Slice: Interpreter._slice,
    Index: Interpreter._index,
    Attribute: Interpreter._attribute,
    Call: Interpreter._call,
}
_SPECIAL_VISITORS: Mapping[str, Callable[[Interpreter, Call], Value]] = {
    "index": Interpreter._axis_index,
    "final": Interpreter._snapshot,
    "before": Interpreter._snapshot,
    "sizeof": Interpreter._sizeof,
    "close": Interpreter._close,
}
