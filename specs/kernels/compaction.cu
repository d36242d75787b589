// Keeps the values above a threshold. Each warp reserves its places with one atomic, so their order varies.
__global__ void keep_above(const int* x, int n, int threshold, int* kept, int* count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  bool keep = i < n && x[i] > threshold;
  unsigned keepers = __ballot_sync(~0u, keep);

  int start = 0;
  if (lane == 0) start = atomicAdd(count, __popc(keepers));
  start = __shfl_sync(~0u, start, 0);
  if (keep) kept[start + __popc(keepers & ((1u << lane) - 1))] = x[i];
}
