// The indices that nearly every kernel of the corpus begins with.
#define T ((int)threadIdx.x)
#define I ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define J ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define LANE (T % 32)
#define WARP (T / 32)
#define ALL 0xffffffffu

__device__ inline int warp_sum(int v) {
  for (int d = 16; d; d /= 2) v += __shfl_xor_sync(ALL, v, d);
  return v;
}

__device__ inline int warp_scan(int v) {
  for (int d = 1; d < 32; d *= 2) {
    int below = __shfl_up_sync(ALL, v, d);
    if (LANE >= d) v += below;
  }
  return v;
}
