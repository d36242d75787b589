template <typename T>
__device__ T warp_sum(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
  return value;
}

template <typename T, int Block>
__global__ void total(const T* x, int n, T* sum) {
  __shared__ T of_warp[Block / 32];
  T mine = 0;
  for (int i = blockIdx.x * Block + threadIdx.x; i < n; i += gridDim.x * Block) mine += x[i];

  mine = warp_sum(mine);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = mine;
  __syncthreads();

  if (threadIdx.x < 32) {
    mine = warp_sum(threadIdx.x < Block / 32 ? of_warp[threadIdx.x] : T(0));
    if (threadIdx.x == 0) atomicAdd(sum, mine);
  }
}
