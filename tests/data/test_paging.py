"""Huge random and filled inputs are made a page at a time, with the values that they have as a whole."""

import tracemalloc

import numpy as np
import pytest

from specrun.formula.evaluation.evaluate import evaluate_rows
from specrun.formula.parsing.formula import parse
from specrun.results import Position
from tests.data.test_random import SETTINGS

HUGE = 2**26 + 1001
SPEC = """
params: {n: %d}
modules:
  main:
    source: |
      extern "C" __global__ void line(int n, const float* x, float* y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 3 * x[i] + 1;
        if (i == n - 7) { %s }
      }
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: n}
launches:
  - {kernel: line, threads: n, args: [n, x, y]}
expect:
  y: {formula: 3 * x + 1}
"""


@pytest.mark.parametrize(
    "settings", [*SETTINGS, "type: i128, random: {min: -5, max: 10 ** 30}", "type: f32x3, fill: [1, 2, 3]"]
)
def test_any_range_has_the_values_of_the_whole(contents_of, settings):
    contents = contents_of(f"buffers: {{x: {{shape: [3, 47001], {settings}}}}}")
    whole = contents.initial("x").array.reshape(-1)
    for start, stop in [
        (0, 1),
        (7, 8),
        (11, 500),
        (3, 140000),
        (140000, 140900),
        (whole.size - 5, whole.size),
    ]:
        assert contents.rows("x", start, stop).array.tobytes() == whole[start:stop].tobytes()


def test_rows_of_a_formula_do_not_make_the_whole_input(contents_of):
    contents = contents_of(f"buffers: {{x: {{type: f32, shape: {HUGE}, random: {{min: -1, max: 1}}}}}}")
    scope = contents.scope().with_shape((HUGE,)).with_names({"a": 2})
    tracemalloc.start()
    doubled = evaluate_rows(parse("a * x", Position("spec.yaml")), scope, 1001, 200000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16 << 20
    shorter = contents_of("buffers: {x: {type: f32, shape: 200000, random: {min: -1, max: 1}}}")
    assert np.array_equal(doubled, 2 * shorter.initial("x").array[1001:])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("slip", "found"),
    [("", []), ("y[i] += 0.01f;", [("y", HUGE - 7)]), ("((float*)x)[i] = 2;", [("x", HUGE - 7)])],
)
def test_one_wrong_value_among_huge_data_is_found(run_case, slip, found):
    findings = run_case(SPEC % (HUGE, slip), "cuda").findings
    assert [(finding.buffer, *finding.first_index) for finding in findings] == found
