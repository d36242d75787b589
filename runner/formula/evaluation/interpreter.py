"""Walk a formula's tree, and give its value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from specrun.dtypes import SCALARS, DType, Scalar, VectorType, base_type, find_type
from specrun.formula.evaluation.guards import guarded_indices
from specrun.formula.library import elementwise, indexing, operators
from specrun.formula.library.functions import (
    FUNCTIONS,
    SIZE_FUNCTIONS,
    Function,
    check_call,
    unknown_function,
)
from specrun.formula.library.operands import axis_of, check_room, describe, one_whole, tidy, truth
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
    Slice,
    Unary,
    WordAsNumber,
    measured,
    split_accessors,
    walk,
)
from specrun.formula.scope import Description, Scope, Value
from specrun.results import suggest
from specrun.values import TypedArray

_WORD_KEYWORDS = ("mode", "order", "kind")
_PLACES_OF_MOMENTS = {"final": "in `expect` and `assert`", "before": "in `assert`"}


class Interpreter:
    """`given` replaces the value of nodes, by their `id`."""

    def __init__(self, scope: Scope, given: Mapping[int, Value] | None = None) -> None:
        self.scope = scope
        self.given = given

    def value(self, node: Node) -> Value:
        if self.given and id(node) in self.given:
            return self.given[id(node)]
        try:
            return _VISITORS[type(node)](self, node)
        except FormulaError as flaw:
            if isinstance(flaw, WordAsNumber) and (holder := self._holder_of(flaw.word, node)):
                raise flaw.held_by(holder) from None
            flaw.span = flaw.span or node.span
            raise

    def _holder_of(self, word: str, node: Node) -> Identifier | None:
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
        mend = suggest(name, self.scope.names, "names")
        if not mend.startswith("Did"):
            mend = f"Define it under `params`, as in `{name}: 1`. {mend}"
        return FormulaError(f"`{name}` is not defined", mend)

    def target_shape(self, what: str) -> tuple[int, ...]:
        if self.scope.shape is None:
            mend = "It needs the `formula` of an expectation, or of a buffer with a `shape`. Try `range(n)`."
            raise FormulaError(f"`{what}` has no meaning here", mend)
        return self.scope.shape

    def flat_index(self) -> Value:
        shape = self.target_shape("i")
        check_room(shape)
        return np.arange(int(np.prod(shape))).reshape(shape)

    def axis_index(self, axis: int, shape: tuple[int, ...]) -> Value:
        check_room(shape)
        return np.broadcast_to(np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1)), shape)

    def _unary(self, node: Unary) -> Value:
        return operators.unary(node.operator, self.value(node.operand))

    def _chain(self, node: BinaryChain) -> Value:
        result = self.value(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            if symbol in ("and", "or") and (known := _single_truth(result)) is (symbol == "or"):
                return known
            right = self.value(operand)
            try:
                result = operators.binary(symbol, result, right)
            except FormulaError as flaw:
                flaw.span = (node.span[0], _end_of(operand, node))
                raise
        return result

    def _comparison(self, node: ComparisonChain) -> Value:
        if node.operators in (("==",), ("!=",)):
            return self._equality(node.operators[0], *node.operands)
        left = self.value(node.operands[0])
        result: Value = None
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.value(operand)
            holds = operators.compare(symbol, left, right)
            result, left = holds if result is None else operators.binary("&", result, holds), right
        return result

    def _equality(self, symbol: str, first: Node, second: Node) -> Value:
        """`a == b`, where a word may be compared with another, quoted or not."""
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

    def _choice(self, node: Conditional) -> Value:
        condition = self.value(node.condition)
        if (known := _single_truth(condition)) is not None:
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
            indices = guarded_indices(node, truth(condition) == taken_if, self.value)
        return Interpreter(self.scope, {**(self.given or {}), **indices}).value(node)

    def _items(self, node: ListLiteral) -> Value:
        return [self.value(item) for item in node.items]

    def _slice(self, node: Slice) -> Any:
        parts = (self.value(part) if part else None for part in (node.start, node.stop, node.step))
        start, stop, step = (None if part is None else one_whole(part, "a slice's end") for part in parts)
        return slice(start, stop, step)

    def _index(self, node: Index) -> Value:
        return indexing.index(self.value(node.target), [self.value(key) for key in node.indices])

    def _attribute(self, node: Attribute) -> Value:
        outline = self.outline(node.target) if measured(node) else None
        is_field = isinstance(outline, TypedArray) and outline.field(node.name)
        return indexing.attribute(
            self.value(node.target) if outline is None or is_field else outline, node.name
        )

    def outline(self, node: Node) -> Value:
        """A value with the right shape and type, whose contents may be missing."""
        base, _ = split_accessors(node)
        if isinstance(base, Identifier) and (description := self.scope.describe(base.name)):
            return Interpreter(self.scope, {id(base): stand_in(description)}).value(node)
        return self.value(node)

    def _call(self, node: Call) -> Value:
        if special := _SPECIAL_VISITORS.get(node.name):
            return special(self, node)
        if function := FUNCTIONS.get(node.name):
            return self._apply(node, function)
        return self._apply(node, elementwise.cast, self.cast_type(node))

    def _apply(self, node: Call, function: Function, *hidden: Scalar) -> Value:
        check_call(node.name, function, len(node.arguments), tuple(name for name, _ in node.keywords))
        find = self.outline if node.name in SIZE_FUNCTIONS else self.value
        arguments = [find(argument) for argument in node.arguments]
        keywords = {
            name: self._word_or_value(value) if name in _WORD_KEYWORDS else self.value(value)
            for name, value in node.keywords
        }
        try:
            return tidy(function(*hidden, *arguments, **keywords))
        except (ValueError, TypeError, IndexError, OverflowError):
            listed = ", ".join(map(describe, [*arguments, *keywords.values()]))
            raise FormulaError(
                f"`{node.name}` cannot work on {listed}", "Check the arguments and their shapes."
            ) from None

    def named_type(self, name: str) -> DType | None:
        """The type that a name spells, or that a param of this name does."""
        if found := find_type(name, self.scope.structs):
            return found
        word = None if self.scope.describe(name) else self.scope.names.get(name)
        return find_type(word, self.scope.structs) if isinstance(word, str) else None

    def cast_type(self, node: Call) -> Scalar:
        found = self.named_type(node.name)
        if isinstance(found, Scalar) and found.kind != "ptr":
            return found
        flaw = unknown_function(node.name)
        if found:
            flaw = FormulaError(
                f"a formula cannot cast to `{found.name}`", "Cast to a type of single numbers, as `f32(x)`."
            )
        flaw.span = node.name_span
        raise flaw

    def _axis_index(self, node: Call) -> Value:
        shape = self.target_shape("index")
        return self.axis_index(axis_of(self.value(only_argument(node, "0")), len(shape)), shape)

    def _moment(self, node: Call) -> Value:
        argument = only_argument(node, "x")
        return Interpreter(scope_at(node.name, self.scope), self.given).value(argument)

    def _sizeof(self, node: Call) -> int:
        argument = only_argument(node, "f32")
        name = argument.name if isinstance(argument, Identifier) else ""
        if name and not self.scope.describe(name) and (found := self.named_type(name)):
            return found.size
        value = self.outline(argument)
        if isinstance(value, TypedArray):
            return value.array.size * value.type.size
        if isinstance(value, str) and (found := find_type(value, self.scope.structs)):
            return found.size
        raise FormulaError(f"`sizeof` cannot measure {describe(value)}", "Give it a type or a buffer.")

    def _close(self, node: Call) -> Value:
        return self._apply(node, elementwise.close, self.coarsest_float(node))

    def coarsest_float(self, node: Node) -> Scalar:
        scalars = [found for part in walk(node) if (found := self._float_type(part))]
        return min(scalars, key=lambda scalar: scalar.mantissa, default=SCALARS["f64"])

    def _float_type(self, node: Node) -> Scalar | None:
        """The float type of a buffer, a field or a cast."""
        found: DType | None = None
        if isinstance(node, Call) and node.name not in FUNCTIONS:
            found = self.named_type(node.name)
        elif isinstance(node, Attribute) or (isinstance(node, Identifier) and node.name in self.scope.names):
            value = self.outline(node)
            found = value.type if isinstance(value, TypedArray) else None
        return found if isinstance(found, Scalar) and found.is_float else None


def scope_at(moment: str, scope: Scope) -> Scope:
    """The scope inside `final(...)` or `before(...)`."""
    contents = scope.final if moment == "final" else scope.before
    if contents is None:
        mend = "Here, a buffer's name alone means its initial contents."
        if moment == "final":
            mend += " To check a result, write the whole formula in the check."
        raise FormulaError(f"`{moment}` only works {_PLACES_OF_MOMENTS[moment]}", mend)
    return scope.with_names(contents)


def stand_in(description: Description) -> TypedArray:
    """Data of a buffer's type and shape that takes no memory."""
    dtype, shape = description
    base = base_type(dtype)
    lanes = dtype.storage.shape if isinstance(dtype, VectorType) else ()
    try:
        return TypedArray(base, np.broadcast_to(np.zeros((), base.storage), (*shape, *lanes)))
    except ValueError:
        raise FormulaError(
            "this buffer is too large for any memory", "Use a smaller shape.", kind="limit"
        ) from None


def only_argument(node: Call, example: str) -> Node:
    if len(node.arguments) != 1 or node.keywords:
        raise FormulaError(f"`{node.name}` takes one argument", f"Write `{node.name}({example})`.")
    return node.arguments[0]


def _single_truth(value: Value) -> bool | None:
    """Whether a single value is true, or None for an array."""
    if isinstance(value, bool):
        return value
    array = truth(value)
    return None if array.ndim else bool(array)


def _end_of(operand: Node, chain: BinaryChain) -> int:
    return chain.span[1] if operand is chain.operands[-1] else operand.span[1]


_VISITORS: Mapping[type[Node], Callable[[Interpreter, Any], Value]] = {
    Constant: Interpreter._constant,
    Identifier: Interpreter._name,
    Unary: Interpreter._unary,
    BinaryChain: Interpreter._chain,
    ComparisonChain: Interpreter._comparison,
    Conditional: Interpreter._choice,
    ListLiteral: Interpreter._items,
    Slice: Interpreter._slice,
    Index: Interpreter._index,
    Attribute: Interpreter._attribute,
    Call: Interpreter._call,
}
_SPECIAL_VISITORS: Mapping[str, Callable[[Interpreter, Call], Value]] = {
    "index": Interpreter._axis_index,
    "final": Interpreter._moment,
    "before": Interpreter._moment,
    "sizeof": Interpreter._sizeof,
    "close": Interpreter._close,
}
