// A PyTorch extension, with its host code. specrun tests the kernel without PyTorch.
#include <ATen/AccumulateType.h>
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

template <typename scalar_t>
using Rows = torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits>;

// Each row of `x` has its gates in the first half, and the values to gate in the second.
template <typename scalar_t>
__global__ void swiglu_kernel(const Rows<scalar_t> x, Rows<scalar_t> y) {
  using acc_t = at::acc_type<scalar_t, true>;
  const int width = y.size(1);
  CUDA_KERNEL_ASSERT(x.size(1) == 2 * width);
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    const acc_t gate = x[blockIdx.x][column], value = x[blockIdx.x][width + column];
    y[blockIdx.x][column] = gate / (1 + exp(-gate)) * value;
  }
}

torch::Tensor swiglu(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.dim() == 2 && x.size(1) % 2 == 0, "x must be a CUDA matrix of even width");
  auto y = torch::empty({x.size(0), x.size(1) / 2}, x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "swiglu", [&] {
    swiglu_kernel<scalar_t><<<x.size(0), 2 * C10_WARP_SIZE, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(),
        y.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>());
  });
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("swiglu", &swiglu); }
