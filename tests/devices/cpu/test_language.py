"""Language features of CUDA C++ and PTX. On a machine with a GPU, each example runs there too."""

from tests.devices.cpu.kernels import Example, messages, passing_tests

EXAMPLES = {
    "recursion with a barrier and local arrays": Example(
        """
        __device__ __noinline__ int fibonacci(int n) {
          return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
        }
        __device__ __noinline__ int nested(int depth, int* outer) {
          int own[3] = {depth, outer[depth % 3], 1};
          __syncthreads();
          return depth ? nested(depth - 1, own) + own[0] : 0;
        }
        __global__ void k(int* y) {
          int first[3] = {};
          y[threadIdx.x] = fibonacci(threadIdx.x) + nested(4, first);
        }""",
        "y: {type: i32, shape: 8}",
        "grid: 1, block: 8",
        "y: [10, 11, 11, 12, 13, 15, 18, 23]",
    ),
    "variables that last, declared inside functions": Example(
        """
        .func (.reg .u32 count) next() {
          .global .u32 n = 10;
          atom.global.add.u32 count, [n], 1;
        }
        .entry k(.param .u64 y) {
          .const .u32 n[2] = {3, 4};
          .global .u64 last = generic(n) + 4;
          .reg .u32 %r<3>;
          .reg .u64 %p<2>;
          call (%r0), next;
          call (%r1), next;
          ld.global.u64 %p1, [last];
          ld.u32 %r2, [%p1];
          ld.param.u64 %p0, [y];
          st.v2.u32 [%p0], {%r0, %r1};
          st.u32 [%p0+8], %r2;
        }""",
        "y: {type: i32, shape: 3}",
        "grid: 1, block: 1",
        "y: [10, 11, 4]",
    ),
    "builtins of GNU C++": Example(
        """
        __global__ void k(int* y) {
          y[0] = __builtin_ctz(y[0]);
          y[1] = __builtin_bswap32(y[1]);
        }""",
        "y: {type: i32, values: [96, 0x01020304]}",
        "grid: 1, block: 1",
        "y: [5, 0x04030201]",
    ),
    "virtual calls and the heap": Example(
        """
        struct Shape { __device__ virtual int area(int n) { return n; } __device__ virtual ~Shape() {} };
        struct Square : Shape { int more = 1; __device__ int area(int n) override { return n * n + more; } };
        __global__ void k(int* y) {
          Shape* shape = threadIdx.x % 2 ? new Square : new Shape;
          y[threadIdx.x] = shape->area(threadIdx.x);
          delete shape;
        }""",
        "y: {type: i32, shape: 4}",
        "grid: 1, block: 4",
        "y: [0, 2, 2, 10]",
    ),
    "tables of functions and pointers": Example(
        """
        __device__ int twice(int n) { return 2 * n; }
        __device__ int square(int n) { return n * n; }
        __device__ int (*table[])(int) = {twice, square};
        __constant__ short primes[] = {2, 3, 5, 7};
        __device__ int values[] = {10, 20, 30};
        __device__ struct { char tag; int* to; const char* text; } link = {1, values + 2, "abcd"};
        __global__ void k(int* y) {
          int t = threadIdx.x;
          y[t] = table[t % 2](primes[t]) + *link.to + link.text[t];
        }""",
        "y: {type: i32, shape: 4}",
        "grid: 1, block: 4",
        "y: [131, 137, 139, 179]",
    ),
    "structs by value and several local arrays": Example(
        """
        struct Row { char tag; double values[5]; };
        __device__ __noinline__ Row turned(Row row, int by) {
          Row result = {row.tag};
          for (int at = 0; at < 5; at++) result.values[at] = row.values[(at + by) % 5];
          return result;
        }
        __device__ __noinline__ double last(const double* end) { return end[-1]; }
        __global__ void k(double* y) {
          Row row = {1, {1, 2, 3, 4, 5}};
          short order[5];
          for (int at = 0; at < 5; at++) order[(at + threadIdx.x) % 5] = at;
          Row other = turned(row, threadIdx.x);
          y[threadIdx.x] = other.values[order[threadIdx.x]] + last(row.values + 5) + (&other.values[2])[-2];
        }""",
        "y: {type: f64, shape: 5}",
        "grid: 1, block: 5",
        "y: {formula: 2 * i + 7}",
    ),
    "the maths library": Example(
        """
        __global__ void k(const double* x, double* y, float* z) {
          double v = x[threadIdx.x];
          y[threadIdx.x] = sin(v * 1e9) + pow(v, 1.5) + erf(v) + log(v) + fmod(v, 0.25);
          z[threadIdx.x] = cosf(float(v) * 1048576) + expf(v) + tanhf(v) + sqrtf(v);
        }""",
        "x: {type: f64, shape: 32, formula: (i + 8) / 8}, y: {like: x}, z: {type: f32, shape: 32}",
        "grid: 1, block: 32",
        "y: {formula: 'sin(x * 1e9) + x ** 1.5 + erf(x) + log(x) + fmod(x, 0.25)'},"
        "z: {formula: cos(x * 1048576) + exp(x) + tanh(x) + sqrt(x)}",
    ),
    "three axes, switches and the clock": Example(
        """
        __global__ void k(int* y) {
          int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
          int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
          for (long long start = clock64(); clock64() - start < 5000;) {}
          switch (i % 4) {
            case 0: y[i] = i; break;
            case 1: atomicExch(y + i, i); break;
            default: __stcg(y + i, i);
          }
        }""",
        "y: {type: i32, shape: 1260}",
        "grid: [2, 3, 2], block: [3, 5, 7]",
        "y: {formula: i}",
    ),
    "PTX as people write it": Example(
        """
        .version 6.5
        .target sm_75
        .address_size 64
        .const .align 4 .u32 steps[2][2] = {{1, 2}, {3}};
        .global .u64 second = generic(steps) + 4;
        .func (.reg .u32 sum) plus(.reg .u32 a, .reg .u32 b) { add.u32 sum, a, b; ret; }
        .func leave() { exit; }
        .visible .entry k(.param .u64 .ptr .global .align 4 y) {
          .reg .u64 p, q;  .reg .u32 a, b, c;  .reg .v2 .u32 pair;  .reg .pred odd;
          .local .u32 kept[2];
          .shared .u32 common;
          ld.param.u64 p, [y];
          mov.u32 a, steps;  ld.const.u32 a, [a+(2*4)];   /* 3 */
          ld.global.u64 q, [second];  ld.u32 b, [q];       // 2
          call (c), plus, (a, b);
          mov.v2.u32 pair, {c, 010};
          st.local.u32 kept[1], pair.y;  ld.local.u32 a, [kept+4];
          st.shared.u32 [common], pair.x;  cvta.shared.u64 q, common;  ld.u32 b, [q];
          { .reg .u32 a;  mov.u32 a, 1;  bra done;  mov.u32 b, 0;  done: add.u32 b, b, a; }
          targets: .branchtargets wrong, done;
          mov.u32 c, 1;  brx.idx c, targets;
          wrong: trap;
          done: st.global.v2.u32 [p], {a, b};
          call leave;
          st.global.u32 [p], 0;
        }""",
        "y: {type: u32, shape: 2}",
        "grid: 1, block: 1",
        "y: [8, 6]",
    ),
    "a product is fused unless it names a rounding": Example(
        """
        .visible .entry k(.param .u64 y) {
          .reg .u64 p;  .reg .f32 a, b, t, fused, apart, reversed;
          ld.param.u64 p, [y];
          ld.global.v2.f32 {a, b}, [p];
          mul.f32 t, a, a;  sub.f32 fused, t, b;
          mul.rn.f32 t, a, a;  sub.f32 apart, t, b;
          ld.global.f32 a, [p+8];
          mul.f32 t, a, a;  mov.f32 a, 0f00000000;  sub.f32 reversed, b, t;
          st.global.v4.f32 [p], {fused, apart, reversed, a};
        }""",
        "y: {type: f32, values: [4097, 16785408, 4097, 0]}",
        "grid: 1, block: 1",
        "y: [1, 0, -1, 0]",
    ),
}


test_it_passes_on_the_cpu, test_it_passes_on_a_gpu = passing_tests(EXAMPLES)


def test_printf_formats_as_c_does(run_case, device):
    result = run_case(
        r"""
        modules:
          main:
            source: |
              __global__ void k() {
                printf("%d|%5d|%-5d|%05d|%+d|%u|%x|%#X|%o|%.3d\n", -1, 42, 42, -42, 7, -1, 255, 255, 8, 5);
                printf("%lld|%llu|%hd|%c|%s|%6.2s|%%\n", -5000000000ll, ~0ull, -2, 'z', "text", "text");
                printf("%f|%.2f|%08.3f|%e|%g|%G|%a|%f\n",
                       1.5f, 2.675, -3.14159, 1e5, 1e-5, 1e20, 0.75, 1 / 0.);
              }
        launches:
          - {kernel: k, grid: 1, block: 1}
        expect_printed:
          - -1|   42|42   |-0042|+7|4294967295|ff|0XFF|10|005
          - -5000000000|18446744073709551615|-2|z|text|    te|%
          - 1.500000|2.67|-003.142|1.000000e+05|1e-05|1E+20|0x1.8p-1|inf
        """,
        device,
    )
    assert result.status == "passed", messages(result)
