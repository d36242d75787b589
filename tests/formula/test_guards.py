"""A condition guards an index only where the index's values go to no other place."""

import numpy as np
import pytest

from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import parse
from specrun.formula.scope import Scope
from specrun.results import Position, Problem

NAMES = {"x": np.array([10, 20, 30]), "m": np.array([[1, 2], [3, 4]])}


def value(text, shape=(3,)):
    return evaluate(parse(text, Position("spec.yaml", 1, 1)), Scope(NAMES, shape=shape)).tolist()


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("x[i + 1] if i < 2 else 0", [20, 30, 0]),
        ("0 if i == 2 else abs(x[i] - x[i + 1])", [10, 10, 0]),
        ("(x[i + 2] if i != 1 else 5) if i < 2 else 0", [30, 5, 0]),
    ],
)
def test_an_index_may_be_beyond_the_data_where_its_branch_is_not_taken(text, want):
    assert value(text) == want


def test_each_axis_may_be_guarded():
    assert value("m[index(0) + 1, index(1)] if index(0) < 1 else 0", (2, 2)) == [[3, 4], [0, 0]]


@pytest.mark.parametrize(
    "text", ["x[i + 1] if i > 0 else 0", "sum(x[i + 1]) if i < 2 else 0", "x[3] if i < 2 else 0"]
)
def test_an_index_that_counts_is_still_refused(text):
    with pytest.raises(Problem, match="index 3 is beyond"):
        value(text)


@pytest.mark.parametrize(
    ("formula", "status"),
    [
        ("x[i + 1] if i < 2 else 0", "passed"),
        ("0 if i == 2 else (x[i + 1] if i else x[i + 1.0])", "passed"),
        ("x[i + 1] if i < 3 else 0", "failed"),
    ],
)
def test_a_kernels_formula_is_guarded_alike(run_case, device, formula, status):
    spec = f"""
        modules:
          main: {{template: map, with: {{to: y, formula: "{formula}"}}}}
        buffers:
          x: {{type: f32, values: [10, 20, 30]}}
          y: {{like: x}}
        expect:
          y: [20, 30, 0]
        """
    assert run_case(spec, device).status == status
