"""Turn a formula into a tree for support/formulas.h, working out here all that does not depend on results."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from specrun.checks.outputs.snapshot import Snapshot
from specrun.dtypes import SCALARS, Scalar, Struct, base_type
from specrun.export.folder import Files
from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter, only_argument, scope_at
from specrun.formula.evaluation.views import views_read
from specrun.formula.library import elementwise
from specrun.formula.library.functions import ELEMENTWISE, FUNCTIONS, SIZE_FUNCTIONS, check_call
from specrun.formula.library.indexing import COMPONENTS
from specrun.formula.library.operands import numbers
from specrun.formula.parsing import nodes
from specrun.formula.parsing.formula import Formula, uses_index
from specrun.formula.parsing.nodes import Attribute, Call, FormulaError, Identifier, Index, Node
from specrun.formula.scope import Scope
from specrun.values import TypedArray, encode

Stored = Scalar | Struct

# The functions that the program has, beside the element-wise ones.
_ON_ARRAYS = (
    *("sum", "prod", "mean", "var", "std", "cumsum", "min", "max", "argmin", "argmax", "all", "any"),
    *("sort", "argsort", "softmax", "bincount", "range", "reshape", "ravel", "transpose", "flip", "roll"),
    *("concatenate", "stack", "tril", "triu", "matmul", *SIZE_FUNCTIONS),
)
TRANSLATED = frozenset((*ELEMENTWISE, *_ON_ARRAYS)) - {"real", "imag", "conj"}
_MEND = "Use it only on what is known before the launches, or leave this check out of the case to export."
_MOST_OPERANDS = 200


@dataclass(frozen=True)
class Expr:
    """As in support/case.h. `value` is a number, a file, a buffer's name or a field's offset."""

    operation: str
    operands: tuple[Expr, ...] = ()
    type: Stored | None = None
    shape: tuple[int, ...] = ()
    value: int | float | str = 0


def op(operation: str, *operands: Expr) -> Expr:
    return Expr(operation, operands)


NONE = op("none")


def whole(number: int) -> Expr:
    return Expr("whole", value=number)


def constant(value: Any, name: str, files: Files) -> Expr:
    if value is None or value is Ellipsis:
        return NONE if value is None else op("...")
    if not isinstance(value, TypedArray):
        array = numbers(value)
        if not array.ndim and (plain := _plain_number(array.item())):
            return plain
        scalar = SCALARS[{"b": "bool", "f": "f64", "c": "c128", "i": "i64"}.get(array.dtype.kind, "i128")]
        if scalar.name == "i128" and array.size and max(-int(array.min()), int(array.max())) >> 127:
            raise _beyond("whole numbers of more than 127 bits")
        value = TypedArray(scalar, np.asarray(encode(scalar, array)))
    return Expr("stored", (), value.type, value.array.shape, files.data(name, value.array))


def _plain_number(number: Any) -> Expr | None:
    if isinstance(number, bool):
        return op(str(number).lower())
    if isinstance(number, float):
        return Expr("real", value=number)
    return whole(number) if isinstance(number, int) and abs(number) < 2**63 else None


def field(records: Expr, name: str) -> Expr | None:
    found = records.type.field(name) if isinstance(records.type, Struct) else None
    if found is None:
        return None
    return Expr("field", (records,), base_type(found.type), found.type.storage.shape, found.offset)


def _beyond(what: str, span: nodes.Span | None = None) -> FormulaError:
    return FormulaError(f"an exported program cannot work out {what}", _MEND, span, "unsupported")


class Translator:
    """`reads` gathers the views of results that its formulas read. An `Expr` has a `type` if it is stored."""

    def __init__(self, formula: Formula, moment: Snapshot, files: Files, reads: dict[str, Expr]) -> None:
        self.formula, self.moment, self.files, self.reads = formula, moment, files, reads

    def translate(self, scope: Scope, bare: str) -> Expr:
        """`bare` is the moment that a name alone means."""
        if bare == "final" and self.formula.uses_index:
            mend = "It needs the `formula` of an expectation. Try `range(n)`."
            raise self.formula.problem(FormulaError("`i` and `index` have no meaning here", mend))
        return report_errors(self.formula, lambda: self._read(self.formula.root, scope, bare))

    def depends(self, node: Node, scope: Scope, bare: str) -> bool:
        """Whether a part needs results. A scope has no shape if results decide the target's."""
        views = views_read(replace(self.formula, root=node))
        finals = (view.name for view in views if (view.moment or bare) == "final")
        return any(name in self.moment.items_by_name for name in finals) or (
            scope.shape is None and uses_index(node)
        )

    def _text(self, node: Node) -> str:
        return self.formula.text[slice(*node.span)]

    def _read(self, node: Node, scope: Scope, bare: str) -> Expr:
        found = self._node(node, scope, bare)
        base = found
        while base.operation in ("[]", "field", "transpose") and base.type:
            base = base.operands[0]
        if base.operation == "result":
            self.reads[str(found.value) if found is base else self._text(node)] = found
        return found

    def _operand(self, node: Node, scope: Scope, bare: str) -> Expr:
        found = self._read(node, scope, bare)
        if isinstance(found.type, Scalar) and (found.type.kind == "complex" or found.type.name == "u128"):
            raise _beyond(f"formulas over {found.type.name} values", node.span)
        return found

    def _node(self, node: Node, scope: Scope, bare: str) -> Expr:
        try:
            if isinstance(node, nodes.Slice):
                ends = (node.start, node.stop, node.step)
                return op(":", *(self._operand(end, scope, bare) if end else NONE for end in ends))
            if not self.depends(node, scope, bare):
                return constant(Interpreter(scope).value(node), self._text(node), self.files)
            return self._dependent(node, scope, bare)
        except FormulaError as flaw:
            flaw.span = flaw.span or node.span
            raise

    def _dependent(self, node: Node, scope: Scope, bare: str) -> Expr:
        match node:
            case Identifier(name="i"):
                return op("i")
            case Identifier(name=name):
                return Expr("result", type=base_type(self.moment.items_by_name[name].type), value=name)
            case Index():
                target = self._node(node.target, scope, bare)
                return Expr(
                    "[]", (target, *(self._operand(key, scope, bare) for key in node.indices)), target.type
                )
            case Attribute():
                return self._attribute(node, scope, bare)
            case Call():
                return self._call(node, scope, bare)
            case nodes.Conditional() if not self.depends(node.condition, scope, bare):
                known = numbers(Interpreter(scope).value(node.condition))
                if not known.ndim:
                    return self._node(node.then if known else node.otherwise, scope, bare)
        if len(node.children) > _MOST_OPERANDS:
            raise _beyond(f"more than {_MOST_OPERANDS} terms in a row")
        return _combined(node, [self._operand(child, scope, bare) for child in node.children])

    def _attribute(self, node: Attribute, scope: Scope, bare: str) -> Expr:
        target = self._node(node.target, scope, bare)
        if found := field(target, node.name):
            return found
        match node.name:
            case "T":
                return Expr("transpose", (target, NONE), target.type)
            case "shape" | "size":
                return op(node.name, target, NONE)
            case "ndim":
                return op("len", op("shape", target))
            case lane if lane in COMPONENTS and not isinstance(target.type, Struct):
                return Expr("[]", (target, op("..."), whole(COMPONENTS.index(lane))), target.type)
        raise _beyond(f"`.{node.name}` of results")

    def _call(self, node: Call, scope: Scope, bare: str) -> Expr:
        if node.name in nodes.SNAPSHOT_FUNCTIONS:
            return self._node(only_argument(node, "x"), scope_at(node.name, scope), node.name)
        if node.name == "index":
            return op("index", self._operand(only_argument(node, "0"), scope, bare))
        if node.name == "close":
            given = self._arguments(node, elementwise.close, scope, bare)
            return Expr("close", tuple(given.values()), Interpreter(scope).coarsest_float(node))
        if node.name not in FUNCTIONS and node.name != "sizeof":
            scalar = Interpreter(scope).cast_type(node)
            return Expr("cast", (self._operand(only_argument(node, "x"), scope, bare),), scalar)
        if node.name not in TRANSLATED:
            raise _beyond(f"`{node.name}` of results")
        return _applied(node.name, self._arguments(node, FUNCTIONS[node.name], scope, bare))

    def _arguments(self, node: Call, function: Any, scope: Scope, bare: str) -> dict[str, Expr]:
        """A value for each of the function's parameters, in their order."""
        check_call(node.name, function, len(node.arguments), tuple(name for name, _ in node.keywords))
        every = inspect.signature(function).parameters.values()
        signature = inspect.Signature([each for each in every if each.kind != each.POSITIONAL_ONLY])
        bound = signature.bind(*node.arguments, **dict(node.keywords))
        bound.apply_defaults()
        given = {}
        for name, value in bound.arguments.items():
            if name == "order" and isinstance(value, Node):
                raise _beyond("`order` for results")
            if name in ("kind", "stable", "order"):
                continue
            if name == "arrays" and not isinstance(value, nodes.ListLiteral):
                raise _beyond(f"`{node.name}` of anything but a list that is written out")
            if name in ("arrays", "more"):
                items = value.items if name == "arrays" else value
                given[name] = op("list", *(self._operand(item, scope, bare) for item in items))
            elif not isinstance(value, Node):
                given[name] = constant(value, name, self.files)
            else:
                is_measured = node.name in SIZE_FUNCTIONS and name == "a"
                given[name] = (self._node if is_measured else self._operand)(value, scope, bare)
        return given


def _combined(node: Node, operands: list[Expr]) -> Expr:
    match node:
        case nodes.Unary(operator="+"):
            return op("+", whole(0), *operands)
        case nodes.Unary(operator=operator):
            return op("negative" if operator == "-" else operator, *operands)
        case nodes.ComparisonChain(operators=operators):
            tests = (op(symbol, *pair) for symbol, pair in zip(operators, pairwise(operands), strict=True))
            return reduce(lambda left, right: op("&", left, right), tests)
        case nodes.BinaryChain(operators=operators):
            result = operands[0]
            for symbol, operand in zip(operators, operands[1:], strict=True):
                result = op("matmul" if symbol == "@" else symbol, result, operand)
            return result
        case nodes.Conditional():
            return op("if", *operands)
    return op("stack", whole(0), *operands)


def _applied(name: str, given: dict[str, Expr]) -> Expr:
    """A call, in the plainer form that the program takes."""
    if "arrays" in given:
        return op(name, given["axis"], *given["arrays"].operands)
    more = given.pop("more", NONE).operands
    first, *rest = given.values()
    if more:
        return op(name, first, op("stack", whole(0), *rest, *more))
    if name == "clip":
        for function, limit in zip(("maximum", "minimum") * 2, rest, strict=True):
            first = first if limit == NONE else op(function, first, limit)
        return first
    if name == "range" and given["stop"] == NONE:
        return op(name, whole(0), first, given["step"])
    return op(name, first, *rest)
