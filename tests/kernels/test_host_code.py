"""CUDA C++ as people keep it. Each source's kernel `k` stores 7 if the right declarations were kept."""

import math

import pytest

from tests.kernels.compiling import compiled, refused, stored_by

STORES_SEVEN = "__global__ void k(int* y) { *y = 7; }\n"

HOST_CODE = {
    "main and a launch": """
        #include <iostream>
        #include <cublas_v2.h>
        #include <cuda.h>
        #include <cuda_runtime.h>
        #include "device_launch_parameters.h"
        using namespace std;
        using std::cout;
        __global__ void k(int* y);
        int main(int argc, char** argv) try { k<<<1, 1>>>(0); cout << "}" << '}'; } catch (...) { return 1; }
        """,
    "a class of containers, named as the kernel's parameter": "struct y { std::vector<int> items; };",
    "globals": """
        static cublasHandle_t handle;
        std::vector<std::pair<int, int>> pairs = {{1, 2}, {3, 4}};
        dim3 block(16, 16);
        const std::string y = "shares a name with the kernel's parameter";
        extern cudaDeviceProp properties;
        void (*callback)(std::string) = nullptr;
        auto twice = [](int x) { return 2 * x; };
        """,
    "classes": """
        class Timer : public std::enable_shared_from_this<Timer> {
         public:
          Timer() : start_{now()}, laps_(3) {}
          ~Timer();
          friend std::ostream& operator<<(std::ostream& out, const Timer&) { return out; }
         private:
          std::chrono::time_point<std::chrono::steady_clock> start_;
        };
        Timer::~Timer() { std::cout << "done"; }
        std::ostream& operator<<(std::ostream& out, float3 v) { return out << v.x; }
        template <> struct std::hash<Timer> { size_t operator()(const Timer&) const { return 0; } };
        """,
    "templates and their instances": """
        template <typename T, int N = (3 > 2), typename = std::enable_if_t<std::is_integral<T>::value>>
        [[nodiscard]] auto launch(T* y) -> std::vector<T> { k<<<1, N>>>(y); return {}; }
        template std::vector<int> launch<int>(int*);
        extern "C" void run(float* x) { thrust::sort(x, x + 4); };
        extern "C" { int version() { return rand(); } }
        """,
    "macros from absent headers": """
        #include <torch/extension.h>
        #include <thrust/device_vector.h>
        #include <cub/cub.cuh>
        using namespace at;
        namespace py = pybind11;
        DEFINE_int32(size, 4, "how many");
        TEST(Suite, Case) { EXPECT_EQ(1, 1); }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }
        REGISTER_OP(add, "adds")
        """,
    "macros that write host functions": """
        #define BIND(name) void name(torch::Tensor t) { k<<<1, 1>>>(t.data_ptr<int>()); }
        BIND(first)
        BIND(second)
        """,
    "branches that each open a brace": """
        #ifdef _WIN32
        int WinMain(HINSTANCE instance) {
        #elif defined(__linux__)
        int main() {
        #else
        #error unknown platform
        #endif
          return puts("");
        }
        #if 0
        it's only a note {{ (
        #endif
        """,
    "braces in text": r"""
        const char* shader = R"glsl( void main() { " )glsl";
        // } an apostrophe's no quote \
           } nor is this a new line
        /* __global__ { */ long big = 1'000'000; char quote = '"';
        __host__ static inline void report() { fprintf(stderr, "\"{"); }
        """,
    "a function for both sides that only the host calls": """
        #include <cuda_gl_interop.h>
        __host__ __device__ inline void check(bool fine) { if (!fine) { fprintf(stderr, "no"); exit(1); } }
        """,
    "glibc's typedefs": "typedef unsigned long uint64_t; typedef unsigned uint; __device__ uint64_t n;",
}

KEPT_FOR_THE_DEVICE = {
    "constants": "const int A = 1, B = 2; static constexpr int C{3}; enum { D = 1 }; #A + B + C + D",
    "a constexpr function": "constexpr int twice(int x) { return 2 * x; } const int N = twice(3); #N + 1",
    "floats made from other floats": """
        typedef double real; const float HALF = .5f, ONE = 1; static const real TWO = ONE / HALF;
        float const SEVEN = float(TWO + 1.5e+0) * -(-2); #SEVEN""",
    "the branches that GNU C++ on Linux takes": """
        #if defined(__linux) && __GNUC__ >= 5 && __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__
        struct __attribute__((aligned(8))) S { __extension__ union { char c; }; };
        #endif
        #sizeof(S) - 1""",
    "builtins of GNU C++": "#6 + (__builtin_inff() == __builtin_huge_val())",
    "a dependent launch": "#(cudaGridDependencySynchronize(), cudaTriggerProgrammaticLaunchCompletion(), 7)",
    "a callback of cuFFT": "#include <cufft.h>\n#include <cufftXt.h>\n#sizeof(cufftCallbackLoadC) - 1",
    "the extremes of Thrust": "#include <thrust/extrema.h>\n#thrust::max(3, 7)",
    "a field from the standard library": "#include <array>\nstruct S { std::array<char, 7> a; }; #sizeof(S)",
    "a constant in parentheses": "const int N(7); #N",
    "typedefs": """
        typedef struct { int a; } S, *P; using Q = P; typedef int (*F)(int); #sizeof(Q) + sizeof(F) - 9""",
    "a trait": """
        template <class T> struct Lanes { static const int value = 1; };
        template <> struct Lanes<int> { static const int value = 7; }; #Lanes<int>::value""",
    "a variable template": "template <int N> constexpr int next = N + 1; #next<6>",
    "a namespace": """
        namespace a::b { inline namespace v1 { enum class E : int { X = 7 }; } }
        namespace c = a::b; #int(c::E::X)""",
    "an aligned struct": """
        #define ALIGN(n) __align__(n)
        struct ALIGN(8) S { char c; }; struct alignas(1) T { char c; }; #sizeof(S) - sizeof(T)""",
    "a qualifier in a macro": """
        #define HD __host__ __device__
        #define INLINE HD inline
        INLINE int f() { return 7; } #f()""",
    "a qualifier under a condition": "\n#ifdef __NVCC__\n__device__\n#endif\nint f() { return 7; } #f()",
    "a pasted name": "\n#define LANES(n) lanes##n\nconst int lanes4 = 7; #LANES(4)",
    "a class with host members": """
        struct V {
          int x = 7;
          V() = default;
          V(const std::vector<int>& values) : x(values[0]) {}
          using List = std::vector<V>;
          static std::mutex lock;
          __host__ void print() const { std::cout << x; }
          std::string text() const;
          bool operator<(const V& other) const { return text() < other.text(); }
          __host__ __device__ int operator()() const { return x; }
        };
        std::string V::text() const { return ""; } #V()()""",
    "a member defined outside": "struct S { __device__ int f(); }; int S::f() { return 7; } #S().f()",
    "a virtual host member": "struct S { virtual void show() { std::cout << 1; } }; #sizeof(S) - 1",
    "a host overload": "int f(float) { return rand(); } __device__ int f(int) { return 7; } #f(1)",
    "the C library": "const uint8_t N = UINT8_MAX; #N - 260 + int(M_PI) + (INFINITY > 0) + uint(CHAR_BIT)",
    "mixed arithmetic": """
        #5 * (sizeof(sqrt(4)) == sizeof(fmax(1.f, 2.0))) + std::max(0, 1) + min(int64_t(1), size_t(2))""",
    "std's limits": """
        #include <limits>
        #include <cfloat>
        #std::numeric_limits<std::int8_t>::digits * (FLT_MAX > 0)""",
    "std's names, unqualified": """
        using namespace std;
        __device__ int f(int array) { pair<int, int> p{1, array}; swap(p.first, p.second); return p.first; }
        #f(7)""",
    "GNU C++": """
        struct S { int a, b; };
        __device__ int f() { register S s = {.a = 3}, t = (S){1, 4};
                             typeof(t.b) b = t.b; return s.a + b; } #f()""",
    "comparisons in a template's header": """
        const int LIMIT = 9;
        template <class T, bool Wide = sizeof(T) >= 4> struct Box;
        template <class T> struct Box<T, true> { enum { n = 4 }; };
        template <int N, bool Small = N < 4> void host() { std::puts(0); }
        template <int N, bool Small = LIMIT < N> void other() { std::puts(0); }
        template <int N, bool Small = N < 4> __device__ int f() { return N * Small; }
        #Box<int>::n + f<3>()""",
    "braces in template arguments": """
        struct Two { constexpr operator int() const { return 2; } };
        template <int N = Two{}> struct Int { enum { n = N }; };
        template <> struct Int<Two{}> { enum { n = 7 }; };
        auto host() -> Int<Two{}> { std::puts(0); return {}; } #Int<>::n""",
    "host code of which only the type is asked": """
        #define TYPE_OF(x) decltype(x)
        template <class T> auto declared(T*) -> char;
        short defined(int) { return std::rand(); }
        auto inner() { return char(1); }
        auto deduced() { return inner(); }
        char table[3];
        using A = decltype(declared((int*)0)); using B = TYPE_OF(defined(1));
        using C = decltype(deduced());
        #sizeof(A) + sizeof(B) + sizeof(C) + sizeof(table)""",
    "a host member that a trait looks for": """
        struct S { void save() const { std::cout << 1; } };
        template <class T, class = void> struct Saves { enum { n = 0 }; };
        template <class T> struct Saves<T, decltype(T().save())> { enum { n = 7 }; }; #Saves<S>::n""",
    "a deduction guide": """
        template <class T> struct Box { T v; __device__ Box(T x) : v(x) {} };
        Box(int) -> Box<long>; #sizeof(Box(1)) - 1""",
    "a trait of older C++": "#include <type_traits>\n#6 + std::is_pod_v<int>",
    "statement expressions": """
        #define LARGER(a, b) ({ typeof(a) x = (a), y = (b); x > y ? x : y; })
        __device__ int f() { int n = 0; ({ if (n < 1) { n = 2; } });
                             return ({ int s = 0; while (s < 3) { s++; } s + n; }) + LARGER(1, 2); }
        #f()""",
    "a statement expression inside typeof": """
        #define LARGER(a, b) ({ __typeof__(a) x = (a); __typeof__(b) y = (b); x > y ? x : y; })
        __device__ int f(int n) { return LARGER(LARGER(n, 7), 2); }
        #f(1)""",
    "constants from calls": """
        constexpr float half(float x) { return x / 2; }
        const float ROOT = sqrtf(16), ONE = half(2); static const double TWO = std::log2(ROOT) * ONE;
        const float DICE = rand(); #ROOT + ONE + TWO""",
    "lambdas with qualifiers": """
        #define BOTH __host__ __device__
        [[nodiscard]] __device__ int f() {
          return [] __device__ (int x) { return x; }(3) + [] BOTH { return 4; }(); }
        #f()""",
    "the largest of a list": "#std::max({1, 9, 2}) - std::min({3, 2})",
    "a variable for both sides": "template <class T> __host__ __device__ static constexpr T n = 7; #n<int>",
    "the runtime's version": "\n#if CUDART_VERSION >= 12000\nconst int N = 7;\n#endif\n#N",
    "the version of an unused library": """
        #include <cub/cub.cuh>
        #if CUB_VERSION > 0
        enum { N = 7 };
        #endif
        #N""",
    "the vectors of Direct3D": "#include <DirectXMath.h>\n#sizeof(DirectX::XMFLOAT2) - 1",
    "cuFFT's types": "\n#include <cufft.h>\n#sizeof(cufftComplex) - 1",
    "half by way of cuBLAS": "\n#include <cublas_v2.h>\n#sizeof(half) + 5",
}


@pytest.mark.parametrize("host", HOST_CODE.values(), ids=HOST_CODE)
def test_host_code_around_a_kernel_is_left_out(host):
    assert stored_by(compiled(host + "\n" + STORES_SEVEN + "void after() { std::puts(0); }")) == 7


@pytest.mark.parametrize("text", KEPT_FOR_THE_DEVICE.values(), ids=KEPT_FOR_THE_DEVICE)
def test_what_device_code_names_is_kept(text):
    declarations, _, value = text.rpartition("#")
    assert (
        stored_by(compiled(f"{declarations}\n__global__ void k(int* y) {{ *y = {value}; }}\nint main() {{}}"))
        == 7
    )


def test_a_macro_may_write_a_kernel_with_its_launcher():
    module = compiled(
        r"""
        #define FILL(name, value)                          \
          __global__ void name(int* y) { *y = value; }     \
          void launch_##name(std::vector<int>& y) {        \
            name<<<1, 1>>>(y.data());                      \
          }
        FILL(k, 7)
        int main() { launch_k(v); }
        """
    )
    assert stored_by(module) == 7


def test_cooperative_groups_work():
    module = compiled(
        """
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        __global__ void k(int* y) { *y = cg::reduce(cg::coalesced_threads(), *y, cg::plus<int>()); }
        """
    )
    assert "activemask" in module.ptx


def test_the_device_wide_libraries_work_beside_their_host_parts():
    module = compiled(
        """
        #include <cub/cub.cuh>
        #include <thrust/complex.h>
        #include <thrust/sort.h>
        #include <type_traits>
        __global__ void k(int* y, thrust::complex<float>* z) {
          using Sum = cub::BlockReduce<int, 64>;
          __shared__ Sum::TempStorage storage;
          *y = Sum(storage).Reduce(*y, cub::Max()) + cub::Sum()(cub::LaneId(), 1);
          *y = Sum(storage).Sum(*y) + std::is_same_v<int, std::int32_t>;
          *z = thrust::conj(*z) * *z;
        }
        """
    )
    assert module.kernels["k"].static_shared > 0
    assert module.kernels["k"].parameters[1].type.pointee.name == "c64"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("note", "größer, 5 µs").encode("latin-1"),
        lambda text: text.replace("note", "表").encode("gbk") + b"\x0c// no last newline",
    ],
    ids=["BOM", "CRLF", "Latin-1", "GBK"],
)
def test_a_file_saved_another_way_compiles_the_same(saved):
    text = "#define N \\\n  7 /* note */\n// note\n__global__ void k(int* y) { *y = N; }\nint main() {}\n"
    assert stored_by(compiled(saved(text))) == 7


def test_utf_16_compiles_and_a_binary_file_is_named_as_the_cause():
    assert stored_by(compiled(STORES_SEVEN.encode("utf-16"))) == 7
    assert "not plain text" in refused(b"\x7fELF\2\1\1\0\0\0").title


def test_local_headers_may_hold_host_code_and_each_other(write):
    write(
        "common/sizes.h",
        "#pragma once\n#include <vector>\nconst int N = 3;\nvoid check(cudaError_t e) { exit(1); }",
    )
    write("common/add.cuh", '#pragma once\n#include "sizes.h"\n__device__ int add(int x) { return x + N; }')
    folder = write("elsewhere/four.h", "#define FOUR 4").parent
    main = write(
        "src/main.cu",
        """
        #include "../common/add.cuh"
        #include "../common/sizes.h"
        #if __has_include(<four.h>) && !__has_include("five.h")
        #include <four.h>
        #endif
        __global__ void k(int* y) { *y = add(FOUR); }
        """,
    )
    module = compiled(main, include=(str(folder),))
    assert stored_by(module) == 7
    assert {file.rpartition("/")[2] for file in module.files} == {"main.cu", "add.cuh", "sizes.h", "four.h"}


def test_a_file_included_within_a_kernel_keeps_its_statements(write):
    write("step.h", "total += 6;")
    write("host_step.h", "std::cout << 1;")
    main = write(
        "main.cu",
        """
        __global__ void k(int* y) {
          int total = 1;
        #include "step.h"
          *y = total;
        }
        int main() {
        #include "host_step.h"
        }
        """,
    )
    assert stored_by(compiled(main)) == 7


def test_a_header_named_by_a_macro_is_found(write):
    write("seven.h", "const int N = 7;\nvoid host() { std::exit(0); }")
    main = write("main.cu", "#include CONFIG\n__global__ void k(int* y) { *y = N; }")
    assert stored_by(compiled(main, defines=(("CONFIG", '"seven.h"'),))) == 7


def test_a_missing_header_of_ones_own_is_remarked_on():
    module = compiled(
        '#include "settings.h"\n#include "stdio.h"\n#if 0\n#include "old.h"\n#endif\n' + STORES_SEVEN
    )
    assert module.notes == ("`settings.h` was not found, and the module was compiled without it.",)


NEVER_DROPPED = {
    "a broken overload": (
        "__device__ int f(int) { return nope; }\n__device__ int f(long) { return 1; }",
        1,
        "nope",
    ),
    "another kernel": ("__device__ int f(int) { return 1; }\n__global__ void other() { nope(); }", 2, "nope"),
    "an overload left to the host": (
        "int f(int) { return 2; }\n__device__ int f(long) { return 1; }",
        3,
        "host code",
    ),
    "a host function": ("int f(int) { return 2; }", 2, "host code"),
    "a host variable": ("int scale = 2;\n#define f(x) scale", 3, "host code"),
    "a qualifier from an absent header": (
        "LIB_HOST_DEVICE int f(int) { return 2; }\n__device__ int f(long) { return 1; }",
        1,
        "",
    ),
    "a broken specialization": (
        "template <class> struct T { enum { n = 1 }; };\n"
        "template <> struct T<int> { enum { n = NOPE }; };\n#define f(x) T<int>::n",
        2,
        "NOPE",
    ),
    "a broken constant that hides another": (
        "const int n = 1;\nnamespace in { const int n = NOPE; __device__ int f(int) { return n; } }\n"
        "using in::f;",
        2,
        "NOPE",
    ),
    "a field of an absent type": (
        "struct S { std::string name; int n; };\n#define f(x) sizeof(S)",
        1,
        "string",
    ),
    "a pointer to a struct of an absent type": (
        "struct S { Colour c; };\n__device__ int f(int n) { return ((S*)0)[n].c; }",
        1,
        "Colour",
    ),
    "a return from within a statement expression": (
        "__device__ int f(int n) { return 2 * ({ if (n) return 0; 3; }); }",
        1,
        "expected",
    ),
    "a failed static_assert": ('static_assert(sizeof(int) == 2, "narrow");\n#define f(x) 1', 1, "narrow"),
    "a missing file within a function": (
        '__device__ int f(int x) {\n#include "steps.h"\nreturn x; }',
        2,
        "steps.h",
    ),
    "host code for both sides": ("__host__ __device__ int f(int) { return rand(); }", 1, "rand"),
    "a missing device header": ('#include "f.cuh"\n#define f(x) 1', 1, "f.cuh"),
    "host code with a brace missing": ("void host() {\n#define f(x) 1", 3, ""),
}


@pytest.mark.parametrize(("code", "line", "says"), NEVER_DROPPED.values(), ids=NEVER_DROPPED)
def test_code_that_a_kernel_may_depend_on_never_vanishes(code, line, says):
    finding = refused(code + "\n__global__ void k(int* y) { *y = f(1); }\n")
    assert (finding.kind, finding.position.line) == ("compile", line)
    assert says in finding.message


def test_default_device_makes_unmarked_functions_the_devices():
    code = "int f() { return 7; }\n__global__ void k(int* y) { *y = f(); }\nint main() { k<<<1, 1>>>(0); }"
    assert stored_by(compiled(code, options=("-default-device",))) == 7


CONSTANT_CALLS = [
    *((name, x) for name in ("sqrt", "cbrt", "log", "log2", "log10") for x in (1e-30, 0.3, 2, 1000)),
    *((name, x) for name in ("exp", "exp2", "tanh", "atan") for x in (-20.5, 1e-9, 0.7, 3)),
    *((name, x) for name in ("sin", "cos", "tan") for x in (-0.4, math.pi, 100, 1e5)),
    *((name, x) for name in ("asin", "acos", "floor", "ceil", "trunc", "fabs") for x in (-1, -0.3, 0.9)),
    *((name, *pair) for name in ("pow", "atan2") for pair in ((10, 2), (-2, -3), (2.5, 0.3))),
]


def test_constants_from_the_c_library_have_the_values_that_it_computes(run_case):
    calls = [f"{name}({', '.join(map(repr, values))})" for name, *values in CONSTANT_CALLS]
    constants = " ".join(f"const double c{at} = {call};" for at, call in enumerate(calls))
    stores = " ".join(f"y[{at}] = c{at};" for at in range(len(calls)))
    expected = [float(getattr(math, name)(*values)) for name, *values in CONSTANT_CALLS]
    case = run_case(
        f"""
        modules: {{main: {{source: "{constants} __global__ void k(double* y) {{ {stores} }}"}}}}
        buffers: {{y: {{type: f64, shape: {len(calls)}}}}}
        launches: [{{kernel: k, grid: 1, block: 1, args: [y]}}]
        expect: {{y: {{values: {expected}, ulp: 1}}}}
        """
    )
    assert not case.findings
