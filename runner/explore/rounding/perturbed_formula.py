"""Evaluate a formula with perturbed inputs.

A choice that a kernel makes between exact numbers involves no rounding: `argmax(x)` has one right answer even
where two values tie. So an operand that is compared or cut to an integer moves only if it is inexact.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.snapshot import leaf_of
from specrun.dtypes import SCALARS, Scalar, Struct, leaves
from specrun.explore.rounding.perturbations import Perturbation
from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter
from specrun.formula.evaluation.sources import ONLY_MOVE, is_cast
from specrun.formula.library.operands import floats, numbers
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import (
    SNAPSHOT_FUNCTIONS,
    Attribute,
    BinaryChain,
    Call,
    ComparisonChain,
    Constant,
    FormulaError,
    Identifier,
    Index,
    Node,
    size_query_subject,
)
from specrun.formula.scope import Scope, Value
from specrun.values import TypedArray, decode

_DECIDING = ("floor", "ceil", "trunc", "round", "sign", "argmin", "argmax", "argsort", "topk", "bits")
_EXACT = frozenset(
    (
        *(*ONLY_MOVE, *_DECIDING, "abs", "copysign", "min", "max", "minimum", "maximum", "fmin", "fmax"),
        *("clip", "where", "sort", "isnan", "isinf", "isfinite", "all", "any", "real", "imag", "conj"),
        *("pad", "tile", "repeat", "concatenate", "stack", "tril", "triu", "index", "range", "arange"),
    )
)
_ADDING = frozenset(
    (
        *("sum", "prod", "mean", "cumsum", "var", "std", "softmax", "logsumexp"),
        *("bincount", "scatter_add", "matmul", "convolve", "einsum"),
    )
)
# Numbers with no more bits than this, all on one scale, are added and multiplied without rounding.
_SHORT_BITS = 10


class PerturbedFormula:
    """A formula in its scope. `let_scope` is the one in which its `let` names are defined."""

    def __init__(self, formula: Formula, scope: Scope, let_scope: Scope) -> None:
        self.formula, self.scope, self.let_scope = formula, scope, replace(let_scope, lets=scope.lets)
        self._exact_values: dict[int, Value | None] = {}

    def value(self, perturbation: Perturbation | None, node: Node | None = None) -> NDArray[Any]:
        """The value of the formula, or of one of its nodes. Raises `Problem` if it has none."""
        interpreter = _Perturbing(self, self.scope, perturbation) if perturbation else Interpreter(self.scope)
        return report_errors(self.formula, lambda: numbers(interpreter.value(node or self.formula.root)))

    def nodes(self, root: Node, with_indices: bool = True) -> Iterator[Node]:
        """The nodes whose values a node depends on, those of its `let` formulas included."""
        waiting, seen = [root], set()
        while waiting:
            node = waiting.pop()
            if isinstance(node, Identifier) and node.name in self.scope.lets and node.name not in seen:
                seen.add(node.name)
                waiting.append(self.scope.lets[node.name].root)
            if not size_query_subject(node):
                yield node
                waiting += node.children if with_indices or not isinstance(node, Index) else [node.target]

    @cached_property
    def calls(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes(self.formula.root) if isinstance(node, Call))

    @cached_property
    def buffers(self) -> list[str]:
        """The names of the buffers and arrays that it reads."""
        names = (node.name for node in self.nodes(self.formula.root) if isinstance(node, Identifier))
        return sorted({name for name in names if self.scope.describe(name)})

    @cached_property
    def float_params(self) -> list[str]:
        names = (node for node in self.nodes(self.formula.root) if isinstance(node, Identifier))
        return sorted({node.name for node in names if isinstance(self._plain_number(node), float)})

    @cached_property
    def coarsest_input(self) -> Scalar | None:
        """The least precise float type among the buffers that it reads."""
        contents = (self.scope.names[name] for name in self.buffers)
        types = (scalar for data in contents for _, scalar in leaves(data.type) if scalar.is_float)
        return min(types, key=lambda scalar: scalar.mantissa, default=None)

    @cached_property
    def sums(self) -> list[Node]:
        """The nodes that add up many values."""
        return [
            node
            for node in self.nodes(self.formula.root)
            if (isinstance(node, Call) and node.name in _ADDING)
            or (isinstance(node, BinaryChain) and "@" in node.operators)
        ]

    def terms_of_sum(self) -> NDArray[Any] | None:
        """The values that the formula adds up, if it is one plain sum."""
        match self.formula.root:
            case Call(name="sum" | "cumsum", arguments=(terms, *_)) if len(self.sums) == 1:
                return floats(self.value(None, terms))
        return None

    def only_selects(self, root: Node) -> bool:
        """Whether a node only picks from its inputs and from constants that f32 has, and so never rounds."""
        for node in self.nodes(root, with_indices=False):
            if isinstance(node, Call) and node.name not in _EXACT and not is_cast(node):
                return False
            is_arithmetic = isinstance(node, BinaryChain) and not isinstance(node, ComparisonChain)
            if is_arithmetic and not set(getattr(node, "operators", ())) <= {"and", "or", "&", "|"}:
                return False
            if _is_inexact_number(self._plain_number(node)):
                return False
        return True

    def exact_value(self, node: Node, scope: Scope) -> Value | None:
        """The value of a node if a kernel would compute it without rounding, and otherwise None."""
        if id(node) not in self._exact_values:
            self._exact_values[id(node)] = None
            with suppress(FormulaError):
                value = Interpreter(scope).value(node)
                if self.only_selects(node) or (
                    _fits_f32(numbers(value)) and self._has_short_inputs(node, scope)
                ):
                    self._exact_values[id(node)] = value
        return self._exact_values[id(node)]

    def _plain_number(self, node: Node) -> object:
        if isinstance(node, Identifier) and not (
            node.name in self.scope.lets or self.scope.describe(node.name)
        ):
            return self.scope.names.get(node.name)
        return node.value if isinstance(node, Constant) else None

    def _has_short_inputs(self, root: Node, scope: Scope) -> bool:
        for node in self.nodes(root):
            if (
                _is_inexact_number(self._plain_number(node))
                or getattr(node, "name", "") in SNAPSHOT_FUNCTIONS
            ):
                return False
            is_buffer = isinstance(node, Identifier) and scope.describe(node.name)
            if is_buffer and not all(map(_is_short, float_fields(scope.names[getattr(node, "name", "")]))):
                return False
        return True


class _Perturbing(Interpreter):
    """Perturbs each input where it is read, and each result of a cast to a float."""

    def __init__(self, owner: PerturbedFormula, scope: Scope, perturbation: Perturbation) -> None:
        super().__init__(scope)
        self._owner, self._perturbation = owner, perturbation
        self._decided: set[int] = set()
        self._lets: dict[str, Value] = {}
        self._structs: set[int] = set()

    def value(self, node: Node) -> Value:
        if self.overrides and id(node) in self.overrides:
            return self.overrides[id(node)]
        is_decided = id(node) in self._decided
        if is_decided and (exact := self._owner.exact_value(node, self.scope)) is not None:
            return exact
        if self._perturbation.kind != "no_nan":
            self._decided.update(map(id, self._decided_operands(node)))
        if isinstance(node, Identifier) and node.name in self.scope.lets:
            return self._let(node.name)
        value = super().value(node)
        if isinstance(value, TypedArray) and isinstance(value.type, Struct):
            self._structs.add(id(node))
            return value
        is_field = isinstance(node, Attribute) and id(node.target) in self._structs
        is_stored = isinstance(node, Call) and (is_cast(node) or node.name in (*SNAPSHOT_FUNCTIONS, "tf32"))
        if is_decided or is_field or is_stored or isinstance(node, Identifier | Constant):
            return self._moved(node, value, is_computed=is_decided and bool(node.children))
        return value

    def _given(self, overrides: Mapping[int, Value]) -> Interpreter:
        other = copy.copy(self)
        other.overrides = overrides
        return other

    def _let(self, name: str) -> Value:
        if name not in self._lets:
            inner = _Perturbing(self._owner, self._owner.let_scope, self._perturbation)
            inner._lets = self._lets
            self._lets[name] = inner.value(self.scope.lets[name].root)
        return self._lets[name]

    def _decided_operands(self, node: Node) -> tuple[Node, ...]:
        if isinstance(node, ComparisonChain):
            return node.operands
        if isinstance(node, BinaryChain):
            return node.operands if node.operators in (("//",), ("%",)) else ()
        if not isinstance(node, Call):
            return ()
        cuts = is_cast(node) and not self.cast_type(node).is_float
        return node.arguments[: 2 if node.name == "fmod" else int(cuts or node.name in _DECIDING)]

    def _moved(self, node: Node, value: Value, is_computed: bool) -> Value:
        name = node.name if isinstance(node, Identifier | Attribute) else str(node.span)
        if isinstance(value, TypedArray) and isinstance(value.type, Scalar) and value.type.is_float:
            moved = self._perturbation.moved(name, numbers(value), value.type)
            return TypedArray(SCALARS["c128" if value.type.kind == "complex" else "f64"], moved)
        if isinstance(value, np.ndarray) and value.dtype.kind in "fc":
            is_tf32 = isinstance(node, Call) and node.name == "tf32"
            return self._perturbation.moved(name, value, SCALARS["f16"] if is_tf32 else None)
        if isinstance(value, float) and name == self._perturbation.only:
            # A kernel may convert a param to the type of its data.
            return float(self._perturbation.moved(name, np.asarray(value), self._owner.coarsest_input))
        if isinstance(value, float) and (is_computed or _is_inexact_number(value)):
            return float(self._perturbation.moved(name, np.asarray(value), None))
        return value


def float_fields(data: TypedArray) -> Iterator[NDArray[Any]]:
    """The numbers of each field of some contents that has a float type."""
    for path, scalar in leaves(data.type):
        if scalar.is_float:
            yield decode(scalar, leaf_of(data.array, path))


def _is_inexact_number(value: object) -> bool:
    return isinstance(value, float) and not _fits_f32(np.asarray(value))


def _fits_f32(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind != "c"
    with np.errstate(over="ignore"):
        return bool(np.array_equal(values.astype(np.float32), values, equal_nan=True))


def _is_short(values: NDArray[Any]) -> bool:
    finite = values[np.isfinite(values)]
    scaled = finite * 2.0 ** float(
        np.clip(_SHORT_BITS - np.frexp(np.abs(finite).max(initial=0))[1], -900, 900)
    )
    return bool((scaled == np.round(scaled)).all())
