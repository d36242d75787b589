// Hopper's mbarriers, TMA and wgmma, as functions.
#include <cstdint>

__device__ inline uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void initialize(uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(barrier)) : "memory");
}

__device__ inline void arrive_expecting(uint64_t* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(barrier)), "r"(bytes) : "memory");
}

__device__ inline void wait(uint64_t* barrier, int parity) {
  asm volatile("{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; @!over bra AGAIN; }"
               ::"r"(shared(barrier)), "r"(parity) : "memory");
}

__device__ inline void load_box(void* tile, const void* map, int column, int row, uint64_t* barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(shared(tile)), "l"(map), "r"(column), "r"(row), "r"(shared(barrier)) : "memory");
}

__device__ inline void store_box(const void* map, int column, int row, const void* tile) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               ::"l"(map), "r"(column), "r"(row), "r"(shared(tile)) : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
__device__ inline void wait_for_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
__device__ inline void fence_async_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ inline void sync_warpgroup(int group) { asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory"); }

__device__ __forceinline__ void fence_registers() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int GROUPS_LEFT>
__device__ __forceinline__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(GROUPS_LEFT) : "memory");
}

// Describes rows of 128 bytes with the 128-byte swizzle, in which eight rows take 1,024 bytes.
__device__ inline uint64_t descriptor(const void* start) {
  constexpr uint64_t LAYOUT = 1ull << 62 | 1024ull / 16 << 32;
  return LAYOUT | (shared(start) & 0x3FFFF) >> 4;
}

// Adds the product of 64 rows of `a` and 32 rows of `b`, each of 16 bf16 values, to the warpgroup's sums.
__device__ __forceinline__ void multiply(float (&d)[16], const void* a, const void* b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 "
               "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]),
                 "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11]), "+f"(d[12]), "+f"(d[13]), "+f"(d[14]), "+f"(d[15])
               : "l"(descriptor(a)), "l"(descriptor(b)));
}
