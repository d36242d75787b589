// One warp takes one row.
__global__ void softmax(const float* x, float* y, int columns) {
  x += blockIdx.x * columns;
  y += blockIdx.x * columns;

  float largest = -INFINITY;
  for (int k = threadIdx.x; k < columns; k += 32) largest = fmaxf(largest, x[k]);
  for (int lane = 16; lane > 0; lane /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, lane));

  float sum = 0;
  for (int k = threadIdx.x; k < columns; k += 32) sum += expf(x[k] - largest);
  for (int lane = 16; lane > 0; lane /= 2) sum += __shfl_xor_sync(~0u, sum, lane);

  for (int k = threadIdx.x; k < columns; k += 32) y[k] = expf(x[k] - largest) / sum;
}
