"""A mismatch says where it is, what it looks like, and what would have passed."""

import re

import pytest

from tests.checks.outcomes import only, passes

STORE = """
    __global__ void store(float* y, int rows, int columns) {
      int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
      if (row < rows && column < columns) y[row * columns + column] = 1;
    }
    """


@pytest.mark.parametrize(
    ("shape", "got", "says"),
    [
        ("256", "WANT + (i % 32 == 31)", "every 32nd value, from [31] to [255]"),
        ("256", "WANT + (i % 32 >= 16)", "positions 16 to 31 of every 32"),
        ("256", "WANT + (i >= 200)", "the last 56, from [200] to [255]"),
        ("256", "WANT + (i == 0 or i == 255)", "at the two ends"),
        ("[9, 12]", "WANT + (index(0) % 8 == 0 or index(1) % 11 == 0)", "on the border, within 1 value"),
        ("[9, 12]", "WANT + (index(1) == 11)", "column 11 (the last)"),
        ("[9, 12]", "WANT + (index(0) > 6 and 2 < index(1) < 6)", "rows 7 to 8, columns 3 to 5"),
        ("[9, 9]", "sin(index(1) * 9 + index(0))", "transposed"),
        ("[9, 12]", "sin(i % 9 * 12 + i // 9)", "transposed"),
        ("256", "sin(i + 1)", "shifted by one: each has the value expected just after"),
        ("[9, 12]", "sin(i - 12)", "shifted by one row"),
        ("256", "sin(255 - i)", "reversed"),
        ("256", "2 * WANT", "times 2."),
        ("256", "WANT + 0.5", "too high by 0.5"),
        ("256", "0", "All of them are 0."),
    ],
)
def test_a_pattern_is_named(leaves, shape, got, says):
    x = f'type: f32, shape: {shape}, formula: "{got.replace("WANT", "sin(i)")}"'
    assert says in only(leaves(x, "expect:\n  y: {formula: sin(i)}"), "mismatch").detail


def test_scattered_errors_get_no_pattern(leaves):
    x = "type: f32, shape: [20, 20], formula: sin(i) + (i * i % 37 == 1) * cos(i)"
    detail = only(leaves(x, "expect:\n  y: {formula: sin(i)}"), "mismatch").detail
    assert "The first is at [0, 1]" in detail
    assert not re.search("look|border|every|They", detail)


def test_the_worst_values_come_first(leaves):
    finding = only(leaves("type: i32, values: [1, 9, 0, 3, -20, 2, 4]", "expect:\n  y: 0"), "mismatch")
    assert finding.title == "6 of 7 values of `y` are wrong"
    assert [value.got for value in finding.values] == ["-20", "9", "4", "3", "2"]
    assert finding.first_index == (0,)


def test_each_tolerance_that_is_offered_passes_and_half_of_it_does_not(leaves):
    x, check = (
        "type: f32, shape: 99, formula: (2 + sin(i)) * (1 + 4e-5 * cos(i))",
        "expect:\n  y: {formula: 2 + sin(i)",
    )
    offers = re.findall(r"`(rtol|atol|ulp): ([^`]+)`", only(leaves(x, check + "}"), "mismatch").detail)
    assert [key for key, _ in offers] == ["rtol", "atol", "ulp"]
    for key, value in offers:
        passes(leaves(x, f"{check}, {key}: {value}}}"))
        only(leaves(x, f"{check}, {key}: {value} {'//' if key == 'ulp' else '/'} 2}}"), "mismatch")


def test_a_value_that_the_kernel_missed_still_has_its_initial_value(leaves):
    finding = only(
        leaves("type: f32, shape: 9, fill: 2", "expect:\n  y: 2", y="fill: 1", written=8), "mismatch"
    )
    assert "`y[8]` still has its initial value." in finding.detail


@pytest.mark.parametrize("dtype", ["f32", "f32x2"])
def test_a_large_fill_is_known_without_being_made(leaves, dtype):
    case = leaves(
        f"type: {dtype}, shape: [700, 1000], fill: 2",
        'expect:\n  "y[1:]": 2',
        y="fill: 1",
        written="size(x) * 699 // 700",
    )
    finding = only(case, "mismatch")
    assert finding.first_index[:2] == (699, 0)
    assert "Each of them still has its initial value." in finding.detail


def test_a_sheet_names_the_row_and_rounded_cells_suggest_decimals(leaves, write):
    write("roots.csv", "name,root\ntwo,1.4142\nfour,2\nten,3.1623\ntiny,0.0548\n")
    x, check = (
        "type: f32, formula: 'sqrt([2, 4, 10, 0.003])'",
        "expect:\n  y: {file: roots.csv, column: root, label: name",
    )
    finding = only(leaves(x, check + "}"), "mismatch")
    assert "row 5 (tiny)" in finding.detail
    assert "`decimals: 4`" in finding.mend
    passes(leaves(x, check + ", decimals: 4}"))


@pytest.mark.parametrize(
    ("shape", "threads", "columns", "says"),
    [
        ("[16, 64]", "[16, 64]", "16, 64", "try `threads: [64, 16]`"),
        ("1000", "1000", "1, 990", "in the last block of 256 threads"),
        ("1000", "512", "1, 1000", "The launch has 512 threads"),
    ],
)
def test_a_gap_is_explained_by_the_launch(launch, shape, threads, columns, says):
    rest = f"""
        buffers: {{y: {{type: f32, shape: {shape}}}}}
        launches: [{{kernel: store, threads: {threads}, args: [y, {columns}]}}]
        expect: {{y: 1}}
        """
    assert says in only(launch(STORE, rest), "unwritten").message


@pytest.mark.parametrize(
    ("args", "says"), [("y, x", "Check the order of `args`"), ("x, x", "missing from `args`")]
)
def test_an_output_that_no_kernel_could_write_points_at_the_arguments(launch, args, says):
    rest = f"""
        buffers: {{x: {{type: i32, values: [1]}}, y: {{like: x}}}}
        launches: [{{kernel: one, grid: 1, block: 1, args: [{args}]}}]
        expect: {{y: 1}}
        """
    source = "__global__ void one(const int* x, int* y) { *y = 1; }"
    assert says in only(launch(source, rest), "unwritten").mend


def test_a_picture_keeps_one_wrong_value_in_sight(leaves):
    picture = only(
        leaves("type: f32, shape: [300, 500], formula: 7 * (i == 149999)", "expect:\n  y: 0"), "mismatch"
    ).picture
    assert picture.rows * picture.columns == len(picture.got) < 5000
    assert (picture.got[-1], picture.want[-1], picture.wrong[-1], sum(picture.wrong)) == (7, 0, 1, 1)


@pytest.mark.parametrize(
    ("line", "is_poison"), [("y[0] = x[0] / x[0];", False), ("y[0] = y[0] * x[0] + 1;", True)]
)
def test_the_poison_is_blamed_for_a_nan_only_if_it_is_the_cause(launch, line, is_poison):
    rest = """
        buffers: {x: {type: f32, values: [0]}, y: {like: x}}
        launches: [{kernel: k, grid: 1, block: 1, args: [x, y]}]
        expect: {y: 1}"""
    finding = launch(f"__global__ void k(const float* x, float* y) {{ {line} }}", rest).findings[-1]
    assert ("starts as NaN" in finding.detail, "0 / 0" in finding.detail) == (is_poison, not is_poison)
