"""Translate a formula's syntax tree into the steps that compute one element of its target.

A part that needs neither a buffer's contents nor an index is computed on the host, and becomes a constant or
a lookup table.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

from specrun.dtypes import QUANTIZED, SCALARS, Scalar, dense_strides
from specrun.formula.cuda.arithmetic import FUNCTIONS, ArithmeticBuilder
from specrun.formula.cuda.layouts import ViewLayout
from specrun.formula.cuda.program import CudaFormula, Term, stored_ctype
from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter, only_argument
from specrun.formula.library import functions, indexing, operands
from specrun.formula.library.elementwise import cast
from specrun.formula.library.operands import Array
from specrun.formula.parsing.formula import Formula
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
    Node,
    Slice,
    Unary,
    size_query_subject,
    split_accessors,
)
from specrun.formula.scope import Scope
from specrun.values import TypedArray, UnrepresentableValue, encode

_INDEX_CTYPE = SCALARS["i64"].ctype
_OTHER_TEMPLATES = {
    **dict.fromkeys(("sum", "min", "max", "mean"), "reduce"),
    **{"cumsum": "scan", "@": "matmul", "matmul": "matmul", "transpose": "transpose"},
    **{"convolve": "stencil", "bincount": "histogram"},
}


@dataclass(frozen=True)
class Destination:
    """The buffer that a formula fills. Its shape includes a vector's components as a last axis."""

    name: str
    scalar: Scalar
    shape: tuple[int, ...]


def translate(formula: Formula, scope: Scope, to: Destination, *, has_thread: bool = False) -> CudaFormula:
    """Translate a formula. `scope` must describe its buffers. With `has_thread`, it may use `thread`."""
    return report_errors(formula, lambda: _CudaTranslator(scope, to, has_thread).program(formula.root))


class _CudaTranslator:
    def __init__(self, scope: Scope, to: Destination, has_thread: bool) -> None:
        self.scope, self.to = scope, to
        self.host = Interpreter(scope)
        self.build = ArithmeticBuilder(to.scalar.is_float)
        self.inputs: list[str | TypedArray] = []
        # Both branches of an `if` are computed, so an index in the one not taken is replaced by 0.
        self.guards: list[Term] = []
        # The index has one of only two bounds, so that most sizes share one compiled kernel.
        reach = (0, 2**31 - 1 if prod(to.shape) < 2**30 else 2**48)
        names = ("i", "thread") if has_thread else ("i",)
        self.counters = {name: Term(name, "int", _INDEX_CTYPE, reach) for name in names}

    def program(self, root: Node) -> CudaFormula:
        result = self.term(root)
        if result.known is not None:
            try:
                encode(self.to.scalar, operands.numbers(result.known))
            except UnrepresentableValue as unfit:
                title = f"{operands.show(unfit.value)} does not fit `{self.to.name}`: it {unfit.reason}"
                raise FormulaError(title, f"Change the type of `{self.to.name}`, or the formula.") from None
        stored = self.build.step(stored_ctype(self.to.scalar), "exactly", result.name, generic=True)
        return CudaFormula(tuple(self.inputs), self.build.steps, stored)

    def varies(self, node: Node) -> bool:
        """Return whether a node's value can only be known in the kernel."""
        if isinstance(node, Identifier):
            return node.name in self.counters or self.scope.describe(node.name) is not None
        subject = size_query_subject(node)
        if (
            subject
            and isinstance(base := split_accessors(subject)[0], Identifier)
            and base.name not in self.counters
        ):
            return isinstance(node, Attribute) and self._is_field(node)
        return (isinstance(node, Call) and node.name == "index") or any(map(self.varies, node.children))

    def _is_field(self, node: Attribute) -> bool:
        """Return whether `.size` or the like is a struct's field of that name, and not the property."""
        field = getattr(self.host.shape_and_type(node.target), "field", None)
        return bool(field and field(node.name))

    def term(self, node: Node) -> Term:
        try:
            return self._varying(node) if self.varies(node) else self._constant(node)
        except FormulaError as error:
            error.span = error.span or node.span
            raise

    def _on_host(self, node: Node) -> Array:
        return operands.numbers(self.host.value(node))

    def _constant(self, node: Node) -> Term:
        array = self._on_host(node)
        if array.size == 1:
            return self.build.constant(array.item())
        table = _table(array)
        return self._fetch(table, ViewLayout.of((table.type, array.shape)), [])

    def _varying(self, node: Node) -> Term:
        match node:
            case Identifier(name=name) if name in self.counters:
                return self.counters[name]
            case Identifier() | Index() | Attribute():
                return self._load(node)
            case Unary():
                return self.build.unary(node.operator, self.term(node.operand))
            case ComparisonChain():
                terms = [self.term(operand) for operand in node.operands]
                comparisons = map(self.build.compare, node.operators, terms, terms[1:])
                return reduce(lambda first, second: self.build.binary("&", first, second), comparisons)
            case BinaryChain():
                return self._chain(node)
            case Conditional():
                condition = self.term(node.condition)
                if condition.known is not None:
                    return self.term(node.then if condition.known else node.otherwise)
                then = self._branch(node.then, condition)
                otherwise = self._branch(node.otherwise, self.build.unary("not", condition))
                return self.build.where(condition, then, otherwise)
            case Call():
                return self._call(node)
        raise _not_elementwise("a list")

    def _branch(self, node: Node, is_taken: Term) -> Term:
        self.guards.append(is_taken)
        term = self.term(node)
        self.guards.pop()
        return term

    def _chain(self, node: BinaryChain) -> Term:
        if "@" in node.operators:
            raise _not_elementwise("@")
        result = self.term(node.operands[0])
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            result = self.build.binary(symbol, result, self.term(operand))
        return result

    def _call(self, node: Call) -> Term:
        if node.name == "index":
            axis = self.host.value(only_argument(node, "0"))
            return self._axis_index(operands.axis_of(axis, len(self.to.shape)))
        keywords = tuple(name for name, _ in node.keywords)
        if node.name in FUNCTIONS:
            functions.check_call(node.name, functions.FUNCTIONS[node.name], len(node.arguments), keywords)
            arguments = [self._argument(node, argument) for argument in node.arguments]
            named = {name: self._argument(node, value) for name, value in node.keywords}
            return FUNCTIONS[node.name](self.build, *arguments, **named)
        if node.name in ("min", "max") and len(node.arguments) > 1:
            raise FormulaError(
                f"`{node.name}` works on a whole list", f"For each element, write `{node.name}imum(a, b)`."
            )
        if node.name in functions.FUNCTIONS or node.name in functions.SPECIAL_FORMS:
            raise _not_elementwise(node.name)
        scalar = self.host.cast_type(node)
        if scalar.name in QUANTIZED:
            raise FormulaError(f"a template cannot cast to {scalar.name}", "Use a kernel of your own for it.")
        functions.check_call(node.name, cast, len(node.arguments), keywords)
        return self.build.cast(scalar, self.term(node.children[0]))

    def _argument(self, call: Call, node: Node) -> Term | None:
        is_limit = call.name == "clip" and node is not call.children[0]
        return None if is_limit and isinstance(node, Constant) and node.value is None else self.term(node)

    def _axis_index(self, axis: int) -> Term:
        stride, length = max(dense_strides(self.to.shape)[axis], 1), max(self.to.shape[axis], 1)
        row = self.build.binary("//", self.counters["i"], self.build.constant(stride))
        return self.build.binary("%", row, self.build.constant(length))

    def _load(self, node: Node) -> Term:
        base, steps = split_accessors(node)
        source, whole = self._source(base)
        layout, offsets = whole, list[Term]()
        for step in steps:
            if isinstance(step, Attribute):
                layout = layout.attribute(step.name)
            elif any(map(self.varies, step.indices)):
                layout = self._gather(layout, step, offsets)
            else:
                layout = layout.index([self._key(key) for key in step.indices])
        if offsets and layout.shape:
            fix = "Give one index for each axis."
            raise FormulaError("this picks whole rows, and a kernel's formula picks single values", fix)
        if source == self.to.name and (offsets or layout != whole):
            title = f"this reads other elements of `{self.to.name}` while they are being written"
            raise FormulaError(title, "Write the result to another buffer.")
        return self._fetch(source, layout, offsets)

    def _source(self, base: Node) -> tuple[str | TypedArray, ViewLayout]:
        if isinstance(base, Identifier) and (description := self.scope.describe(base.name)):
            return base.name, ViewLayout.of(description)
        if self.varies(base):
            fix = "Index the buffers themselves, as in `x[k] + y[k]`."
            raise FormulaError("a kernel's formula cannot index the result of a calculation", fix, base.span)
        table = _table(self._on_host(base))
        return table, ViewLayout.of((table.type, table.array.shape))

    def _fetch(self, source: str | TypedArray, layout: ViewLayout, offsets: list[Term]) -> Term:
        """Load the value at the sum of these offsets. Without any, broadcast the view over the target."""
        if not isinstance(layout.type, Scalar):
            fix = f"Pick a field, such as `.{layout.type.fields[0].name}`."
            raise FormulaError(f"a `{layout.type.name}` is a struct, not a number", fix)
        address = reduce(
            lambda a, b: self.build.binary("+", a, b), offsets or self._broadcast_offsets(layout)
        )
        if layout.offset:
            address = self.build.binary("+", address, self.build.constant(layout.offset))
        if source not in self.inputs:
            self.inputs.append(source)
        pointer, place = f"in{self.inputs.index(source)}", self.build.convert(address, _INDEX_CTYPE)
        loaded = self.build.step(stored_ctype(layout.type), "load", pointer, place, generic=True)
        return self.build.from_stored(loaded, layout.type)

    def _key(self, node: Node) -> Any:
        key: Any = self.host.value(node)
        if key is None or key is Ellipsis or isinstance(key, slice):
            return key
        if indexing.is_gather(key):
            raise FormulaError(
                "a kernel's formula cannot pick by a list on the host", "Put the list in a buffer."
            )
        return operands.require_int(key, "an index")

    def _gather(self, layout: ViewLayout, step: Index, offsets: list[Term]) -> ViewLayout:
        """Append the offsets for indices that differ between elements, and return the remaining axes."""
        count = len(step.indices)
        if count > len(layout.shape) or any(isinstance(key, Slice) for key in step.indices):
            fix = "Give one whole number for each axis, as in `x[index(0), k]`."
            raise FormulaError("a kernel's formula cannot index like this", fix, step.span)
        for key, length, stride in zip(step.indices, layout.shape, layout.strides, strict=False):
            place = self.term(key)
            if place.kind == "bool":
                raise FormulaError(
                    "a kernel's formula cannot pick by a mask", "Use `a if mask else b`.", key.span
                )
            for is_taken in self.guards:
                place = self.build.where(is_taken, place, self.build.constant(0))
            whole = self.build.step(_INDEX_CTYPE, "exactly", place.name, generic=True)
            checked = self.build.step(_INDEX_CTYPE, "checked_index", whole, self.build.constant(length).name)
            within = Term(checked, "int", _INDEX_CTYPE, (0, length))
            offsets.append(self.build.binary("*", within, self.build.constant(stride)))
        return replace(layout, shape=layout.shape[count:], strides=layout.strides[count:])

    def _broadcast_offsets(self, layout: ViewLayout) -> list[Term]:
        """Return the offsets that broadcast a view over the target."""
        shape, build = self.to.shape, self.build
        is_flat = 1 in (len(shape), len(layout.shape)) and prod(shape) == prod(layout.shape)
        if (is_flat and len(layout.shape) == 1) or ((is_flat or layout.shape == shape) and layout.is_dense):
            stride = layout.strides[0] if len(layout.shape) == 1 else layout.type.size
            return [build.binary("*", self.counters["i"], build.constant(stride))]
        first = len(shape) - len(layout.shape)
        if first < 0 or any(
            length not in (1, shape[first + axis]) for axis, length in enumerate(layout.shape)
        ):
            title = f"this has the shape {list(layout.shape)}, and `{self.to.name}` has {list(shape)}"
            raise FormulaError(title, f"Give them the same shape, as with `like: {self.to.name}`.")
        moving = [axis for axis, length in enumerate(layout.shape) if length != 1]
        offsets = [
            build.binary("*", self._axis_index(first + a), build.constant(layout.strides[a])) for a in moving
        ]
        return offsets or [build.constant(0)]


def _table(array: Array) -> TypedArray:
    """Store numbers from the host in the narrowest type that represents them exactly."""
    if not operands.is_integer(array):
        scalar = SCALARS["c128" if array.dtype.kind == "c" else "f64"]
        return TypedArray(scalar, encode(scalar, array))
    low, high = operands.bounds(array)
    for name in ("bool",) if array.dtype == bool else ("i32", "i64", "u64", "i128", "u128"):
        scalar = SCALARS[name]
        if scalar.bounds[0] <= low and high <= scalar.bounds[1]:
            return TypedArray(scalar, encode(scalar, array))
    raise FormulaError(
        "these integers are too large for a buffer", "Narrow them with a cast such as `u64(...)`."
    )


def _not_elementwise(what: str) -> FormulaError:
    other = _OTHER_TEMPLATES.get(what)
    fix = (
        f"Use the `{other}` template for that step."
        if other
        else "Compute that part in a buffer's `formula`."
    )
    shown = what if " " in what else f"`{what}`"
    return FormulaError(f"{shown} is not element-wise, so it cannot be in a kernel's formula", fix)
