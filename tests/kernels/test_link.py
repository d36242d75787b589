"""`link` joins files that are each compiled alone."""

import pytest

MAIN = """
    #include "shared.cuh"
    #define STEP 1
    extern __device__ int bias;
    extern __constant__ int table[2];
    __device__ int scaled(int value);
    static __device__ int calls = 10;
    static __device__ __noinline__ int step() { return STEP + calls; }
    __device__ int pick(long) { return 1; }
    __global__ void k(int* y) {
      printf("main\\n");
      y[0] = scaled(square(3)) + bias + table[1];
      y[1] = step() + pick(0);
    }
    int main() { k<<<1, 1>>>(nullptr); }
    """
OTHER = """
    #include "shared.cuh"
    #define STEP 100
    __device__ int bias = 5;
    __constant__ int table[2];
    static __device__ int calls = 1000;
    static __device__ __noinline__ int step() { return STEP + calls++; }
    __device__ int pick(int) { return 2; }
    __device__ int scaled(int value) { printf("other\\n"); return square(value) + step(); }
    template <class T> __global__ void fill(T* y, int at) { y[at] = pick(0); }
    """
SHARED = "template <class T> __device__ __noinline__ T square(T x) { return x * x; }"
SPEC = """
    modules: {{main: {{file: main.cu, link: [{link}]}}}}
    buffers:
      y: {{type: i32, shape: 3}}
      table: {{type: i32, values: [0, 20], symbol: table}}
    launches:
      - {{kernel: k, grid: 1, block: 1, args: [y]}}
      - {{kernel: fill, grid: 1, block: 1, args: [y, {at}]}}
    expect: {{y: [{first}, 12, 2]}}
    """


@pytest.fixture
def spec(write):
    def spec(other=OTHER, link="other.cu", at=2):
        for name, text in {"main.cu": MAIN, "other.cu": other, "shared.cuh": SHARED}.items():
            write(name, text)
        return SPEC.format(link=link, at=at, first=81 + 1100 + 5 + 20)

    return spec


def test_each_file_keeps_its_own_statics_macros_and_overloads(spec, run_case, device):
    case = run_case(spec(link="other.cu, main.cu, ./other.cu"), device)
    assert (case.findings, case.printed) == ((), "main\nother\n")


def test_a_fault_is_shown_in_the_linked_file_and_an_edit_there_is_noticed(spec, run_case):
    position = run_case(spec(at=3)).findings[0].position
    assert (position.file.endswith("other.cu"), position.line) == (True, 9)
    assert run_case(spec(OTHER.replace("bias = 5", "bias = 6"))).findings[0].kind == "mismatch"


MISTAKES = {
    "a missing function": (OTHER.replace("int scaled", "int sealed"), "scaled(int)"),
    "a missing variable": (OTHER.replace("bias", "bios"), "no file defines `bias`"),
    "two definitions": (OTHER.replace("pick(int)", "pick(long)"), "other.cu` define `pick(long)`"),
    "an error": (OTHER.replace("return 2", "return two"), "`two` is undefined"),
}


@pytest.mark.parametrize(("other", "says"), MISTAKES.values(), ids=MISTAKES)
def test_files_that_do_not_link_are_told_why(other, says, spec, run_case):
    (finding,) = run_case(spec(other)).findings
    assert finding.kind == "compile" and says in finding.title
