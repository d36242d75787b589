#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;

// One warp takes one row. The data is f16, and the sums are f32.
__global__ void layer_norm(const __half* x, const float* gain, const float* bias, __half* y, int width,
                           float epsilon) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  x += blockIdx.x * width;
  y += blockIdx.x * width;

  float sum = 0;
  for (int k = warp.thread_rank(); k < width; k += 32) sum += __half2float(x[k]);
  float mean = cg::reduce(warp, sum, cg::plus<float>()) / width;

  float squares = 0;
  for (int k = warp.thread_rank(); k < width; k += 32) {
    float distance = __half2float(x[k]) - mean;
    squares += distance * distance;
  }
  float scale = rsqrtf(cg::reduce(warp, squares, cg::plus<float>()) / width + epsilon);

  for (int k = warp.thread_rank(); k < width; k += 32)
    y[k] = __float2half((__half2float(x[k]) - mean) * scale * gain[k] + bias[k]);
}
