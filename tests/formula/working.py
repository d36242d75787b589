"""Evaluate formulas over plain names."""

import pytest

from specrun.dtypes import SCALARS
from specrun.formula.evaluation.evaluate import evaluate_numbers
from specrun.formula.parsing.formula import parse
from specrun.formula.scope import Scope
from specrun.results import Position, Problem
from specrun.values import TypedArray, encode


def formula(text):
    return parse(text, Position("spec.yaml", 3, 1, len(text)))


def stored(type, numbers):
    return TypedArray(SCALARS[type], encode(SCALARS[type], numbers))


def value(text, shape=None, **names):
    return evaluate_numbers(formula(text), Scope(names, shape=shape))


def refusal(text, shape=None, **names):
    """The one finding about a formula, and the part of its text that the finding points at."""
    with pytest.raises(Problem) as raised:
        value(text, shape, **names)
    (finding,) = raised.value.findings
    start = finding.position.column - 1
    return finding, text[start : start + finding.position.length]
