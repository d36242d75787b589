"""Strides, offsets and 4-bit types. Expected bytes come from NumPy's strides and the OCP formats' tables."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.data.layouts import MemoryLayout
from specrun.dtypes import SCALARS
from specrun.values import decode, encode

KERNELS = """
__global__ void scale(const float* x, long long row, long long column, float* y, long long y_row) {
  y[blockIdx.x * y_row + threadIdx.x] = 2 * x[blockIdx.x * row + threadIdx.x * column];
}
__global__ void narrow_index(const float* x, int row, float* y) {
  y[threadIdx.x] = x[int(threadIdx.x) * row];
}
__global__ void wide_index(const float* x, int row, float* y) {
  y[threadIdx.x] = x[(long long)threadIdx.x * row];
}
__global__ void by_fours(const float* x, float* y) { *(float4*)y = *(const float4*)x; }
__global__ void one_before(float* y, int shift) { y[int(threadIdx.x) - shift] = 1; }
__global__ void unpack(const unsigned* words, int* y, int is_swapped) {
  y[threadIdx.x] = int(words[threadIdx.x / 8] << 28 - 4 * (threadIdx.x % 8 ^ is_swapped)) >> 28;
}
__global__ void bytes(const unsigned char* from, unsigned char* to) { to[threadIdx.x] = from[threadIdx.x]; }
"""


@pytest.fixture
def run(run_case, write, device):
    write("kernels.cu", KERNELS)

    def run(buffers, launch, expect, on=None):
        spec = f"modules: {{main: {{file: kernels.cu}}}}\nbuffers: {{{buffers}}}\n"
        return run_case(f"{spec}launches: [{{{launch}}}]\nexpect: {{{expect}}}\n", on or device)

    return run


def kinds(result):
    return [finding.kind for finding in result.findings]


def scaled(run, x, y, arguments):
    buffers = f"x: {{type: f32, shape: [3, 5], formula: i, {x}}}, y: {{like: x, {y}}}"
    return run(buffers, f"kernel: scale, grid: 3, block: 5, args: [{arguments}]", "y: {formula: 2 * x}")


@pytest.mark.parametrize("x", ["strides: [1, 3]", "strides: [2, 7], offset: 3", "strides: [2 ** 19, 1]"])
def test_data_and_checks_see_the_logical_shape(run, x):
    result = scaled(
        run, x, "strides: [8, 1], offset: 1", 'x, "x.strides[0]", "x.strides[1]", y, "y.strides[0]"'
    )

    assert result.status == "passed"


@pytest.mark.parametrize("stride", [8, 2**19])
def test_a_write_that_ignores_the_stride_is_out_of_bounds(run, stride):
    (finding,) = scaled(run, "", f"strides: [{stride}, 1]", "x, 5, 1, y, 5").findings

    assert (finding.kind, finding.buffer) == ("out_of_bounds", "y")
    assert "between the elements of `y`" in finding.title
    assert "the place 1 after `y[0, 4]`" in finding.detail
    assert "`y.strides[0]`" in finding.mend


def test_a_read_that_ignores_the_stride_fails(run, device):
    result = scaled(run, "strides: [8, 1]", "", "x, 5, 1, y, 5")

    assert kinds(result) == ["out_of_bounds" if device == "cpu" else "mismatch"]


@pytest.mark.parametrize(("shift", "found"), [(0, []), (1, ["out_of_bounds"])])
def test_the_place_before_an_offset_buffer_is_out_of_bounds(run, shift, found):
    result = run(
        "y: {type: f32, shape: 4, offset: 2}",
        f"kernel: one_before, grid: 1, block: 4, args: [y, {shift}]",
        "y: 1",
    )

    assert kinds(result) == found
    assert all(finding.first_index == (-1,) for finding in result.findings)


@pytest.mark.parametrize(("offset", "found"), [(4, []), (1, ["misaligned"])])
def test_an_offset_finds_a_wide_load_that_counts_on_alignment(run, offset, found):
    buffers = f"x: {{type: f32, shape: 4, offset: {offset}, formula: i + 1}}, y: {{like: x}}"

    assert (
        kinds(run(buffers, "kernel: by_fours, grid: 1, block: 1, args: [x, y]", "y: {formula: x}")) == found
    )


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize(("kernel", "found"), [("wide_index", []), ("narrow_index", ["out_of_bounds"])])
def test_a_huge_stride_finds_an_index_that_overflows(run, kernel, found):
    buffers = "x: {type: f32, shape: 4, strides: 2 ** 30, formula: i + 1}, y: {like: x}"
    result = run(buffers, f"kernel: {kernel}, grid: 1, block: 4, args: [x, 2 ** 30, y]", "y: {formula: x}")

    assert kinds(result) == found
    assert all("overflow" in finding.mend for finding in result.findings)


def test_a_view_with_gaps_is_the_address_of_its_first_element(run):
    buffers = "x: {type: f32, shape: [3, 9], strides: [16, 1], offset: 1, formula: i}, "
    buffers += "y: {type: f32, shape: [3, 2]}"
    arguments = '"x[:, 3::4]", "x[:, 3::4].strides[0]", "x[:, 3::4].strides[1]", y, 2'
    result = run(
        buffers, f"kernel: scale, grid: 3, block: 2, args: [{arguments}]", "y: [6, 14, 24, 32, 42, 50]"
    )

    assert result.status == "passed"


@pytest.mark.parametrize(("is_swapped", "found"), [(0, []), (1, ["mismatch"])])
def test_the_first_4_bit_value_is_in_the_low_half(run, is_swapped, found):
    buffers = "x: {type: i4, shape: 16, formula: i - 8}, y: {type: i32, shape: 16}"
    result = run(
        buffers, f"kernel: unpack, grid: 1, block: 16, args: [x, y, {is_swapped}]", "y: {formula: x}"
    )

    assert kinds(result) == found


@pytest.mark.parametrize(
    ("name", "values", "wrong"),
    [
        ("u4", "[1, 2, 15, 7]", "[1, 2, 15, 6]"),
        ("i4", "[1, 2, -1, 7]", "[1, 2, -1, 6]"),
        ("f4e2m1", "[0.5, 1, -6, 5.5]", "[0.5, 1, -6, 4]"),
        ("f8e8m0", "[2 ** -94, 1]", "[2 ** -94, 2]"),
    ],
)
def test_quantized_outputs_are_decoded_and_may_not_be_a_step_off(run, name, values, wrong):
    buffers = f"x: {{type: u8, values: [0x21, 0x7F]}}, y: {{type: {name}, shape: {values.count(',') + 1}}}"
    launch = "kernel: bytes, grid: 1, block: {}, args: [x, y]"

    assert kinds(run(buffers, launch.format(2), f"y: {values}")) == []
    assert kinds(run(buffers, launch.format(2), f"y: {wrong}")) == ["mismatch"]
    assert kinds(run(buffers, launch.format(1), f"y: {values}")) == ["unwritten"]


@pytest.mark.parametrize("source", ["file: packed.bin", "values: [1, 2, -1, 7]"])
def test_a_raw_file_holds_4_bit_values_packed(run, write, source):
    write("packed.bin", "!\x7f")
    buffers = f"x: {{type: i4, {source}}}, y: {{type: u8, shape: sizeof(x)}}"

    assert kinds(run(buffers, "kernel: bytes, grid: 1, block: 2, args: [x, y]", "y: [0x21, 0x7F]")) == []


@pytest.mark.parametrize("name", ["i4", "u4", "f4e2m1", "f8e8m0"])
def test_random_quantized_values_survive_the_device(run, name):
    buffers = f"x: {{type: {name}, shape: 64, random: {{min: 1, max: 6}}}}, y: {{like: x}}"
    launch = "kernel: bytes, grid: 1, block: sizeof(x), args: [x, y]"

    assert kinds(run(buffers, launch, "y: {formula: x}")) == []


def test_the_quantized_floats_have_the_values_of_the_ocp_formats():
    magnitudes = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    e2m1, e8m0 = SCALARS["f4e2m1"], SCALARS["f8e8m0"]

    assert decode(e2m1, np.arange(16, dtype="u1")).tolist() == magnitudes + [-each for each in magnitudes]
    assert encode(e2m1, [0.25, 0.75, 2.5, 5, 100, -np.inf]).tolist() == [0, 2, 4, 6, 7, 15]
    np.testing.assert_array_equal(
        decode(e8m0, np.array([0, 127, 254, 255], "u1")), [2.0**-127, 1, 2.0**127, np.nan]
    )
    assert encode(e8m0, [0, 1.4, 1.6, 1e300, -1]).tolist() == [0, 127, 128, 254, 255]


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize(
    ("keys", "argument", "words"),
    [
        ("type: f32, shape: [3, 5], strides: [4, 1]", "x", "overlap"),
        ("type: f32, shape: [3, 5], strides: [0, 1]", "x", "overlap"),
        ("type: f32, shape: [3, 5], strides: 5", "x", "has 2 axes, but 1 stride"),
        ("type: f32, shape: 3, strides: -1", "x", "a stride cannot be -1"),
        ("type: f32, shape: 3, offset: -1", "x", "`offset` cannot be -1"),
        ("type: f32, shape: 3, strides: 2 ** 50", "x", "with its gaps"),
        ("type: u4, shape: [2, 3], strides: [4, 1]", "x", "whole bytes"),
        ("type: u4, shape: 8", '"x[1:]"', "middle of a byte"),
        ('type: "u4[2]", shape: 8', "x", "no place for them"),
        ("type: u8, shape: [2, 4], strides: [8, 1]", "{slice: x}", "cannot be a slice"),
    ],
)
def test_a_layout_that_memory_cannot_have_is_refused(run, keys, argument, words):
    arguments = argument if "slice" in argument else f"{argument}, y"
    buffers = f"x: {{{keys}, fill: 1}}, y: {{type: u8, shape: 1}}"
    result = run(buffers, f"kernel: bytes, grid: 1, block: 1, args: [{arguments}]", "y: 1")

    assert result.status == "error"
    assert words in result.findings[0].title


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_a_layout_puts_each_element_where_its_strides_say(data):
    shape = tuple(data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=3)))
    strides, reach = [0] * len(shape), 1
    for axis in data.draw(st.permutations(range(len(shape)))):
        strides[axis] = reach + data.draw(st.integers(0, 2))
        reach += (shape[axis] - 1) * strides[axis]
    layout = MemoryLayout(SCALARS["u16"], shape, tuple(strides), data.draw(st.integers(0, 3)))
    values = np.arange(1, np.prod(shape) + 1, dtype="u2")
    wanted = np.zeros(layout.offset + reach, "u2")
    wanted[layout.offset + np.indices(shape).reshape(len(shape), -1).T @ strides] = values
    memory = np.zeros(layout.span, "u1")

    layout.write(memory, values.view("u1"))

    assert memory.view("u2").tolist() == wanted.tolist()
    assert layout.read(memory).view("u2").tolist() == values.tolist()
    assert [layout.contains(byte) for byte in range(layout.span)] == np.repeat(wanted > 0, 2).tolist()
