"""A launch that starts in unoptimized code and ends in optimized code is checked as one launch.

Here the optimized code is compiled with another value of TAG, so the results show which code each thread ran.
Two stores of the same bytes do not race, so the races below exist only because the switch came between them.
"""

import pytest

from specrun.devices.cpu import loaded_plan
from specrun.devices.cpu.codegen import jit
from specrun.devices.cpu.host.programs import LoadedKernel
from tests.devices.cpu.kernels import Example, messages

OLD, NEW = 1234567, 7654321
# The first time slice ends after 16 blocks or, with this loop, while the first thread is running.
LONG_LOOP = (
    "__shared__ int tile[64];\n#pragma unroll 1\nfor (int n = 0; !t && n < 20000; n++) y[0] += y[n & 1];\n"
)
BLOCKS, WARPS = "grid: 64, block: 1", "grid: 1, block: 64"


@pytest.fixture
def run(on_cpu, monkeypatch):
    compile_ir = jit.object_code

    def compile_with_new_tag(text, optimize):
        return compile_ir(text.replace(f"i32 {OLD}", f"i32 {NEW}") if optimize else text, optimize)

    def run(body, launch, expected="0"):
        head = f"#define TAG {OLD}\n__global__ void k(int* y) {{\nint t = threadIdx.x, b = blockIdx.x;\n"
        example = Example(
            f"{head}{body}\n}}", "y: {type: i32, shape: 64, fill: 0}", launch, f"y: '{expected}'"
        )
        return example, on_cpu(example)

    monkeypatch.setattr(jit, "object_code", compile_with_new_tag)
    monkeypatch.setattr(loaded_plan, "_SLICE_NANOSECONDS", 0)
    monkeypatch.setattr(LoadedKernel, "add_run_time", lambda kernel, seconds: kernel.optimize())
    return run


@pytest.mark.parametrize(
    ("body", "launch", "expected"),
    [
        ("y[b] = TAG;", BLOCKS, f"where(i < 16, {OLD}, {NEW})"),
        (
            LONG_LOOP + "tile[t] = TAG; __syncthreads(); y[t] = tile[63 - t];",
            WARPS,
            f"where(i == 63, {OLD}, {NEW})",
        ),
    ],
    ids=["between blocks", "within a block"],
)
def test_a_correct_kernel_passes(run, body, launch, expected):
    _, result = run(body, launch, expected)
    assert result.status == "passed", messages(result)


@pytest.mark.parametrize(
    ("body", "launch"),
    [
        ("y[b] = TAG; // there\nif (b == 40) y[t] = TAG; // here", BLOCKS),
        (
            LONG_LOOP + "tile[t] = TAG; // there\nif (t == 40) tile[y[63]] = TAG; // here\n"
            "__syncthreads(); y[t] = tile[63 - t];",
            WARPS,
        ),
    ],
    ids=["between blocks", "within a block"],
)
def test_a_race_that_spans_the_switch_is_found(run, body, launch):
    example, result = run(body, launch)
    (finding,) = result.findings
    assert finding.kind == "race", messages(result)
    assert {finding.position.line} == example.marked()
    assert {note.position.line for note in finding.notes} == example.marked("there")
