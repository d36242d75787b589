"""Names, views, parts of a target, and `{{ }}`."""

import pickle

import numpy as np
import pytest

from specrun.dtypes import SCALARS, find_type, lay_out
from specrun.formula.evaluation.evaluate import (
    evaluate,
    evaluate_numbers,
    evaluate_rows,
    interpolate,
    is_elementwise,
)
from specrun.formula.evaluation.views import as_view, views_read
from specrun.formula.library.operands import numbers
from specrun.formula.scope import Scope
from specrun.results import Position, Problem
from specrun.values import TypedArray
from tests.formula.working import formula, stored, value


class Outputs(dict):
    """Names with one buffer that has a shape and no contents."""

    def describe(self, name):
        return (find_type("f32x4"), (10**6, 10**6)) if name == "out" else None


def test_a_buffer_may_have_the_name_of_a_function_or_a_python_keyword():
    names = {"mean": [1, 3], "in": 2, "lambda": 3, "size": [0, 0, 0]}
    assert value("mean(mean) * in + lambda + size(size)", **names) == 10


def test_a_formula_knows_the_names_that_it_needs():
    parsed = formula("a * sum(x[k:]) + size(y) + sizeof(f32) + z.shape[0] + pi * i")
    assert parsed.names == {"a", "x", "k", "y", "z"}
    assert parsed.reads == {"a", "x", "k"}
    assert pickle.loads(pickle.dumps(parsed)).reads == parsed.reads


def test_measuring_an_output_reads_no_data():
    scope = Scope(Outputs()).with_names({"k": 5})
    assert evaluate(formula("[len(out), size(out[:k]), sizeof(out[0, 0])]"), scope).tolist() == [
        10**6,
        2 * 10**7,
        16,
    ]


def test_final_and_before_choose_the_snapshot():
    scope = Scope({"x": 1, "n": 10}, final={"x": 2}, before={"x": 3})
    assert evaluate(formula("x + final(x * n) + 100 * before(x)"), scope) == 321


def test_words_compare_with_words():
    assert (
        value("layout == 'blocked' and layout != strided and T == f32", layout="blocked", T="float") is True
    )
    assert value("block == 'auto'", block=32) is False
    assert value("T(300)", T="u8") == 44


def test_a_view_shares_its_buffer():
    particle = lay_out("Particle", [("id", SCALARS["u8"]), ("pos", find_type("f32[3]"))])
    data = TypedArray(particle, np.zeros(8, particle.storage))
    view = as_view(formula("p[2:count[0]].pos.y"))
    part = view.apply(data, Scope({"count": stored("i32", [5])}))
    part.array[...] = 1
    assert (view.name, view.names, part.type.name) == ("p", {"count"}, "f32")
    assert np.argwhere(data.array["pos"]).tolist() == [[2, 1], [3, 1], [4, 1]]
    assert as_view(formula("p + 1")) is None
    with pytest.raises(Problem, match="cannot pick by a list"):
        as_view(formula("p[[1, 2]]")).apply(data, Scope({}))


def test_the_views_that_a_formula_reads_are_as_narrow_as_its_text():
    read = views_read(formula("sum(final(y)[:n]) + before(x[k]) + size(z) + (a + 1)[0]"))
    assert [(view.text, view.snapshot) for view in read if view.name not in "nk"] == [
        ("final(y)[:n]", "final"),
        ("before(x[k])", "before"),
        ("a", ""),
    ]


SCOPE = Scope(
    {
        "x": stored("f32", np.arange(12).reshape(3, 4)),
        "t": np.arange(12).reshape(4, 3),
        "row": np.arange(4),
        "a": 2,
    },
    shape=(3, 4),
)


@pytest.mark.parametrize("text", ["a * x + i", "t.T - x[1, 2]", "u8(index(0) - index(-1) * size(x))", "x"])
def test_rows_are_a_part_of_the_whole(text):
    assert is_elementwise(formula(text), SCOPE)
    rows = numbers(evaluate_rows(formula(text), SCOPE, 3, 10))
    assert rows.tolist() == evaluate_numbers(formula(text), SCOPE).reshape(-1)[3:10].tolist()


@pytest.mark.parametrize(
    "text", ["x + row", "x / sum(x)", "cumsum(x)", "row[i % 4]", "x @ t", "close(x, i)", "[1, 2]"]
)
def test_a_formula_that_mixes_elements_is_not_cut_into_rows(text):
    assert not is_elementwise(formula(text), SCOPE)


def test_placeholders_are_filled_as_cpp_reads_them():
    scope, at = Scope({"n": 128, "T": "float"}), Position("spec.yaml", 1, 10)
    assert (
        interpolate("k<{{ T }}, {{ n / 2 }}, {{n > 1}}, {{ 1 / n }}>", scope, at)
        == "k<float, 64, true, 0.0078125>"
    )
    assert interpolate("{{1, 2}, {3, 4}}", scope, at) == "{{1, 2}, {3, 4}}"
    with pytest.raises(Problem) as raised:
        interpolate("k<{{ 1 + m }}>", scope, at)
    assert raised.value.findings[0].position.column == 19
