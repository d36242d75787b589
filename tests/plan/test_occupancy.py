"""The expected figures follow from the rules in CUDA's cuda_occupancy.h."""

from dataclasses import replace

import pytest

from specrun.kernels.module import Kernel
from specrun.plan.occupancy import blocks_by_registers, resident_blocks
from specrun.target import cpu_target


@pytest.mark.parametrize(
    ("registers", "threads", "blocks"),
    [
        (64, 1024, 1),
        (65, 1024, 0),
        (72, 896, 1),
        (80, 768, 1),
        (80, 800, 0),
        (168, 384, 1),
        (169, 288, 0),
        (40, 96, 16),
    ],
)
def test_registers_are_allocated_to_warps_within_each_partition(registers, threads, blocks):
    assert blocks_by_registers(threads, Kernel("k", "k", (), registers=registers)) == blocks


@pytest.mark.parametrize(
    ("compute", "blocks"),
    [((7, 5), 16), ((8, 0), 32), ((8, 6), 16), ((8, 9), 24), ((9, 0), 32), ((12, 0), 24)],
)
def test_the_most_blocks_of_a_multiprocessor_depend_on_the_architecture(compute, blocks):
    assert (
        resident_blocks(32, 0, Kernel("k", "k", (), registers=16), replace(cpu_target(), compute=compute))
        == blocks
    )


def test_threads_picks_a_block_that_fits_the_launch_bounds(run_case, device):
    spec = """
        modules:
          main:
            source: |
              __global__ void __launch_bounds__(128) k(unsigned* out) {
                if (!(blockIdx.x | blockIdx.y | blockIdx.z | threadIdx.x | threadIdx.y | threadIdx.z))
                  out[0] = gridDim.x, out[1] = blockDim.x, out[2] = blockDim.y, out[3] = blockDim.z;
              }
        buffers: {a: {type: u32, shape: 4}, b: {like: a}, c: {like: a}}
        launches:
          - {kernel: k, threads: 300, args: [a]}
          - {kernel: k, threads: [40, 40], args: [b]}
          - {kernel: k, threads: [9, 9, 9], args: [c]}
        expect: {a: [3, 128, 1, 1], b: [3, 16, 8, 1], c: [2, 8, 4, 4]}
        """
    assert run_case(spec, device).status == "passed"
