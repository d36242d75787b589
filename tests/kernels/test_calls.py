"""Arguments written in C++, and template arguments that are deduced from a launch's arguments."""

import pytest

SOURCE = """
    #include <cuda_fp16.h>
    struct Twice { __device__ int operator()(int v) const { return 2 * v; } };
    struct Span {
      const float* data; char count; double bias; __half scale;
      __device__ Span(const float* from, int n) : data(from), count(0), bias(-0.25), scale(1.5f) {
        while (n >>= 1) count++;
      }
    };
    namespace ops {
    struct Pair { int a, b; };
    template <int N = 1, class T, class Index>
    __global__ static void axpy(const T* __restrict__ x, T* y, T a, Index n = 0) {
      y[0] = a * x[0] * T(N), y[1] = T(int(sizeof(Index)));
    }
    __global__ void plain(int* y, Pair p, float2 v) { *y = p.a - p.b + v.y; }
    }
    template <class F> __global__ void apply(F f, int* y) { *y = f(21); }
    __global__ void total(Span s, float* y) { *y = s.data[0] + s.count + s.bias + float(s.scale); }
    __global__ void twin(int* y) { *y = 1; }
    __global__ void twin(float* y) { *y = 2; }
    #define DEFINE(name) __global__ void name(int* y, int v) { *y = v; }
    DEFINE(by_macro)
    """


@pytest.fixture
def spec(write):
    write("k.cu", SOURCE)

    def spec(*launches):
        lines = "".join(f"\n  - {{grid: 1, block: 1, {launch}}}" for launch in launches)
        return (
            "modules: {main: {file: k.cu}}\nbuffers:\n  x: {type: f32, values: [3, 10]}\n"
            "  h: {type: f16, values: [3, 0]}\n  y: {type: f32, shape: 2, fill: 0}\n"
            f"  n: {{type: i32, values: [0]}}\nlaunches:{lines}"
        )

    return spec


def test_template_arguments_and_overloads_are_deduced(spec, run_case, device):
    text = spec(
        'kernel: "ops::axpy", args: [x, y, {f32: 2}, 5], expect: {y: [6, 4]}',
        'kernel: "ops::axpy<10>", args: {n: {i64: 5}, a: 2, y: y, x: "x[1:]"}, expect: {y: [200, 8]}',
        'kernel: "ops::axpy", args: [h, h, 0.5, {u8: 5}], expect: {h: [1.5, 1]}',
        'kernel: "ops::axpy", args: [x, y, 2, "2 ** 40"], expect: {y: [6, 8]}',
        "kernel: apply, args: [{Twice: {}}, n], expect: {n: [42]}",
        "kernel: twin, args: [n], expect: {n: [1]}",
        "kernel: twin, args: [y], expect: {y: [2, 8]}",
    )
    assert not run_case(text, device).findings


def test_arguments_in_cpp_are_evaluated(spec, run_case, device):
    text = spec(
        'kernel: total, args: [{cpp: "Span(x + 1, 64)  // 6 halvings"}, y], expect: {y: [17.25, 0]}',
        'kernel: "ops::plain", for: {k: [1, 2]}, expect: {n: ["9 - k + 4"]},'
        ' args: [n, {cpp: "Pair{9, {{ k }} }"}, {cpp: "make_float2(0, 4)"}]',
        'kernel: "ops::plain", args: [n, {cpp: "{1, 2}"}, {f32x2: [0, 0]}], expect: {n: [-1]}',
        "kernel: apply, expect: {n: [25]},"
        ' args: {y: n, f: {cpp: "[k = 4] __device__ (int v) { return v + k; }"}}',
        'kernel: by_macro, args: [n, {cpp: "sizeof(Span)"}], expect: {n: [32]}',
    )
    assert not run_case(text, device).findings


def test_an_empty_struct_may_be_declared(spec, run_case):
    text = spec('kernel: "apply<Twice>", args: [{Twice: {}}, n], expect: {n: [42]}')
    assert not run_case("types: {Twice: {}}\n" + text).findings


MISTAKES = {
    "types that conflict": ('kernel: "ops::axpy", args: [x, h, 1, 1]', "(float*, __half*, int, int)"),
    "no such overload": ("kernel: twin, args: [h]", '`"twin(int*)"`'),
    "an unknown name": ('kernel: total, args: [{cpp: "Spam(x, 1)"}, y]', "`Spam` is undefined"),
    "another type": ('kernel: total, args: [{cpp: "1"}, y]', "Span"),
    "a bracket left open": ('kernel: total, args: [{cpp: "Span(x, 1"}, y]', "not one C++ expression"),
    "a value in memory": ('kernel: total, args: [{cpp: "Span(x, *n)"}, y]', "cannot read memory"),
    "a pointer past the end": ('kernel: total, args: [{cpp: "Span(x + 3, 1)"}, y]', "outside `x`"),
    "one too many": ('kernel: total, args: [{cpp: "Span(x, 1)"}, y, {cpp: "1"}]', "takes 2 arguments"),
    "a wrong buffer": ('kernel: total, args: [{cpp: "Span(x, 1)"}, n]', "`n` holds i32"),
    "no such kernel": ('kernel: totl, args: [{cpp: "1"}]', "Did you mean `total`"),
}


@pytest.mark.parametrize(("launch", "says"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_shown_at_its_launch(launch, says, spec, run_case):
    (finding,) = run_case(spec(launch + ", expect: {y: 0}")).findings
    assert says in finding.message
    assert (finding.position.file.endswith(".yaml"), finding.position.line) == (True, 8)


def test_a_case_is_skipped_without_a_package_that_it_requires(spec, run_case):
    text = spec('kernel: "twin(int*)", args: [n], expect: {n: [1]}')
    assert run_case("requires: {packages: numpy}\n" + text).status == "passed"
    case = run_case("requires: {packages: [numpy, not-installed]}\n" + text)
    assert (case.status, case.reason) == ("skipped", "needs not-installed: run `pip install not-installed`")


def test_an_argument_in_cpp_is_evaluated_in_a_debug_build_too(spec, run_case):
    text = spec('kernel: total, args: [{cpp: "Span(x, 2)"}, y], expect: {y: [5.25, 0]}')
    assert not run_case(text.replace("k.cu", "k.cu, options: [-G]")).findings


def test_a_buffer_of_empty_structs_is_refused(spec, run_case):
    text = spec("kernel: twin, args: [n], expect: {e: golden}")
    case = run_case("types: {E: {}}\n" + text.replace("buffers:", "buffers:\n  e: {type: E, shape: 2}"))
    assert "`E` has no fields" in case.findings[0].title
