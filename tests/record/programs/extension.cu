// A PyTorch extension, launched without the headers that take a minute to compile. It needs -I and -D.
#include <ATen/core/TensorAccessor.h>
#include <bias.cuh>
#include <c10/util/Half.h>

namespace {
template <typename scalar_t>
__global__ void add_bias(
    at::PackedTensorAccessor32<scalar_t, 2, at::RestrictPtrTraits> x, const float* bias, scalar_t* y) {
  int row = blockIdx.x, column = threadIdx.x;
  if (column < x.size(1)) y[row * x.size(1) + column] = biased(x[row][column], bias[column]);
}
}  // namespace

extern "C" void launch_add_bias(at::Half* x, float* bias, at::Half* y, int rows, int columns, cudaStream_t stream) {
  int64_t sizes[] = {rows, columns}, strides[] = {columns, 1};
  at::PackedTensorAccessor32<at::Half, 2, at::RestrictPtrTraits> accessor(x, sizes, strides);
  add_bias<<<rows, 32, 0, stream>>>(accessor, bias, y);
}
