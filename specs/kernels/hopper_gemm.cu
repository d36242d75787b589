// c = a @ b.T on Hopper. One warp fills a ring of stages by TMA, and two warpgroups multiply them with wgmma.
#include <cuda.h>
#include <cuda_bf16.h>
#include "hopper.cuh"

constexpr int CONSUMERS = 2, STAGES = 3;
// Each consumer computes a tile of ROWS by COLUMNS, and a stage has DEPTH values of k: one swizzled row.
constexpr int ROWS = 64, COLUMNS = 32, DEPTH = 64;

struct Stage {
  __nv_bfloat16 a[CONSUMERS][ROWS][DEPTH];
  __nv_bfloat16 b[COLUMNS][DEPTH];
};

struct Storage {
  Stage stages[STAGES];
  float c[CONSUMERS][ROWS][COLUMNS];
  uint64_t full[STAGES], empty[STAGES];
};

__device__ void produce(Storage& s, const CUtensorMap* a, const CUtensorMap* b, int steps) {
  for (int step = 0; step < steps; step++) {
    int slot = step % STAGES;
    if (step >= STAGES) wait(&s.empty[slot], (step / STAGES - 1) % 2);
    arrive_expecting(&s.full[slot], sizeof(Stage));
    load_box(s.stages[slot].a, a, step * DEPTH, blockIdx.y * CONSUMERS * ROWS, &s.full[slot]);
    load_box(s.stages[slot].b, b, step * DEPTH, blockIdx.x * COLUMNS, &s.full[slot]);
  }
}

__device__ __forceinline__ void consume(Storage& s, const CUtensorMap* c, int steps, int group, int member) {
  float sums[COLUMNS / 2] = {};
  for (int step = 0; step < steps; step++) {
    int slot = step % STAGES;
    wait(&s.full[slot], step / STAGES % 2);
    fence_registers();
#pragma unroll
    for (int k = 0; k < DEPTH; k += 16) multiply(sums, &s.stages[slot].a[group][0][k], &s.stages[slot].b[0][k]);
    commit_products();
    // This step's products stay in flight. The last step's are done, so its stage can be refilled.
    wait_for_products<1>();
    if (step > 0 && member == 0) arrive(&s.empty[(step - 1) % STAGES]);
  }
  wait_for_products<0>();
#pragma unroll
  for (int n = 0; n < COLUMNS / 2; n++) {
    int row = member / 32 * 16 + member % 32 / 4 + n / 2 % 2 * 8;
    s.c[group][row][n / 4 * 8 + member % 4 * 2 + n % 2] = sums[n];
  }
  fence_async_proxy();
  sync_warpgroup(group);
  if (member == 0) {
    store_box(c, blockIdx.x * COLUMNS, (blockIdx.y * CONSUMERS + group) * ROWS, s.c[group]);
    commit_stores();
    wait_for_stores();
  }
}

__global__ void gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                     const __grid_constant__ CUtensorMap c, int k) {
  extern __shared__ __align__(1024) char memory[];
  Storage& s = *reinterpret_cast<Storage*>(memory);
  int steps = (k + DEPTH - 1) / DEPTH, group = threadIdx.x / 128, member = threadIdx.x % 128;
  if (threadIdx.x == 0) {
    for (int slot = 0; slot < STAGES; slot++) {
      initialize(&s.full[slot], 1);
      initialize(&s.empty[slot], CONSUMERS);
    }
  }
  __syncthreads();
  if (group < CONSUMERS) {
    consume(s, &c, steps, group, member);
  } else if (member == 0) {
    produce(s, &a, &b, steps);
  }
}
