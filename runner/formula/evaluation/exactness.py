"""Evaluate a formula for whole numbers, and refuse it if rounding in floats decides its result."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.library import lost_bits
from specrun.formula.library.functions import ON_FLOATS
from specrun.formula.library.operands import numbers, show
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import BinaryChain, Call, Constant, Node, walk
from specrun.formula.scope import Scope
from specrun.results import Problem, mistake

_FIX = (
    "Keep to whole numbers: write `//` for `/`, and `2` for `2.0`.\n"
    "If the kernel is meant to round in this way too, say so with a cast, as in `f64(x) / 2`."
)


def evaluate_exactly(formula: Formula, scope: Scope, value_in: Callable[[Scope], Any]) -> Any:
    """Return `value_in(scope)`, or raise `Problem` if it depends on bits that an integer lost in f64.

    Losing bits is harmless in `floor(hash / 2 ** 64 * 10)`. So the formula is evaluated again with each
    rounded number moved by a step, and is refused only if that changes its value.
    """
    lets = lets_with_floats(formula, scope)

    def watched(towards: float | None) -> tuple[Any, int | None]:
        with lost_bits.watching(towards) as loss:
            fresh = scope
            for name in lets:
                fresh = fresh.with_names({name: evaluate(scope.lets[name], fresh)})
            return value_in(fresh), loss.example

    def changes(towards: float) -> bool:
        try:
            return not np.array_equal(numbers(watched(towards)[0]), numbers(value))
        except Problem:
            return True

    value, example = watched(None)
    if example is not None and (changes(math.inf) or changes(-math.inf)):
        title = "this formula is for whole numbers, but loses some of their digits by computing in floats"
        detail = f"Floats are exact only up to 2^53, and {show(example)} becomes {show(int(float(example)))}."
        raise mistake(title, formula.position, _FIX, detail=detail)
    return value


def lets_with_floats(formula: Formula, scope: Scope) -> list[str]:
    """The `let` names behind a formula that may compute in floats, each after those that it uses.

    Their values are cached, so they have to be evaluated again to be watched.
    """
    has_floats: dict[str, bool] = {}
    seen: set[str] = set()

    def visit(name: str) -> bool:
        if name not in seen:
            seen.add(name)
            let = scope.lets[name]
            inner = [visit(used) for used in sorted(let.reads) if used in scope.lets]
            has_floats[name] = any(inner) or any(map(_makes_floats, walk(let.root)))
        return has_floats.get(name, False)

    for name in sorted(formula.reads & scope.lets.keys()):
        visit(name)
    return [name for name, found in has_floats.items() if found]


def _makes_floats(node: Node) -> bool:
    match node:
        case BinaryChain(operators=operators):
            return "/" in operators
        case Constant(value=value):
            return isinstance(value, float)
    return isinstance(node, Call) and node.name in (*ON_FLOATS, "mean")
