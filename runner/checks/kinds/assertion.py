"""Check an `assert`, and show the values that make it false."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.snapshot import Snapshot
from specrun.formula.evaluation.evaluate import evaluate_condition, evaluate_numbers
from specrun.formula.evaluation.views import views_read
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import BinaryChain, Call, ComparisonChain, Identifier, Node, Unary, walk
from specrun.formula.scope import Scope
from specrun.plan.expected import Assertion
from specrun.results import Finding, Problem

_LONGEST_TITLE = 80


def check_assertion(check: Assertion, snapshot: Snapshot) -> list[Finding]:
    formula, scope = check.formula, snapshot.scope_now(check.names)
    if evaluate_condition(formula, scope, strict=True):
        return []
    text = " ".join(formula.text.split())
    title = f"`{text}` is false" if len(text) <= _LONGEST_TITLE else "this assertion is false"
    buffer = next((view.name for view in views_read(formula) if view.name in snapshot.items_by_name), None)
    finding = Finding("assertion", title, formula.position, buffer=buffer)
    with suppress(Problem):
        finding = _explained(finding, formula, formula.root, scope)
    return [finding]


def _explained(finding: Finding, formula: Formula, node: Node, scope: Scope) -> Finding:
    match node:
        case BinaryChain(operators=("and", *_), operands=operands):
            false = next(operand for operand in operands if not _numbers(formula, operand, scope).all())
            return _explained(finding, formula, false, scope)
        case Call(name="all", arguments=(inner,), keywords=()):
            bad, verb = _numbers(formula, inner, scope) == 0, "false"
        case Unary(operator="not", operand=Call(name="any", arguments=(inner,), keywords=())):
            bad, verb = _numbers(formula, inner, scope) != 0, "true"
        case _:
            return replace(finding, detail=_sentence(_sides(formula, node, scope, (), ())))
    first = tuple(int(axis) for axis in np.unravel_index(np.argmax(bad), bad.shape))
    count, text = int(bad.sum()), formula.text[slice(*inner.span)]
    lines = [f"`{text}` is {verb} in {count:,} of {bad.size:,} places, first at {list(first)}."]
    lines += [
        f"There, {sides}" for sides in [_sentence(_sides(formula, inner, scope, bad.shape, first))] if sides
    ]
    return replace(finding, detail="\n".join(lines), count=count, first_index=first)


def _numbers(formula: Formula, node: Node, scope: Scope) -> NDArray[Any]:
    return np.asarray(evaluate_numbers(replace(formula, root=node), scope))


def _sides(
    formula: Formula, node: Node, scope: Scope, shape: tuple[int, ...], index: tuple[int, ...]
) -> Iterator[str]:
    """Describe the value of each side of a comparison, except for sides that are only literals."""
    is_close = isinstance(node, Call) and node.name == "close"
    for side in node.children[:2] if is_close else node.children if isinstance(node, ComparisonChain) else ():
        numbers, text = _numbers(formula, side, scope), formula.text[slice(*side.span)]
        value = numbers.item() if numbers.size == 1 else np.broadcast_to(numbers, shape).item(*index)
        if any(isinstance(inner, Identifier) for inner in walk(side)):
            yield f"`{text}` is {str(value).lower().removesuffix('.0')}"


def _sentence(clauses: Iterator[str]) -> str:
    text = ", and ".join(clauses)
    return text and f"{text}."
