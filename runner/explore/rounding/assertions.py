"""Whether an assertion is false only where rounding could turn one of its comparisons either way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.snapshot import Snapshot
from specrun.dtypes import SCALARS
from specrun.explore.rounding.perturbations import MARGIN, FastMath, Precision, perturbations
from specrun.explore.rounding.perturbed_formula import PerturbedFormula
from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter
from specrun.formula.library.operands import booleans, floats
from specrun.formula.parsing.nodes import BinaryChain, Call, ComparisonChain, Conditional, Node, Unary
from specrun.formula.scope import Value
from specrun.plan.expected import Assertion
from specrun.results import Problem


def could_be_true(check: Assertion, snapshot: Snapshot, math: FastMath) -> bool:
    scope = snapshot.scope_now(check.names)
    formula = PerturbedFormula(check.formula, scope, snapshot.contents.scope())
    inputs = (snapshot.items_by_name[name] for name in formula.buffers)
    precision = Precision.of(inputs, SCALARS["f64"], 1, True, math)
    overrides: dict[int, Value] = {}
    for node, should_hold in _comparisons(check.formula.root, True):
        with suppress(Problem, ValueError), np.errstate(all="ignore"):
            doubtful = _too_close(formula, node.children[: 2 if isinstance(node, Call) else None], precision)
            overrides[id(node)] = np.where(doubtful, should_hold, formula.value(None, node))
    interpreter = Interpreter(scope, overrides)
    return report_errors(check.formula, lambda: bool(booleans(interpreter.value(check.formula.root)).all()))


def _comparisons(node: Node, should_hold: bool) -> Iterator[tuple[Node, bool]]:
    """The comparisons that decide a condition, each with the outcome that helps to make it true."""
    match node:
        case ComparisonChain() | Call(name="close"):
            yield node, should_hold
        case Unary(operator="not" | "~", operand=operand):
            yield from _comparisons(operand, not should_hold)
        case BinaryChain(operators=("and" | "or" | "&" | "|", *_)) | Call(name="all" | "any") | Conditional():
            for child in node.children[isinstance(node, Conditional) :]:
                yield from _comparisons(child, should_hold)


def _too_close(formula: PerturbedFormula, sides: Sequence[Node], precision: Precision) -> NDArray[Any]:
    values = [floats(formula.value(None, side)) for side in sides]
    spreads = [np.zeros(())] * len(sides)
    for perturbation in perturbations(precision, formula.buffers, formula.float_params):
        with suppress(Problem):
            moved = (floats(formula.value(perturbation, side)) for side in sides)
            spreads = [
                np.fmax(old, abs(new - value)) for old, new, value in zip(spreads, moved, values, strict=True)
            ]
    doubtful = np.zeros((), bool)
    for (left, first), (right, second) in pairwise(zip(values, spreads, strict=True)):
        doubtful = doubtful | (np.abs(left - right) < MARGIN * (first + second))
    return doubtful
