// Each kernel is correct with `flaw` 0, and makes one mistake with any other value.
// A comment with a flaw's name marks a line that its finding must point to.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/barrier>
#include "hopper.cuh"

namespace cg = cooperative_groups;

enum Flaw {
  NONE,
  NOT_INITIALIZED, INITIALIZED_LATE, COUNT_OF_ZERO, READ_BEFORE_WAIT, WAIT_NOT_REPEATED, SAME_PARITY, FREED_EARLY,
  MORE_BYTES_EXPECTED, FEWER_BYTES_EXPECTED, ARRIVAL_MISSING, ODD_SIZE, COPY_PAST_END,
  STORE_NOT_FENCED, STORE_NOT_SYNCHRONIZED, TILE_REUSED, STORE_NOT_AWAITED, LOAD_NOT_FENCED, TILE_MISALIGNED,
  BOX_MISALIGNED, NEGATIVE_STORE, NOT_A_MAP, MAP_COPIED, TILE_TOO_SMALL,
  TILES_NOT_FENCED, NO_FENCE, NOT_COMMITTED, SUMS_READ_EARLY, TILE_OVERWRITTEN, A_OVERWRITTEN, WARP_LEAVES,
  DESCRIPTOR_OF_ZERO, DESCRIPTOR_PAST_END,
  NOT_BEGUN, BLOCK_BARRIER, ENDED, NO_SUCH_RANK, ARRIVES_TWICE, NEVER_ARRIVES,
  BLOCK_SCOPE_RELEASE, BLOCK_SCOPE_ACQUIRE, REMOTE_WAIT,
  OTHER_NOT_READY, ONE_RECEIVER,
};

__device__ void copy_bytes(void* to, const void* from, int bytes, uint64_t* barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(barrier)) : "memory");
}

__device__ void try_once(uint64_t* barrier, int parity) {
  asm volatile("{ .reg .pred over; mbarrier.try_wait.parity.shared.b64 over, [%0], %1; }"
               ::"r"(shared(barrier)), "r"(parity) : "memory");
}

// Sums the four rows of x, which one thread copies through a single stage for a warp.
extern "C" __global__ void ring(const float* x, float* y, int flaw) {
  __shared__ alignas(16) float stage[32];
  __shared__ uint64_t full, empty;
  if (threadIdx.x == 32 && flaw != NOT_INITIALIZED) {
    initialize(&full, flaw == COUNT_OF_ZERO ? 0 : 1);  // COUNT_OF_ZERO
    initialize(&empty, 32);
  }
  if (flaw != INITIALIZED_LATE) __syncthreads();
  float sum = 0;
  for (int row = 0; row < 4; row++) {
    if (threadIdx.x == 32) {
      if (row) wait(&empty, (row - 1) % 2);
      int expected = flaw == MORE_BYTES_EXPECTED ? 256 : flaw == FEWER_BYTES_EXPECTED ? 64 : 128;
      arrive_expecting(&full, expected);  // MORE_BYTES_EXPECTED FEWER_BYTES_EXPECTED
      const float* from = x + 32 * row + 4 * (flaw == COPY_PAST_END);
      copy_bytes(stage, from, flaw == ODD_SIZE ? 120 : 128, &full);  // ODD_SIZE COPY_PAST_END FREED_EARLY
    } else if (threadIdx.x < 32) {
      if (flaw == WAIT_NOT_REPEATED) try_once(&full, row % 2);
      else if (flaw != READ_BEFORE_WAIT) wait(&full, flaw == SAME_PARITY ? 0 : row % 2);  // NOT_INITIALIZED INITIALIZED_LATE
      if (flaw == FREED_EARLY) arrive(&empty);
      sum += stage[threadIdx.x];  // READ_BEFORE_WAIT WAIT_NOT_REPEATED SAME_PARITY FREED_EARLY
      if (flaw != FREED_EARLY && (flaw != ARRIVAL_MISSING || threadIdx.x)) arrive(&empty);
    }
  }
  if (threadIdx.x < 32) y[threadIdx.x] = sum;
}

// Doubles the two halves of x, through one tile.
extern "C" __global__ void doubled(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap y,
                                   const void* other, int flaw) {
  __shared__ alignas(128) float tile[64], small[32];
  __shared__ uint64_t full;
  CUtensorMap copy = x;
  const void* map = flaw == NOT_A_MAP ? other : flaw == MAP_COPIED ? &copy : &x;
  float* target = flaw == TILE_TOO_SMALL ? small : tile + 4 * (flaw == TILE_MISALIGNED);
  int t = threadIdx.x;
  if (t == 0) initialize(&full, 1);
  tile[t] = 0;
  if (flaw != LOAD_NOT_FENCED) fence_async_proxy();
  __syncthreads();
  for (int row = 0; row < 4; row += 2) {
    if (t == 0) {
      arrive_expecting(&full, sizeof(tile));
      load_box(target, map, flaw == BOX_MISALIGNED, row, &full);  // NOT_A_MAP MAP_COPIED TILE_MISALIGNED BOX_MISALIGNED TILE_TOO_SMALL LOAD_NOT_FENCED
    }
    wait(&full, row / 2);
    tile[t] *= 2;  // STORE_NOT_FENCED STORE_NOT_SYNCHRONIZED TILE_REUSED
    if (flaw != STORE_NOT_FENCED) fence_async_proxy();
    if (flaw != STORE_NOT_SYNCHRONIZED) __syncthreads();
    if (t == 0) {
      store_box(&y, 0, row - (flaw == NEGATIVE_STORE), tile);  // STORE_NOT_FENCED TILE_REUSED STORE_NOT_AWAITED NEGATIVE_STORE
      commit_stores();
      if (flaw != (row ? STORE_NOT_AWAITED : TILE_REUSED)) wait_for_stores();
    }
  }
}

// Multiplies ones by twos, with A in registers.
extern "C" __global__ void product(const unsigned* a, float* y, int flaw) {
  __shared__ alignas(1024) unsigned b[8][32];
  int t = threadIdx.x;
  b[t / 32][t % 32] = b[t / 32 + 4][t % 32] = 0x40004000;  // TILES_NOT_FENCED
  if (flaw != TILES_NOT_FENCED) fence_async_proxy();
  __syncthreads();
  if (flaw == WARP_LEAVES && t >= 96) return;
  uint64_t tile = flaw == DESCRIPTOR_OF_ZERO ? 0 : descriptor(b) + 8 * (flaw == DESCRIPTOR_PAST_END);
  asm volatile(
      "{ .reg .pred p; .reg .b32 a; .reg .f32 d<4>; ld.u32 a, [%0];"
      "setp.ne.s32 p, %3, %4; @p wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, {a, a, a, a}, %2, 0, 1, 1, 0;"
      "setp.ne.s32 p, %3, %5; @p wgmma.commit_group.sync.aligned;"
      "setp.eq.s32 p, %3, %6; @p st.global.f32 [%1], d0;"
      "setp.eq.s32 p, %3, %7; @p ld.u32 a, [%0];"
      "setp.eq.s32 p, %3, %8; @p st.shared.u32 [%9], 0;"
      "wgmma.wait_group.sync.aligned 0; st.global.v4.f32 [%1], {d0, d1, d2, d3}; }"
      ::"l"(a), "l"(y + 4 * t), "l"(tile), "r"(flaw), "n"(int(NO_FENCE)), "n"(int(NOT_COMMITTED)), "n"(int(SUMS_READ_EARLY)),
      "n"(int(A_OVERWRITTEN)), "n"(int(TILE_OVERWRITTEN)), "r"(shared(&b[t / 32][t % 32])) : "memory");  // NO_FENCE NOT_COMMITTED SUMS_READ_EARLY A_OVERWRITTEN TILES_NOT_FENCED TILE_OVERWRITTEN DESCRIPTOR_OF_ZERO DESCRIPTOR_PAST_END
}

// Each block of a cluster writes its rank to the next one, and reads it back from there.
extern "C" __global__ void neighbours(int* y, int flaw) {
  __shared__ int slot[32];
  cg::cluster_group cluster = cg::this_cluster();
  int rank = cluster.block_rank(), t = threadIdx.x;
  int* next = cluster.map_shared_rank(slot, flaw == NO_SUCH_RANK ? rank + 1 : (rank + 1) % cluster.num_blocks());
  if (flaw != NOT_BEGUN) cluster.sync();
  next[t] = rank;  // NOT_BEGUN NO_SUCH_RANK BLOCK_BARRIER
  if (flaw == BLOCK_BARRIER) __syncthreads();
  else cluster.sync();
  int received = slot[t];  // BLOCK_BARRIER
  y[cg::this_grid().block_rank() * 32 + t] = 10 * next[t] + received;  // ENDED
  if (flaw == ENDED) return;
  if (flaw != NEVER_ARRIVES) cluster.barrier_arrive();
  if (flaw == ARRIVES_TWICE) cluster.barrier_arrive();  // ARRIVES_TWICE
  cluster.barrier_wait();  // NEVER_ARRIVES
}

// Block 1 sends block 0 a value, and tells it so at an mbarrier.
extern "C" __global__ void __cluster_dims__(2) message(int* y, int flaw) {
  __shared__ int value;
  __shared__ uint64_t sent;
  cg::cluster_group cluster = cg::this_cluster();
  initialize(&sent, 1);
  cluster.sync();
  uint32_t remote = shared(cluster.map_shared_rank(&sent, 0));
  if (blockIdx.x == 1) {
    *cluster.map_shared_rank(&value, 0) = 7;
    if (flaw == REMOTE_WAIT) wait(cluster.map_shared_rank(&sent, 0), 0);  // REMOTE_WAIT
    if (flaw == BLOCK_SCOPE_RELEASE) asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(remote) : "memory");
    else asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(remote) : "memory");
  } else {
    if (flaw == BLOCK_SCOPE_ACQUIRE) wait(&sent, 0);
    else asm volatile("{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.acquire.cluster.shared.b64 over, [%0], 0;"
                      "@!over bra AGAIN; }" ::"r"(shared(&sent)) : "memory");
    *y = value;  // BLOCK_SCOPE_RELEASE BLOCK_SCOPE_ACQUIRE
  }
}

// Block 0 copies the first row of x to both blocks at once.
extern "C" __global__ void __cluster_dims__(2) multicast(const float* x, float* y, int flaw) {
  __shared__ alignas(16) float row[32];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    initialize(&full, 1);
    arrive_expecting(&full, sizeof(row));  // ONE_RECEIVER
  }
  if (flaw == OTHER_NOT_READY) __syncthreads();
  else cg::this_cluster().sync();
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 128, [%2], %3;"
        ::"r"(shared(row)), "l"(x), "r"(shared(&full)), "h"(short(flaw == ONE_RECEIVER ? 1 : 3)) : "memory");  // OTHER_NOT_READY
  }
  wait(&full, 0);
  y[blockIdx.x * 32 + threadIdx.x] = row[threadIdx.x];
  cg::this_cluster().sync();
}

// For sm_90, the library turns this into a bulk copy, and leaves out the proxy fence.
extern "C" __global__ void library(const float* x, float* y, int) {
  __shared__ alignas(16) float row[32];
  __shared__ alignas(8) char room[sizeof(cuda::barrier<cuda::thread_scope_block>)];
  auto& barrier = *reinterpret_cast<cuda::barrier<cuda::thread_scope_block>*>(room);
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  row[threadIdx.x] = 0;
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), row, x, cuda::aligned_size_t<16>(sizeof(row)), barrier);
  barrier.arrive_and_wait();
  y[threadIdx.x] = row[threadIdx.x];
}
