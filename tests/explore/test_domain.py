"""The tries stay inside what `vary` and `where` allow, and reach its edges."""

from random import Random

import numpy as np
import pytest

from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.explore.inputs.aims import Aims
from specrun.explore.inputs.drawing import InputDrawer
from specrun.explore.inputs.space import InputSpace
from specrun.spec.cases import load
from specrun.values import decode
from tests.explore.exploring import SOURCE, SPEC, explore


@pytest.fixture
def draw(write):
    """The params of some tries, each with the values of `x`."""

    def draw(more, dtype="f32", count=150):
        (case,) = load(str(write("spec.yaml", SPEC.replace("f32", dtype) + more)), {})
        space = InputSpace(case, declare(case), ())
        drawer = InputDrawer(space, Aims((6.5, 1000), (32, 256)), Random(0), 0)
        for inputs in filter(None, (drawer.draw() for _ in range(count))):
            tried = space.case_for(inputs)
            data = Contents(declare(tried)).initial("x")
            yield tried.params, decode(data.type, data.array)

    return draw


@pytest.fixture
def explore_spec(write):
    def explore_spec(more, **options):
        write("twice.cu", SOURCE)
        return explore([write("spec.yaml", SPEC + more)], tries=30, **options).cases

    return explore_spec


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("f32", -0.1, 0.3), ("f32", 1e-3, 1e30), ("f16", -1000, -7), ("bf16", -3, 100), ("i64", -(2**62), 5)],
)
def test_values_stay_within_their_bounds_and_reach_both(dtype, low, high, draw):
    drawn = draw(f"vary: {{n: [5, 40], x: {{min: {low}, max: {high}}}}}", dtype, count=100)
    values = np.concatenate([values for _, values in drawn])
    assert low <= values.min() == pytest.approx(low, rel=1e-6)
    assert high >= values.max() == pytest.approx(high, rel=1e-6)


@pytest.mark.parametrize("allowed", ["nan", "inf", "subnormal"])
def test_special_values_come_only_where_they_are_allowed(allowed, draw):
    values = np.concatenate([x for _, x in draw(f"vary: {{x: {{min: -1, max: 1, {allowed}: true}}}}")])
    tiny = (values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)
    seen = {"nan": np.isnan(values).any(), "inf": np.isinf(values).any(), "subnormal": tiny.any()}
    assert [kind for kind, is_seen in seen.items() if is_seen] == [allowed]


def test_sizes_obey_multiple_of_and_where_and_aim_at_the_edges(draw):
    vary = "vary: {n: {min: 1, max: 1999, multiple_of: 2}}\nwhere: n != 32\n"
    sizes = {params["n"] for params, _ in draw(vary)}
    assert sizes <= set(range(2, 2000, 2)) - {32}
    assert sizes >= {2, 30, 34, 254, 256, 258, 998, 1000, 1002, 1998}


def test_the_data_has_every_promised_kind(draw):
    data = [x for _, x in draw("vary: {n: [100], x: {min: -100, max: 100}}")]
    kinds = {
        "equal": lambda x: np.ptp(x) == 0,
        "negative": lambda x: x.max() < 0 < np.ptp(x),
        "ascending": lambda x: (np.diff(x) > 0).all(),
        "descending": lambda x: (np.diff(x) < 0).all(),
        "tied": lambda x: 1 < (x == x.max()).sum() < 100,
        "sparse": lambda x: 0 < np.count_nonzero(x) < 20,
        "bunched": lambda x: 0 < np.ptp(x) < 1e-3 * abs(x.mean()),
    }
    assert [name for name, fits in kinds.items() if not any(map(fits, data))] == []


def test_a_bug_outside_the_domain_is_not_reported(explore_spec):
    for domain in ("{n: {min: 0, max: 99, multiple_of: 4}}", "{n: {min: 0, max: 99}}\nwhere: n % 4 < 3"):
        assert explore_spec(f"vary: {domain}")[0].status == "passed"


def test_a_param_that_is_set_does_not_vary(explore_spec):
    (case,) = explore_spec("vary: {n: {min: 0, max: 99}}", sets={"n": "4"})
    assert (case.status, case.exploration.tries) == ("passed", 1)
    assert "Nothing varies" in case.notes[-1]


def test_a_case_with_data_of_a_fixed_size_keeps_its_size(explore_spec):
    cases = """
cases:
  - {name: typed, params: {n: 2}, buffers: {x: {type: f32, values: [1, 2]}}, expect: {y: [2, 4]}}
  - {name: larger, params: {n: 64}}
"""
    typed, larger = explore_spec("vary: {n: {min: 0, max: 99}, x: {min: -9, max: 9}}" + cases)
    assert typed.status == "passed"
    assert "`n` does not vary here" in typed.notes[0]
    assert "no expected values of `y`" in typed.notes[1]
    assert larger.exploration.params == {"n": 3}


def test_a_domain_in_which_nothing_can_run_is_an_error(explore_spec):
    (case,) = explore_spec("vary: {n: {min: -9, max: -1}}")
    assert case.status == "error"
    assert "No other input that `vary` allows could be tested" in case.findings[0].message


def test_a_length_that_varies_without_its_buffer_is_pointed_out(write):
    write("twice.cu", SOURCE)
    spec = write("spec.yaml", SPEC.replace("shape: n", "shape: 8") + "vary: {n: [8, 12]}")
    (case,) = explore([spec]).cases
    assert "If it is the length of `x`, write `shape: n`." in case.notes[-1]
