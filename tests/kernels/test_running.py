"""Each kind of module, from a spec to a verdict."""

import subprocess

import pytest

from tests.kernels.compiling import compiled
from tests.kernels.test_ptx_and_binaries import needs_nvcc

CUDA = """
    #include <iostream>
    namespace ops {
    static __device__ int offset;
    __constant__ int factor;
    template <class T> __global__ void scale(T* y) { y[threadIdx.x] = y[threadIdx.x] * factor + offset; }
    template __global__ void scale<int>(int*);
    }
    int main() { ops::scale<int><<<1, 3>>>(nullptr); }
    """
SPEC = """
    modules:
      main: {{file: {file}{more}}}
    buffers:
      y: {{type: i32, values: [1, 2, 3]}}
      factor: {{type: i32, values: [10], symbol: "ops::factor"}}
      {buffer}
    launches:
      - {{kernel: "ops::scale<int>", grid: 1, block: 3, args: [y]}}
    expect:
      y: {expected}
    """


def spec(file, more="", buffer="", expected=(10, 20, 30)):
    return SPEC.format(file=file, more=more, buffer=buffer, expected=list(expected))


@pytest.mark.parametrize("arch", ["", ", arch: sm_75"])
def test_a_program_runs_with_its_variables(arch, write, run_case, device):
    write("program.cu", CUDA)
    buffer = 'offset: {type: i32, values: [5], symbol: "ops::offset"}'
    assert run_case(spec("program.cu", arch, buffer, (15, 25, 35)), device).status == "passed"


def test_ptx_with_comments_in_any_language_runs(write, run_case, device):
    write("program.ptx", "// größer\r\n" + compiled(CUDA).ptx)
    assert run_case(spec("program.ptx"), device).status == "passed"


def test_a_cubin_runs_on_a_gpu_only(write, run_case, device):
    from specrun.devices.cuda.probe import gpus

    write("program.cubin", compiled(CUDA, target=gpus()[0] if device == "cuda" else None).image)
    kinds = [finding.kind for finding in run_case(spec("program.cubin"), device).findings]
    assert kinds == ([] if device == "cuda" else ["unsupported"])


@needs_nvcc
@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_a_fatbin_runs(arch, write, run_case, device):
    source = write("program.cu", CUDA)
    command = ["nvcc", "-fatbin", f"-arch={arch}", source, "-o", source.with_suffix(".fatbin")]
    subprocess.run(command, check=True)
    assert run_case(spec("program.fatbin"), device).status == "passed"


def test_a_failed_assert_is_shown_at_its_line_in_the_spec(run_case, device):
    case = run_case(
        """
        modules:
          main:
            source: |
              __global__ void k(int* y) {
                assert(*y == 2);
              }
        buffers:
          y: {type: i32, values: [1]}
        launches:
          - {kernel: k, threads: 1, block: 1, args: [y]}
        expect:
          y: [2]
        """,
        device,
    )
    (finding,) = case.findings
    assert (finding.kind, finding.position.line) == ("trap", 5)
    assert finding.position.file.endswith("spec.yaml")
