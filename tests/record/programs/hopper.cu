// Kernels with a cluster, a cooperative grid and a tensor map.
#include <cooperative_groups.h>
#include <cuda.h>

__global__ void exchange(int* y) {
  __shared__ int mine;
  auto cluster = cooperative_groups::this_cluster();
  mine = 10 * blockIdx.x;
  cluster.sync();
  y[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}

__global__ void mirror(int* x, int* y) {
  x[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  y[blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];
}

__global__ void corner(const __grid_constant__ CUtensorMap map, int row, float* y) {
  __shared__ __align__(128) float tile[8];
  __shared__ long long full;
  unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&full);
  asm volatile(
      "{ .reg .pred p; mbarrier.init.shared.b64 [%2], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%2], 32;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, %3}], [%2];"
      "L: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra L; }" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(row)
      : "memory");
  for (int n = 0; n < 8; n++) y[n] = tile[n] + 1;
}
