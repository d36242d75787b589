"""Whole tensor-core kernels. tests/conformance checks the exact bits of each instruction."""

import numpy as np
import pytest

SOURCE = """
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void tiled(const half* a, const half* b, float* c) {
    __shared__ __align__(32) half tile[M][16 + SKEW];
    fragment<matrix_a, M, N, 16, half, row_major> left;
    fragment<matrix_b, M, N, 16, half, row_major> right;
    fragment<accumulator, M, N, 16, float> sum;
    fill_fragment(sum, 0.f);
    a += blockIdx.y * M * 32;
    for (int k = 0; k < 32 + OVERRUN; k += 16) {
        for (int at = threadIdx.x; at < M * 16; at += 32)
            tile[at / 16][at % 16] = a[at / 16 * 32 + k % 32 + at % 16];
        __syncwarp();
        load_matrix_sync(left, &tile[0][0], 16 + SKEW);
        load_matrix_sync(right, b + k * 32 + blockIdx.x * N, 32);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(c + blockIdx.y * M * 32 + blockIdx.x * N, sum, 32, LAYOUT);
}
"""
SPEC = """
params: {{m: {m}, n: {n}}}
modules:
  main: {{file: tiled.cu, defines: {{M: {m}, N: {n}, SKEW: {skew}, OVERRUN: {overrun}, LAYOUT: {layout}}}}}
buffers:
  a: {{type: f16, file: a.npy}}
  b: {{type: f16, file: b.npy}}
  c: {{type: f32, shape: [32, 32]}}
launches:
  - {{kernel: tiled, grid: [32 // n, 32 // m], block: 32, args: [a, b, c]}}
expect:
  c: {{file: c.npy}}
"""


@pytest.fixture
def multiply(tmp_path, write, run_case):
    a, b = (np.arange(2048).reshape(2, 32, 32) ** 2 % 23 - 11).astype(np.float16)
    for name, matrix in {"a": a, "b": b, "c": a.astype(np.float32) @ b.astype(np.float32)}.items():
        np.save(tmp_path / name, matrix)
    write("tiled.cu", SOURCE)

    def multiply(device="cpu", m=16, n=16, skew=8, overrun=0, layout="mem_row_major"):
        return run_case(SPEC.format(m=m, n=n, skew=skew, overrun=overrun, layout=layout), device)

    return multiply


@pytest.mark.parametrize(("m", "n"), [(16, 16), (32, 8), (8, 32)])
def test_a_product_through_shared_memory_passes(multiply, device, m, n):
    case = multiply(device, m, n)
    assert case.status == "passed", case.findings


def test_a_store_in_the_wrong_layout_fails(multiply, device):
    assert multiply(device, layout="mem_col_major").status == "failed"


@pytest.mark.parametrize(
    ("mistake", "kind", "statement"),
    [({"skew": 1}, "misaligned", "(left, &tile"), ({"overrun": 16}, "out_of_bounds", "(right, b")],
)
def test_a_bad_fragment_load_is_found_at_its_line(multiply, mistake, kind, statement):
    (finding,) = multiply(**mistake).findings
    assert finding.kind == kind
    assert statement in SOURCE.lstrip().splitlines()[finding.position.line - 1]
