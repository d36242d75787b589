"""Results that look right for the wrong reason: unwritten, uninitialized, or got by changing an input."""

import pytest

from tests.checks.outcomes import kinds, only, passes

ONES = "type: f32, shape: 8, fill: 1"
ON_CPU = pytest.mark.parametrize("device", ["cpu"])


@pytest.mark.parametrize("dtype", ["bool", "u8", "i32", "u128", "f8e5m2", "f16", "bf16", "f32", "f64", "c64"])
def test_an_element_that_no_thread_wrote_is_unwritten(leaves, dtype):
    finding = only(leaves(f"type: {dtype}, shape: 8, fill: 1", "expect:\n  y: 1", written=5), "unwritten")
    assert (finding.buffer, finding.count, finding.first_index) == ("y", 3, (5,))


@pytest.mark.parametrize(
    "check",
    [
        "expect:\n  y: {formula: 1 if i < 5 else nan}",
        "expect:\n  y: {fill: 1, allow_mismatch: 50%}",
        "expect:\n  y: {fill: 1, order: any}",
        "expect:\n  y: golden",
        "expect:\n  x: {same_as: y}",
        'expect:\n  x: {formula: "fmax(final(y), 1)"}',
        'expect:\n  "y[5:6]": {same_as: "y[6:7]"}',
        "assert:\n  - not any(y > 2)",
        "assert:\n  - not y[7] > 2",
        "assert:\n  - not any(y[[0, 6]] > 2)",
    ],
)
def test_no_check_passes_over_poison(leaves, check):
    case = leaves(ONES, check, written=5)
    assert set(kinds(case)) == {"unwritten"}
    assert case.findings[0].buffer == "y"


@pytest.mark.parametrize(
    "check",
    [
        'expect:\n  "y[:5]": 1',
        'expect:\n  "x[:5]": {same_as: "y[:5]"}',
        'expect:\n  x: {formula: "final(y)[i % 5]"}',
        "assert:\n  - all(y[:5] == 1) and size(y) == 8",
        "assert:\n  - all(y[[0, 4]] == 1)",
    ],
)
def test_only_what_a_check_reads_must_be_written(leaves, check):
    passes(leaves(ONES, check, written=5))


def test_an_unwritten_count_is_blamed_and_not_the_slice_that_it_spoils(leaves):
    case = leaves("type: i32, shape: 8, fill: 1", 'expect:\n  "x[:y[7]]": 1', written=5)
    assert only(case, "unwritten").first_index == (7,)


def test_wrong_values_are_reported_beside_unwritten_ones(leaves):
    case = leaves(ONES, "expect:\n  y: {formula: 1 + (i == 2)}", written=5)
    assert [(finding.kind, finding.count) for finding in case.findings] == [("unwritten", 3), ("mismatch", 1)]


def test_a_kernel_may_write_either_poison(leaves):
    x = "type: u8, shape: 256, formula: i"
    passes(leaves(x, "expect:\n  y: {formula: i}\nassert: [sum(y) == 32640]"))
    assert only(leaves(x, "expect:\n  y: {formula: i}", written=255), "unwritten").count == 1


def test_the_poisons_value_does_not_excuse_a_wrong_one(leaves):
    only(leaves("type: u8, values: [0xa5, 1]", "expect:\n  y: [0, 1]"), "mismatch")


def test_a_large_output_with_one_gap_is_unwritten(leaves):
    case = leaves("type: f32, shape: 1200000, fill: 1", "expect:\n  y: 1", written=1199999)
    assert only(case, "unwritten").first_index == (1199999,)


def test_a_pass_that_rests_on_the_first_poison_fails_in_the_second_run(launch):
    source = "__global__ void least(int* y) { y[0] = min(y[0], 7); y[1] = 0xa5a5a5a5; }"
    rest = """
        buffers: {y: {type: i32, shape: 2}}
        launches: [{kernel: least, grid: 1, block: 1, args: [y]}]
        allow: [uninitialized]
        assert: [all(y < 0)]
        """
    assert "only in a second run" in only(launch(source, rest), "assertion").detail


def test_poison_that_is_copied_into_an_input_passes_no_check(launch):
    rest = """
        buffers: {y: {type: f32, shape: 2, fill: 0}, sums: {type: f32, shape: 2}}
        launches: [{kernel: keep, grid: 1, block: 1, args: [y, sums]}]
        assert: [not any(y > 1)]
        """
    case = launch("__global__ void keep(float* y, float* sums) { y[1] = sums[1]; }", rest)
    assert set(kinds(case)) & {"unwritten", "uninitialized"}


def test_a_const_input_that_changes_is_modified(launch):
    source = "__global__ void peek(const int* x, int* y) { *y = x[1]; const_cast<int*>(x)[1] = 0; }"
    rest = """
        buffers: {x: {type: i32, values: [1, 2], ACCESS}, y: {type: i32, shape: 1}}
        launches: [{kernel: peek, grid: 1, block: 1, args: [x, y]}]
        expect: {y: [2]}
        """
    finding = only(launch(source, rest.replace("ACCESS", "")), "modified")
    assert (finding.buffer, finding.first_index) == ("x", (1,))
    passes(launch(source, rest.replace("ACCESS", "access: write")))


def test_access_read_holds_whatever_the_signature_says(leaves):
    assert (
        only(leaves(ONES, "expect:\n  x: 1", y="access: read, fill: 0", written=2), "modified").buffer == "y"
    )


UNINITIALIZED = """
    __global__ void mix(int* y, int* unchecked) {
      __shared__ volatile int cells[3];
      unchecked[0] = cells[0];
      y[0] = cells[1] * SCALE;
      unchecked[1] = cells[2];
    }
    """
MIX = """
buffers: {y: {type: i32, shape: 1}, unchecked: {type: i32, shape: 2}}
launches: [{kernel: mix, grid: 1, block: 1, args: [y, unchecked]}]
assert: ["y[0] != 12345"]
"""


@ON_CPU
def test_the_uninitialized_load_that_matters_is_named(launch):
    assert only(launch(UNINITIALIZED.replace("SCALE", "3"), MIX), "uninitialized").position.line == 7


@ON_CPU
def test_uninitialized_loads_that_change_nothing_checked_are_fine(launch):
    passes(launch(UNINITIALIZED.replace("SCALE", "0"), MIX))


@ON_CPU
def test_uninitialized_can_be_allowed_or_expected(launch):
    source = UNINITIALIZED.replace("SCALE", "3")
    passes(launch(source, MIX + "allow: [uninitialized]"))
    passes(launch(source, MIX.replace("shape: 1}", "shape: 1, allow: [uninitialized]}")))
    passes(launch(source, MIX + "expect_fault: uninitialized"))
    only(launch(UNINITIALIZED.replace("SCALE", "0"), MIX + "expect_fault: uninitialized"), "no_fault")


@ON_CPU
def test_a_fault_that_an_uninitialized_value_causes_is_blamed_on_its_load(launch):
    source = "__global__ void mix(int* y, int* at) { y[0] = 1; y[at[0]] = 1; }"
    assert kinds(launch(source, MIX))[0] == "uninitialized"


@ON_CPU
def test_adding_to_an_output_is_uninitialized(launch):
    source = "__global__ void mix(int* y, int* unchecked) { atomicAdd(y, 1); }"
    assert kinds(launch(source, MIX)) == ["uninitialized"]


@pytest.mark.parametrize(
    "entry",
    [
        'y: {same_as: "y[:]"}',
        'y: {same_as: "y[0:size(x)]"}',
        '"y[-2:]": {same_as: "y[6:8]"}',
        '"y[3:4]": {same_as: "y[3]"}',
        '"y[::2]": {same_as: "y[:7][::2]"}',
        'y: {same_as: "y[::-1]", order: any}',
        '"y[:x[0]]": {same_as: "y[0:x[0]]"}',
        'y: {formula: "final(y)[:8]"}',
        '"y[2:]": {formula: "final(y[2:8])"}',
    ],
)
def test_a_target_is_not_compared_with_its_own_memory(leaves, entry):
    case = leaves("type: i32, shape: 8, fill: 1", f"expect:\n  {entry}")
    assert "this check cannot fail" in only(case, "spec").title


@pytest.mark.parametrize(
    "entry",
    [
        'y: {same_as: "y[::-1]"}',
        'y: {same_as: "y[0]"}',
        '"y[:4]": {same_as: "y[::2]"}',
        '"y[1:]": {same_as: "y[:-1]"}',
        '"y[1]": {same_as: "y[x[1]]"}',
        'y: {formula: "final(y)[7 - i]"}',
        '"y[:2]": {formula: "final(y)[[1, 7]]"}',
    ],
)
def test_a_target_may_be_compared_with_another_part_of_its_buffer(leaves, entry):
    passes(leaves("type: i32, shape: 8, fill: 1", f"expect:\n  {entry}"))
    only(leaves("type: i32, shape: 8, formula: 7 - i", f"expect:\n  {entry}"), "mismatch")


COUNT = "__global__ void count(int* calls, float* y) { if (++*calls >= FROM) y[0] = y[1] = 1; }"
COUNTING = """
buffers: {calls: {type: i32, values: [0]}, y: {type: f32, shape: 2}}
launches: [{kernel: count, grid: 1, block: 1, args: [calls, y], %s}]
"""


def test_views_may_meet_on_one_pass_of_a_loop(launch):
    loop = 'for: {k: range(2)}, expect: {"y[k]": {same_as: "y[0]"}}'
    passes(launch(COUNT.replace("FROM", "1"), COUNTING % loop))


def test_a_loop_value_that_comes_again_does_not_hide_its_first_pass(launch):
    rest = COUNTING % "for: {k: [1, 1]}, assert: [not any(y > 2)]"
    only(launch(COUNT.replace("FROM", "2"), rest), "unwritten")
    passes(launch(COUNT.replace("FROM", "1"), rest))
