"""PyTorch extensions, which are compiled without PyTorch. ml_dtypes and NumPy give the expected values."""

import ml_dtypes
import numpy as np
import pytest

from tests.kernels.compiling import compiled, stored_by

EXTENSION = """
    #include <torch/extension.h>
    #include "ATen/cuda/Atomic.cuh"

    template <class A, class B> constexpr bool same = std::is_same_v<A, B>;
    static_assert(same<at::acc_type<at::Half, true>, float> && same<at::acc_type<float, true>, float>);
    static_assert(same<at::acc_type<int8_t, true>, int64_t> && same<at::acc_type<float, false>, double>);
    static_assert(same<at::opmath_type<c10::BFloat16>, float> && same<at::opmath_type<int>, int>);
    static_assert(same<decltype(at::Half() * 2), at::Half> && same<decltype(at::Half() * 2.f), float>);

    template <class T> C10_HOST_DEVICE T relu(T x) { return x > 0 ? x : T(0); }

    template <class T> __global__ void mixed(const T* x, T* y, T* total, T scale, int n) {
      CUDA_KERNEL_LOOP(i, n) {
        y[i] = relu(x[i]) * scale - 1;
        gpuAtomicAdd(total, x[i]);
      }
    }
    __global__ void as_cuda(const at::Half* x, __half* y) { *y = __hneg(static_cast<__half>(__ldg(x))); }

    template <class T> __global__ void narrow(const float* x, uint8_t* bits, float* back, float* limits) {
      T value = x[blockIdx.x];
      bits[blockIdx.x] = value.x;
      back[blockIdx.x] = value;
      using L = std::numeric_limits<T>;
      if (blockIdx.x) return;
      limits[0] = L::max(), limits[1] = L::lowest(), limits[2] = L::min(), limits[3] = L::epsilon();
    }

    __global__ void others(int8_t* small, int64_t* large, float* top) {
      gpuAtomicAdd(small + threadIdx.x % 2, 1);
      atomicAdd(large, int64_t(-1) << 33);
      gpuAtomicMax(top, threadIdx.x);
    }

    template <class T>
    __global__ void transpose(const torch::PackedTensorAccessor32<const T, 2, torch::RestrictPtrTraits> x,
                              at::PackedTensorAccessor64<T, 2> y) {
      CUDA_KERNEL_ASSERT(x.size(0) == y.size(1));
      if (threadIdx.x < x.size(1)) y[threadIdx.x][blockIdx.x] = x[blockIdx.x][threadIdx.x];
    }

    torch::Tensor run(torch::Tensor x) { TORCH_CHECK(x.is_cuda()); return x; }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
    """


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    path = tmp_path_factory.mktemp("torch") / "extension.cu"
    path.write_text(EXTENSION)
    return f"modules: {{main: {{file: {path}, defines: [NDEBUG]}}}}"


def test_narrow_floats_match_buffers_and_compute_as_in_pytorch(modules, run_case, device):
    case = run_case(
        f"""
        {modules}
        buffers:
          h: {{type: f16, values: [-2, 0.5, 3]}}
          b: {{type: bf16, values: [-2, 0.5, 3]}}
          hy: {{like: h}}
          by: {{like: b}}
          totals: {{type: f16, values: [0, 0]}}
          total: {{type: bf16, values: [1]}}
          negated: {{type: f16, shape: 1}}
          small: {{type: i8, values: [0, 5]}}
          large: {{type: i64, values: [0]}}
          top: {{type: f32, values: [-1]}}
        launches:
          - {{kernel: "mixed<at::Half>", grid: 1, block: 2, args: [h, hy, "totals[1:]", 4, 3]}}
          - {{kernel: "mixed<c10::BFloat16>", grid: 2, block: 32, args: [b, by, total, 0.5, 3]}}
          - {{kernel: as_cuda, grid: 1, block: 1, args: [h, negated]}}
          - {{kernel: others, grid: 1, block: 6, args: [small, large, top]}}
        expect:
          hy: [-1, 1, 11]
          by: [-1, -0.75, 0.5]
          totals: [0, 1.5]
          total: [2.5]
          negated: [2]
          small: [3, 8]
          large: [{-6 << 33}]
          top: [5]
        """,
        device,
    )
    assert not case.findings


def test_the_8_bit_floats_round_as_ml_dtypes_does(modules, write, run_case, device, tmp_path):
    rng = np.random.default_rng(1)
    ties = np.arange(16, 33) * 2.0 ** np.arange(-22, 13)[:, None]
    x = np.r_[ties.ravel(), -ties[::5].ravel(), rng.normal(0, 50, 100), 0, -1e-30, 1e30, np.inf].astype("f4")
    np.save(tmp_path / "x.npy", x)
    buffers, launches, expect = ["x: {type: f32, file: x.npy}"], [], []
    for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"):
        dtype = getattr(ml_dtypes, f"float8_{name}")
        info, rounded = ml_dtypes.finfo(dtype), x.astype(dtype)
        np.save(tmp_path / f"{name}.npy", rounded.astype("f4"))
        buffers += [f"{name}: {{like: x}}", f"{name}_limits: {{type: f32, shape: 4}}"]
        args = f"[x, bits, {name}, {name}_limits]"
        launches.append(f'{{kernel: "narrow<c10::Float8_{name}>", grid: {x.size}, block: 1, args: {args}}}')
        limits = [float(each) for each in (info.max, info.min, info.smallest_normal, info.eps)]
        expect += [f"{name}: {{file: {name}.npy, ulp: 0}}", f"{name}_limits: {limits}"]
    buffers.append(f"bits: {{type: u8, shape: {x.size}}}")
    sections = f"buffers: {{{', '.join(buffers)}}}\nlaunches: [{', '.join(launches)}]"
    assert not run_case(f"{modules}\n{sections}\nexpect: {{{', '.join(expect)}}}", device).findings


def transposing(modules, x="{type: f32, shape: [3, 5], formula: i}", y=(5, 3), given="x"):
    return f"""
        {modules}
        buffers: {{x: {x}, y: {{type: f32, shape: {list(y)}}}}}
        launches: [{{kernel: "transpose<float>", grid: {y[1]}, block: 8, args: ["{given}", y]}}]
        expect: {{y: {{formula: "transpose({given})"}}}}
        """


@pytest.mark.parametrize("changes", [{}, {"y": (5, 2), "given": "x[1:]"}], ids=["a buffer", "a view"])
def test_a_name_fills_a_packed_accessor(changes, modules, run_case, device):
    assert not run_case(transposing(modules, **changes), device).findings


def test_the_element_type_of_an_accessor_is_deduced(modules, run_case):
    assert not run_case(transposing(modules).replace("<float>", "").replace("f32", "f16")).findings


@pytest.mark.parametrize(
    ("x", "says"),
    [
        ("{type: f32, shape: 15, fill: 1}", "2 axes, but `x` has 1 axis"),
        ("{type: i32, values: [[1]]}", "i32"),
    ],
)
def test_a_buffer_that_does_not_fit_an_accessor_is_refused(x, says, modules, run_case):
    assert any(says in finding.title for finding in run_case(transposing(modules, x)).findings)


def test_its_assertion_stays_on_under_ndebug(modules, run_case, device):
    (finding,) = run_case(transposing(modules, y=(5, 2)), device).findings
    assert finding.kind == "trap" and "x.size(0) == y.size(1)" in finding.message


def test_its_headers_decide_the_branch_and_are_replaced_even_if_installed(write):
    folder = write("include/ATen/ATen.h", "#error This is PyTorch's own.").parent.parent
    write("include/ATen/native/cuda/steps.cuh", "C10_DEVICE int three() { return 3; }")
    code = """
        #include <ATen/ATen.h>
        #include <ATen/native/cuda/steps.cuh>
        __global__ void k(int* y) {
        #if CUDA_VERSION >= 12000 && TORCH_VERSION_MAJOR >= 2
          *y = C10_WARP_SIZE + three();
        #endif
        }
        """
    module = compiled(code, include=(str(folder),))
    assert (stored_by(module), module.warnings) == (35, ())


def test_defines_override_its_version():
    code = "#include <torch/all.h>\n__global__ void k(int* y) { *y = TORCH_VERSION_MINOR; }"
    module = compiled(code, defines=(("TORCH_VERSION_MINOR", "4"),))
    assert (stored_by(module), module.notes) == (4, ())
