"""Convert a formula into a tree for support/formulas.h. What does not depend on results is computed here."""

from __future__ import annotations

import inspect
from dataclasses import astuple, dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from specrun.checks.outputs.snapshot import Snapshot
from specrun.dtypes import QUANTIZED, SCALARS, Scalar, Struct, base_type
from specrun.export.folder import ExportFiles
from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter, only_argument, scope_at
from specrun.formula.evaluation.views import views_read
from specrun.formula.library import elementwise
from specrun.formula.library.functions import ELEMENTWISE, FUNCTIONS, SIZE_FUNCTIONS, check_call
from specrun.formula.library.indexing import COMPONENTS
from specrun.formula.library.operands import floats, numbers
from specrun.formula.parsing import nodes
from specrun.formula.parsing.formula import Formula, uses_index
from specrun.formula.parsing.nodes import Attribute, Call, FormulaError, Identifier, Index, Node
from specrun.formula.scope import Scope
from specrun.tolerance import with_defaults
from specrun.values import TypedArray, decode, encode

Stored = Scalar | Struct

# The functions on whole arrays that support/functions.h implements.
_ON_ARRAYS = (
    *("sum", "prod", "mean", "var", "std", "cumsum", "min", "max", "argmin", "argmax", "all", "any"),
    *("sort", "argsort", "softmax", "bincount", "range", "reshape", "ravel", "transpose", "flip", "roll"),
    *("concatenate", "stack", "tril", "triu", "matmul", *SIZE_FUNCTIONS),
)
EXPORTED_FUNCTIONS = frozenset((*ELEMENTWISE, *_ON_ARRAYS)) - {"real", "imag", "conj"}
_FIX = "Use it only on what is known before the launches, or leave this check out of the case to export."
_MAX_OPERANDS = 200


@dataclass(frozen=True)
class Expr:
    """A node of an exported formula, like `Formula` in support/case.h.

    `value` is a number, a file, a buffer's name or a field's offset. A node has a `type` if it stands for
    stored values, and not for computed numbers.
    """

    operation: str
    operands: tuple[Expr, ...] = ()
    type: Stored | None = None
    shape: tuple[int, ...] = ()
    value: int | float | str = 0


def op(operation: str, *operands: Expr) -> Expr:
    return Expr(operation, operands)


NONE = op("none")


def integer(number: int) -> Expr:
    return Expr("integer", value=number)


def constant(value: Any, name: str, files: ExportFiles) -> Expr:
    """A value that is known at export: a literal if it is one number, and otherwise a data file."""
    if value is None or value is Ellipsis:
        return NONE if value is None else op("...")
    if not isinstance(value, TypedArray):
        array = numbers(value)
        if not array.ndim and (plain := _plain_number(array.item())):
            return plain
        scalar = SCALARS[{"b": "bool", "f": "f64", "c": "c128", "i": "i64"}.get(array.dtype.kind, "i128")]
        if scalar.name == "i128" and array.size and max(-int(array.min()), int(array.max())) >> 127:
            raise _unsupported("whole numbers of more than 127 bits")
        value = TypedArray(scalar, np.asarray(encode(scalar, array)))
    return Expr("stored", (), value.type, value.array.shape, files.data(name, value.array))


def _plain_number(number: Any) -> Expr | None:
    if isinstance(number, bool):
        return op(str(number).lower())
    if isinstance(number, float):
        return Expr("real", value=number)
    return integer(number) if isinstance(number, int) and abs(number) < 2**63 else None


def field(records: Expr, name: str) -> Expr | None:
    found = records.type.field(name) if isinstance(records.type, Struct) else None
    if found is None:
        return None
    return Expr("field", (records,), base_type(found.type), found.type.storage.shape, found.offset)


def _unsupported(what: str, span: nodes.Span | None = None) -> FormulaError:
    return FormulaError(f"an exported program cannot evaluate {what}", _FIX, span, "unsupported")


class FormulaExporter:
    """Converts one formula, and adds the views of results that it reads to `reads`."""

    def __init__(
        self, formula: Formula, snapshot: Snapshot, files: ExportFiles, reads: dict[str, Expr]
    ) -> None:
        self.formula, self.snapshot, self.files, self.reads = formula, snapshot, files, reads

    def export(self, scope: Scope, when: str) -> Expr:
        """`when` is "final" or "before": the contents that a buffer's name means by itself."""
        if when == "final" and self.formula.uses_index:
            fix = "It needs the `formula` of an expectation. Try `range(n)`."
            raise self.formula.problem(FormulaError("`i` and `index` have no meaning here", fix))
        return report_errors(self.formula, lambda: self._read(self.formula.root, scope, when))

    def depends_on_results(self, node: Node, scope: Scope, when: str) -> bool:
        """Whether a node reads results, or uses `i` in a target whose shape the results decide."""
        views = views_read(replace(self.formula, root=node))
        finals = (view.name for view in views if (view.snapshot or when) == "final")
        return any(name in self.snapshot.items_by_name for name in finals) or (
            scope.shape is None and uses_index(node)
        )

    def _text(self, node: Node) -> str:
        return self.formula.text[slice(*node.span)]

    def _read(self, node: Node, scope: Scope, when: str) -> Expr:
        found = self._node(node, scope, when)
        base = found
        while base.operation in ("[]", "field", "transpose") and base.type:
            base = base.operands[0]
        if base.operation == "result":
            self.reads[str(found.value) if found is base else self._text(node)] = found
        return found

    def _operand(self, node: Node, scope: Scope, when: str) -> Expr:
        found = self._read(node, scope, when)
        if isinstance(found.type, Scalar) and (found.type.kind == "complex" or found.type.name == "u128"):
            raise _unsupported(f"formulas over {found.type.name} values", node.span)
        return found

    def _node(self, node: Node, scope: Scope, when: str) -> Expr:
        try:
            if isinstance(node, nodes.Slice):
                ends = (node.start, node.stop, node.step)
                return op(":", *(self._operand(end, scope, when) if end else NONE for end in ends))
            if not self.depends_on_results(node, scope, when):
                return constant(Interpreter(scope).value(node), self._text(node), self.files)
            return self._dependent(node, scope, when)
        except FormulaError as error:
            error.span = error.span or node.span
            raise

    def _dependent(self, node: Node, scope: Scope, when: str) -> Expr:
        match node:
            case Identifier(name="i"):
                return op("i")
            case Identifier(name=name):
                return Expr("result", type=base_type(self.snapshot.items_by_name[name].type), value=name)
            case Index():
                target = self._node(node.target, scope, when)
                return Expr(
                    "[]",
                    (target, *(self._operand(key, scope, when) for key in node.indices)),
                    target.type,
                )
            case Attribute():
                return self._attribute(node, scope, when)
            case Call():
                return self._call(node, scope, when)
            case nodes.Conditional() if not self.depends_on_results(node.condition, scope, when):
                known = numbers(Interpreter(scope).value(node.condition))
                if not known.ndim:
                    return self._node(node.then if known else node.otherwise, scope, when)
        if len(node.children) > _MAX_OPERANDS:
            raise _unsupported(f"more than {_MAX_OPERANDS} terms in a row")
        return _operator_call(node, [self._operand(child, scope, when) for child in node.children])

    def _attribute(self, node: Attribute, scope: Scope, when: str) -> Expr:
        target = self._node(node.target, scope, when)
        if found := field(target, node.name):
            return found
        match node.name:
            case "T":
                return Expr("transpose", (target, NONE), target.type)
            case "shape" | "size":
                return op(node.name, target, NONE)
            case "ndim":
                return op("len", op("shape", target))
            case component if component in COMPONENTS and not isinstance(target.type, Struct):
                return Expr("[]", (target, op("..."), integer(COMPONENTS.index(component))), target.type)
        raise _unsupported(f"`.{node.name}` of results")

    def _call(self, node: Call, scope: Scope, when: str) -> Expr:
        if node.name in nodes.SNAPSHOT_FUNCTIONS:
            return self._node(only_argument(node, "x"), scope_at(node.name, scope), node.name)
        if node.name == "index":
            return op("index", self._operand(only_argument(node, "0"), scope, when))
        if node.name == "close":
            given = self._arguments(node, elementwise.close, scope, when)
            return self._close(node, list(given.values()), scope)
        if node.name not in FUNCTIONS and node.name != "sizeof":
            scalar = Interpreter(scope).cast_type(node)
            if scalar.name in QUANTIZED:
                raise _unsupported(f"a cast of results to {scalar.name}")
            return Expr("cast", (self._operand(only_argument(node, "x"), scope, when),), scalar)
        if node.name not in EXPORTED_FUNCTIONS:
            raise _unsupported(f"`{node.name}` of results")
        return _function_call(node.name, self._arguments(node, FUNCTIONS[node.name], scope, when))

    def _close(self, node: Call, arguments: list[Expr], scope: Scope) -> Expr:
        """`close(a, b, ...)`, with the defaults of its tolerance filled in, as `close_to` in C++ takes it."""
        a, b, *given = arguments
        context = Interpreter(scope).close_context(node)
        scalar = context.scalar
        # The defaults depend on which settings are given, and not on their values.
        placeholders = [None if each == NONE else 1 for each in given]
        least, scaled = (with_defaults(scalar, np.array([size]), *placeholders) for size in (0.0, 1.0))
        settings = [
            constant(default, "", self.files) if each == NONE else each
            for each, default in zip(given, astuple(least), strict=True)
        ]
        estimates_atol = least != scaled
        if estimates_atol and context.source != "unknown" and settings[0].operation in ("real", "integer"):
            # The expected values come from inputs alone, so their `atol` is known already.
            expected = floats(Interpreter(scope_at("before", scope)).value(node.arguments[1]))
            atol = context.default_atol(decode(scalar, encode(scalar, expected)), float(settings[0].value))
            settings[1], estimates_atol = constant(atol, "close.tolerance", self.files), False
        flags = (constant(flag, "", self.files) for flag in (estimates_atol, not any(placeholders)))
        return Expr("close", (a, b, *settings, *flags), scalar)

    def _arguments(self, node: Call, function: Any, scope: Scope, when: str) -> dict[str, Expr]:
        """A value for each of the function's parameters, in their order."""
        check_call(node.name, function, len(node.arguments), tuple(name for name, _ in node.keywords))
        every = inspect.signature(function).parameters.values()
        signature = inspect.Signature([each for each in every if each.kind != each.POSITIONAL_ONLY])
        bound = signature.bind(*node.arguments, **dict(node.keywords))
        bound.apply_defaults()
        given = {}
        for name, value in bound.arguments.items():
            if name == "order" and isinstance(value, Node):
                raise _unsupported("`order` for results")
            if name in ("kind", "stable", "order"):
                continue
            if name == "arrays" and not isinstance(value, nodes.ListLiteral):
                raise _unsupported(f"`{node.name}` of anything but a list that is written out")
            if name in ("arrays", "more"):
                items = value.items if name == "arrays" else value
                given[name] = op("list", *(self._operand(item, scope, when) for item in items))
            elif not isinstance(value, Node):
                given[name] = constant(value, name, self.files)
            else:
                is_measured = node.name in SIZE_FUNCTIONS and name == "a"
                given[name] = (self._node if is_measured else self._operand)(value, scope, when)
        return given


def _operator_call(node: Node, operands: list[Expr]) -> Expr:
    match node:
        case nodes.Unary(operator="+"):
            return op("+", integer(0), *operands)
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
    return op("stack", integer(0), *operands)


def _function_call(name: str, given: dict[str, Expr]) -> Expr:
    """A call, rewritten to the fixed list of arguments that the program's function takes."""
    if "arrays" in given:
        return op(name, given["axis"], *given["arrays"].operands)
    more = given.pop("more", NONE).operands
    first, *rest = given.values()
    if more:
        return op(name, first, op("stack", integer(0), *rest, *more))
    if name == "clip":
        for function, limit in zip(("maximum", "minimum") * 2, rest, strict=True):
            first = first if limit == NONE else op(function, first, limit)
        return first
    if name == "range" and given["stop"] == NONE:
        return op(name, integer(0), first, given["step"])
    return op(name, first, *rest)
