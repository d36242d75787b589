"""`init` follows a file's own launch, and recognizes kernels that work on rows."""

import re

import pytest
import yaml

import specrun
from specrun.results import Problem


def drafted(spec, expect):
    """The draft's launch and buffers, after it has passed with these expectations in place of goldens."""
    draft = yaml.safe_load(spec.read_text())
    spec.write_text(yaml.safe_dump(draft | {"expect": expect}, sort_keys=False))
    assert [case.findings for case in specrun.apply([spec], device="cpu", strict=True).cases] == [()]
    return draft["launches"][0], draft["buffers"]


PAIR_SUMS = """
    #define THREADS 64
    template <class T, int Block> __global__ void k(const T* x, T* y, int n) {
      static_assert(Block == 64);
      extern __shared__ int staged[];
      int i = 2 * (blockIdx.x * Block + threadIdx.x);
      staged[20 * threadIdx.x] = 3;
      for (int at = i; at < i + 2 && at < n; at++) y[at] = x[at] + staged[20 * threadIdx.x];
    }
    template <class scalar_t> void run(const scalar_t* x, scalar_t* y, int count) {
      const int per_block = 2 * THREADS;
      dim3 block(THREADS), grid((count + per_block - 1) / per_block);
      size_t bytes = 20u * block.x * sizeof(int);
      k<scalar_t, THREADS><<<grid, block, bytes, stream>>>(x, y, count);
    }
    """


def test_the_launch_gives_the_template_arguments_the_grid_the_block_and_the_shared_size(init):
    launch, _ = drafted(init(PAIR_SUMS), {"y": {"formula": "x + 3"}})
    assert (launch["kernel"], launch["block"], launch["shared"]) == ("k<float, 64>", 64, 20 * 64 * 4)
    assert launch["grid"] == "(n + (2 * 64) - 1) // (2 * 64)"


@pytest.mark.parametrize(
    "host", ["int b = 64; b *= 2;", "int b = best_block();", "dim3 b(64); b.x = 8;", "int b = wide ? 64 : 8;"]
)
def test_a_size_that_is_known_only_when_the_program_runs_is_guessed(host, init):
    code = "__global__ void k(int* y, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x;"
    code += "if (i < n) y[i] = i; }"
    spec = init(f"{code}\nvoid run(int* y, int n) {{ {host} k<<<n / 64, b>>>(y, n); }}")
    assert yaml.safe_load(spec.read_text())["launches"][0].keys() == {"kernel", "threads", "args"}


def test_a_guess_that_does_not_compile_is_named(init):
    with pytest.raises(Problem) as raised:
        init(PAIR_SUMS.partition("template <class scalar_t>")[0])
    (finding,) = raised.value.findings
    assert "guessed `k<float, 256>`" in finding.title and "static assertion" in finding.detail


SIGNATURE = "__global__ void k(const float* x, const float* weight, float* y, float* total, {}) {{ {} }}"
SCALE = "{ y[row * d + c] = x[row * d + c] * weight[c]; sum += x[row * d + c]; }"
WARP_SUM = "for (int s = 16; s; s /= 2) sum += __shfl_xor_sync(~0u, sum, s);"
ROW_WISE = {
    "a block": (
        "int d",
        "__shared__ float all; int row = blockIdx.x; float sum = 0;"
        "if (!threadIdx.x) all = 0; __syncthreads();"
        f"for (int c = threadIdx.x; c < d; c += blockDim.x) {SCALE}"
        "atomicAdd(&all, sum); __syncthreads(); if (!threadIdx.x) total[row] = all;",
    ),
    "a block of one warp": (
        "int d",
        f"int row = blockIdx.x; float sum = 0; for (int c = threadIdx.x; c < d; c += blockDim.x) {SCALE}"
        f"{WARP_SUM} if (!threadIdx.x) total[row] = sum;",
    ),
    "a warp": (
        "int m, int d",
        "int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32; if (row >= m) return; float sum = 0;"
        f"for (int c = threadIdx.x % 32; c < d; c += 32) {SCALE} {WARP_SUM}"
        "if (threadIdx.x % 32 == 0) total[row] = sum;",
    ),
    "a thread": (
        "int d, int m",
        "int row = blockIdx.x * blockDim.x + threadIdx.x; if (row >= m) return; float sum = 0;"
        f"for (int c = 0; c < d; c++) {SCALE} total[row] = sum;",
    ),
}


@pytest.mark.parametrize(("lengths", "body"), ROW_WISE.values(), ids=ROW_WISE)
def test_a_kernel_that_works_on_rows_gets_two_axes(lengths, body, init):
    expect = {"y": {"formula": "x * weight"}, "total": {"formula": "sum(x, axis=1)", "atol": 1e-3}}
    _, buffers = drafted(init(SIGNATURE.format(lengths, body)), expect)
    rows = "m" if "int m" in lengths else "rows"
    assert [each["shape"] for each in buffers.values()] == [[rows, "d"], "d", [rows, "d"], rows]


def test_a_packed_accessor_gets_a_buffer_with_its_axes(init):
    code = """
        #include <torch/extension.h>
        __global__ void k(at::PackedTensorAccessor32<float, 2> x, at::PackedTensorAccessor32<float, 2> y) {
          for (int c = threadIdx.x; c < x.size(1); c += blockDim.x) y[blockIdx.x][c] = 2 * x[blockIdx.x][c];
        }
        """
    drafted(init(code), {"y": {"formula": "2 * x"}})


PAIRS = """
    __global__ void k(const float* x, float* y, int n, float scale) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = scale * (x[2 * i] + x[2 * i + 1]);
    }
    """


def guesses_named(spec):
    """The kind of a draft's first finding, and the key on each line that it names as a guess."""
    (case,) = specrun.apply([spec], device="cpu").cases
    finding, lines = case.findings[0], spec.read_text().splitlines()
    numbers = re.findall(r"test\.yaml:(\d+): ", finding.detail)
    return finding.kind, [lines[int(number) - 1].split(":")[0].strip() for number in numbers]


def test_a_draft_that_fails_names_the_guesses_behind_the_failure(init):
    spec = init(PAIRS)
    assert guesses_named(spec) == ("out_of_bounds", ["n", "x", "threads", "scale"])
    text = spec.read_text().replace("x: {type: f32, shape: n", "x: {type: f32, shape: 2 * n")
    spec.write_text(text)
    assert guesses_named(spec) == ("golden_missing", [])
    spec.write_text(text.replace("threads: n", "threads: 256"))
    assert guesses_named(spec) == ("unwritten", ["n", "threads", "scale"])
    spec.write_text(text.replace("n: 1000", "n: -1"))
    assert guesses_named(spec)[0] == "spec" and "n" in guesses_named(spec)[1]


def test_a_confirmed_guess_is_not_named(init):
    spec = init(PAIRS)
    spec.write_text(spec.read_text().replace("GUESS: ", ""))
    assert guesses_named(spec) == ("out_of_bounds", [])
