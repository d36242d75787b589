"""Which results pass: the forms of expectation, shapes, tolerances, order and allowances."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.checks.comparison.any_order import in_order_of
from specrun.checks.comparison.compare import wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import CHUNK, HostArray
from specrun.dtypes import SCALARS
from specrun.plan.expected import ToleranceSpec
from tests.checks.outcomes import only, passes

PARTICLES = 'types:\n  P: {id: u8, mass: f64, pos: "f32[2]"}\n'


@pytest.mark.parametrize(
    ("dtype", "right", "wrong", "want"),
    [
        ("f32", "1.00001", "1.00003", "fill: 1"),
        ("f64", "1 + 1e-12", "1 + 3e-12", "fill: 1"),
        ("f16", "1.003", "1.005", "fill: 1"),
        ("bf16", "1.008", "1.03", "fill: 1"),
        ("f8e4m3", "1.125", "1.25", "fill: 1"),
        ("c64", "1 + 1e-5j", "1 + 1e-4j", "fill: 1"),
        ("f32", "4e-9", "0", "fill: 4e-9"),
        ("f32", "1.05", "1.2", "fill: 1, atol: 0.1"),
        ("f32", "1e6", "1e6 + 1", "fill: 1e6, atol: 0.1"),
        ("f32", "1 + 2.0 ** -22", "1 + 3 * 2.0 ** -23", "fill: 1, ulp: 2"),
        ("f32", "-0.0", "2.0 ** -149", "fill: 0, ulp: 0"),
        ("f32", "0.12345", "0.1236", "fill: 0.1235, decimals: 4"),
        ("f32", "0.0", "-0.0", "fill: 0, exact: true"),
        ("f32", "0.1", "0.1 + 1e-8", "fill: 0.1, exact: true"),
        ("f32", "nan", "1", "fill: nan, atol: 1e30"),
        ("f32", "1", "nan", "fill: 1, atol: 1e30"),
        ("f32", "inf", "-inf", "fill: inf, rtol: 10"),
        ("f16", "65504", "inf", "fill: 65504, ulp: 1"),
        ("i32", "7", "8", "fill: 7, atol: 5"),
        ("u64", "2 ** 63 + 1", "2 ** 63", "fill: 2 ** 63 + 1"),
        ("i128", "-2 ** 100", "-2 ** 100 + 1", "fill: -2 ** 100"),
        ("bool", "true", "false", "fill: true"),
    ],
)
def test_a_value_passes_only_within_its_tolerance(leaves, dtype, right, wrong, want):
    check = f"expect:\n  y: {{{want}}}"
    passes(leaves(f"type: {dtype}, shape: 3, fill: {right}", check))
    finding = only(leaves(f"type: {dtype}, values: [{right}, {right}, {wrong}]", check), "mismatch")
    assert (finding.buffer, finding.count, finding.first_index) == ("y", 1, (2,))
    assert finding.values[0].got != finding.values[0].want


@pytest.mark.parametrize(
    "want",
    [
        "[0, 1, 2, 3, 4, 5]",
        "[[0, 1, 2], [3, 4, 5]]",
        "{formula: i}",
        "{formula: 3 * index(0) + index(1)}",
        "{file: want.npy}",
        '{python: "ref.py:ramp"}',
    ],
)
def test_each_form_of_expected_data(leaves, write, tmp_path, want):
    np.save(tmp_path / "want.npy", np.arange(6.0).reshape(2, 3))
    write("ref.py", "import numpy\ndef ramp(x):\n    return numpy.arange(x.size).reshape(x.shape)")
    check = f"expect:\n  y: {want}"
    passes(leaves("type: f32, shape: [2, 3], formula: i", check, allow_python=True))
    case = leaves("type: f32, shape: [2, 3], formula: i + (i == 4)", check, allow_python=True)
    assert only(case, "mismatch").first_index == (1, 1)


@pytest.mark.parametrize(
    "want", ["[1, 1, 1]", "[1]", "[[1, 1], [1, 1], [1, 1]]", '{formula: "x[0]"}', '{same_as: "x[0]"}']
)
def test_only_a_single_number_spreads(leaves, want):
    only(leaves("type: f32, shape: [2, 3], fill: 1", f"expect:\n  y: {want}"), "spec")


def test_a_formula_sees_the_start_and_final_the_end(leaves):
    x = "type: i32, values: [5, 6]"
    passes(leaves(x, "expect:\n  y: {formula: x + y - 1}\n  x: {formula: final(y)}", y="fill: 1"))
    only(leaves(x, "expect:\n  x: {formula: y}", y="fill: 1"), "mismatch")


def test_same_as_rounds_the_other_side_to_the_targets_type(launch):
    source = "__global__ void both(float* y, double* z, double gap) { *y = 0.1f; *z = 0.1 + gap; }"
    rest = """
        buffers: {y: {type: f32, shape: 1}, z: {type: f64, shape: 1}}
        launches: [{kernel: both, grid: 1, block: 1, args: [y, z, GAP]}]
        expect: {y: {same_as: z, exact: true}}
        """
    passes(launch(source, rest.replace("GAP", "0")))
    only(launch(source, rest.replace("GAP", "1e-7")), "mismatch")


def test_unchanged_sees_the_smallest_change(leaves):
    passes(leaves("type: f32, values: [1, nan]", "expect:\n  y: unchanged", y="values: [1, nan]"))
    only(
        leaves("type: f32, values: [1.0000001, 2]", "expect:\n  y: unchanged", y="values: [1, 2]"), "mismatch"
    )


def test_a_view_reports_the_index_in_the_buffer(leaves):
    finding = only(
        leaves("type: i32, shape: [4, 5], formula: i == 13", 'expect:\n  "y[1:, 3]": 0'), "mismatch"
    )
    assert finding.first_index == (2, 3)
    assert "1 of 3 values of `y[1:, 3]`" in finding.title


def test_a_view_whose_length_is_a_result(leaves):
    check = 'expect:\n  "y[1:y[0]]": [7, 8]'
    passes(leaves("type: i32, values: [3, 7, 8, 9]", check))
    assert "should have 2" in only(leaves("type: i32, values: [1, 7, 8, 9]", check), "mismatch").title


def test_struct_fields_are_compared_and_padding_is_not(launch):
    source = """
        struct P { unsigned char id; double mass; float pos[2]; };
        __global__ void make(P* p) {
          P& q = p[threadIdx.x];
          q.id = 1, q.mass = 2, q.pos[0] = 3, q.pos[1] = threadIdx.x;
        }
        """
    rest = (
        PARTICLES
        + "buffers: {p: {type: P, shape: 2}}\nlaunches: [{kernel: make, grid: 1, block: 2, args: [p]}]\n"
    )
    passes(
        launch(source, rest + "expect: {p: [{id: 1, mass: 2, pos: [3, 0]}, {id: 1, mass: 2, pos: [3, 1]}]}")
    )
    finding = only(launch(source, rest + "expect: {p: {fill: {id: 1, mass: 2, pos: [3, 0]}}}"), "mismatch")
    assert finding.first_index == (1, 1)
    assert "[1].pos[1]" in finding.detail


def test_each_lane_has_its_own_default_atol(leaves):
    check = "expect:\n  y: [[1e6, 1e-3], [2e6, 1e-3], [3e6, 1e-3]]"
    case = leaves("type: f32x2, values: [[1e6, 1e-3], [2e6, 1.00001e-3], [3e6, 1.1e-3]]", check)
    assert only(case, "mismatch").first_index == (2, 1)


def test_a_mask_over_nearly_everything_hides_nothing(leaves):
    case = leaves(
        "type: f32, shape: 600000, formula: 0 if i == 599998 else -1e9",
        "expect:\n  y: {formula: 0.5 if i == 599998 else -1e9}",
    )
    assert only(case, "mismatch").first_index == (599998,)


def test_a_large_result_is_compared_to_its_last_value(leaves):
    size = 3 * CHUNK + 1
    checks = 'expect:\n  y: {formula: sin(i)}\n  "y[::2]": {same_as: "x[::2]"}'
    passes(leaves(f"type: f32, shape: {size}, formula: sin(i) + 1e-6", checks))
    finding = only(
        leaves(f"type: f32, shape: {size}, formula: sin(i) + (i == {size - 1})", checks), "mismatch"
    )
    assert (finding.count, finding.first_index) == (1, (size - 1,))
    assert finding.picture.wrong[-1] == sum(finding.picture.wrong) == 1


@pytest.mark.parametrize(
    ("values", "count"),
    [("[[3, 4], [1, 2], [1, 2]]", 0), ("[[4, 3], [1, 2], [1, 2]]", 2), ("[[3, 4], [3, 4], [1, 2]]", 2)],
)
def test_any_order_moves_whole_items_and_counts_repeats(leaves, values, count):
    case = leaves(
        f"type: i32, values: {values}", "expect:\n  y: {values: [[1, 2], [1, 2], [3, 4]], order: any}"
    )
    assert only(case, "mismatch").count == count if count else passes(case)


def test_any_order_blames_only_the_stranger(leaves):
    case = leaves(
        "type: f32, shape: 9000, formula: 1e6 if i == 8999 else 8999 - i",
        "expect:\n  y: {formula: i, order: any}",
    )
    finding = only(case, "mismatch")
    assert (finding.count, finding.first_index, finding.values[0].want) == (1, (8999,), "0")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1, max_size=5))
def test_any_order_passes_just_when_some_permutation_does(rows):
    got, want = np.split(np.array(rows, np.float32), 2, axis=1)
    exists = any(
        (abs(got - want[list(order)]) <= 1).all() for order in itertools.permutations(range(len(rows)))
    )
    ours, theirs = HostArray(SCALARS["f32"], got.copy()), HostArray(SCALARS["f32"], want.copy())
    rule = ComparisonRule(ToleranceSpec(atol=1), theirs)
    (moved,), _ = in_order_of([ours], [theirs], [rule])
    assert sorted(moved.whole().tolist()) == sorted(want.tolist())
    assert bool(wrong_values(ours, moved, rule)) != exists


@pytest.mark.parametrize("allowance", ["29", "29%"])
def test_allow_mismatch_tolerates_so_many_and_no_more(leaves, allowance):
    check = f"expect:\n  y: {{fill: 0, allow_mismatch: {allowance}}}"
    assert "tolerated 29" in passes(leaves("type: i32, shape: 100, formula: i < 29", check)).notes[0]
    assert only(leaves("type: i32, shape: 100, formula: i < 30", check), "mismatch").count == 30


@pytest.mark.parametrize(
    ("y", "want", "says"),
    [
        ("values: [1e6, 2e6]", "{formula: y + 1}", "cannot fail"),
        ("values: [1e9, 2e9]", "{formula: y + 1}", "cannot fail"),
        ("values: [1e6, 2e6]", "[1000001, 2000000]", "cannot fail"),
        ("", "{same_as: y}", "cannot fail"),
        ("", "{formula: final(y)}", "cannot fail"),
        ("", "{fill: 0, allow_mismatch: 2}", "cannot fail"),
        ("", "{fill: 0, allow_mismatch: 100%}", "cannot fail"),
        ("", "{fill: 0, allow_mismatch: 0.1}", "percentage"),
        ("", "{fill: 0, atol: inf}", "finite"),
        ("", "{fill: 0, rtol: -1}", "below zero"),
        ("", "{formula: y + 1}", "no initial contents"),
        ("", "unchanged", "no initial contents"),
        ("", "{formula: xx}", "Did you mean `x`"),
        ("", '{python: "copy.cu:f"}', "--allow-python"),
    ],
)
def test_a_senseless_check_is_an_error(leaves, y, want, says):
    case = leaves("type: f32, values: [1000001, 2000001]", f"expect:\n  y: {want}", y=y)
    assert says in only(case, "spec").message


def test_a_small_change_may_be_checked_with_a_tolerance_and_none_without(leaves):
    passes(
        leaves("type: f32, values: [1000001]", "expect:\n  y: {formula: y + 1, exact: true}", y="fill: 1e6")
    )
    passes(leaves("type: f32, shape: 9, formula: i / 10", "expect:\n  y: {formula: i / 10}", y="formula: x"))


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("def ref(x):\n    return 1 / 0", "ref.py:2"),
        ("def ref(z):\n    return z", "`z`, which is not a buffer"),
        ("def reef(x):\n    return x", "Did you mean `reef`"),
        ("def ref(x):\n    pass", "returned nothing"),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_broken_python_reference_is_an_error(leaves, write, code, says):
    write("ref.py", code)
    case = leaves("type: f32, values: [1]", 'expect:\n  y: {python: "ref.py:ref"}', allow_python=True)
    assert says in only(case, "spec").message


def test_check_finds_a_check_that_cannot_fail_without_launching(write, command):
    spec = """
        modules: {main: {source: "__global__ void idle(float* x) {}"}}
        buffers: {x: {type: f32, values: [1e6, 2e6]}}
        launches: [{kernel: idle, threads: 1, args: [x]}]
        expect: {x: {formula: x + 1}}
        assert: [x > 0]
        """
    run = command("check", write("spec.yaml", spec))
    assert run.returncode == 2
    assert "cannot fail" in run.stdout
    assert "one true or false" in run.stdout


def test_save_writes_initial_final_and_expected_data(leaves, tmp_path):
    leaves("type: bf16, values: [1, 2]", "expect:\n  y: 3", y="fill: 9", save=tmp_path / "saved")
    saved = {file.name: np.load(file).tolist() for file in (tmp_path / "saved").glob("*/*.npy")}
    assert saved == {
        "x.initial.npy": [1, 2],
        "x.final.npy": [1, 2],
        "y.initial.npy": [9, 9],
        "y.final.npy": [1, 2],
        "y.expected.npy": [3, 3],
    }
