// Mistakes that give the right values here, and so can be found only by watching the kernel run.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "../corpus.cuh"
namespace cg = cooperative_groups;
using namespace nvcuda::wmma;

//| finds: out_of_bounds, expect: {b: "a + (roll(a, -1) if i < 255 else 0)"}
__global__ void value_past_the_end_is_multiplied_by_zero(const int* a, int* b) {
  b[T] = a[T] + ((volatile const int*)a)[BAD ? T + 1 : min(T + 1, 255)] * (T < 255);  // here
}

//| finds: out_of_bounds, grid: 1, block: 1, expect: {result: sum(a)}
__global__ void last_iteration_loads_the_next_value(const volatile int* a, int* result) {
  int sum = 0, next = a[0];
  for (int i = 0; i < 256; i++) sum += next, next = BAD || i < 255 ? a[i + 1] : 0;  // here
  *result = sum;
}

//| finds: race, grid: 4, block: 64, expect: {b: "a[maximum(i - 64, 0)]"}
__global__ void block_reads_what_the_block_before_wrote(const int* a, int* data, int* b) {
  data[I] = a[I];  // here
  __threadfence();
  __syncthreads();
  b[I] = (BAD ? data : a)[max(I - 64, 0)];  // here
}

//| finds: race, expect: {b: "a[i // 32 * 32]"}
__global__ void block_fence_stands_for_a_barrier(const int* a, int* b) {
  __shared__ int s[8];
  if (!LANE) s[WARP] = a[T];  // here
  BAD ? __threadfence_block() : __syncthreads();
  b[T] = s[WARP];  // here
}

//| finds: race, expect: {b: "a[i // 32 * 32]"}
__global__ void tile_of_16_waits_for_a_warp(const int* a, int* b) {
  __shared__ int s[8];
  if (!LANE) s[WARP] = a[T];  // here
  cg::tiled_partition<BAD ? 16 : 32>(cg::this_thread_block()).sync();
  b[T] = s[WARP];  // here
}

//| finds: race, expect: {result: "a[255]"}
__global__ void every_thread_stores_and_the_last_is_meant(const int* a, int* result) {
  if (BAD || T == 255) *result = a[T];  // here
}

//| finds: nondeterministic, expect: {b: "a[0]"}
__global__ void volatile_stands_for_a_barrier(const int* a, volatile int* total, int* b) {
  if (!T) *total = a[0];
  if (!BAD) __syncthreads();
  b[T] = *total;
}

//| finds: nondeterministic, expect: {b: cumsum(a) - a}
__global__ void atomic_add_stands_for_a_scan(const int* a, int* total, int* b) {
  for (int turn = 0; turn < (BAD ? 1 : 256); turn++) {
    if (BAD || turn == T) b[T] = atomicAdd(total, a[T]);
    __syncthreads();
  }
}

//| finds: uninitialized, expect: {b: max(a)}
__global__ void shared_maximum_has_no_start(const int* a, int* b) {
  __shared__ int top;
  if (!BAD && !T) top = 0;
  __syncthreads();
  atomicMax(&top, a[T]);  // here
  __syncthreads();
  b[T] = top;  // here
}

//| finds: uninitialized, expect: {b: min(a)}
__global__ void shared_minimum_has_no_start(const int* a, int* b) {
  __shared__ int least;
  if (!BAD && !T) least = 1 << 30;
  __syncthreads();
  atomicMin(&least, a[T]);  // here
  __syncthreads();
  b[T] = least;  // here
}

//| finds: uninitialized, expect: {answer: "max(w[:256])"}
__global__ void float_maximum_reads_unwritten_slots(const float* w, float* answer) {
  __shared__ float s[512];
  s[T] = w[T];
  __syncthreads();
  float top = 0;
  if (!T) for (int k = 0; k < (BAD ? 512 : 256); k++) top = fmaxf(top, s[k]);  // here
  if (!T) *answer = top;
}

//| finds: uninitialized, expect: {answer: "min(w[:256])"}
__global__ void float_minimum_reads_unwritten_slots(const float* w, float* answer) {
  __shared__ float s[512];
  s[T] = w[T];
  __syncthreads();
  float least = 9;
  if (!T) for (int k = 0; k < (BAD ? 512 : 256); k++) least = fminf(least, s[k]);  // here
  if (!T) *answer = least;
}

//| finds: uninitialized, missed: the value matters only if it is 1, expect: {b: a + 1}
__global__ void unwritten_state_is_compared_with_one_number(const int* a, int* b) {
  __shared__ int state[256];
  if (!BAD || a[T] < 0) state[T] = -a[T];
  __syncthreads();
  b[T] = state[255 - T] == 1 ? 0 : a[T] + 1;  // here
}

// The compiler sees that the flag is only ever set to 1, and takes it for 1.
//| finds: mismatch, expect: {b: a + 1}
__global__ void flag_is_set_but_never_cleared(const int* a, int* b) {
  __shared__ int failed;
  if (!BAD && !T) failed = 0;
  __syncthreads();
  if (a[T] < 0) failed = 1;
  __syncthreads();
  b[T] = failed == 1 ? 0 : a[T] + 1;
}

//| finds: uninitialized, expect: {"y[:256]": "2 * x[:256]"}
__global__ void unwritten_padding_is_multiplied_by_zero(const float* x, float* y) {
  __shared__ float s[512];
  s[T] = x[T];
  if (!BAD) s[511 - T] = 0;
  __syncthreads();
  y[T] = 2 * s[T] + 0.f * s[256 + T];  // here
}

//| finds: uninitialized, grid: 2, block: 128, expect: {b: "a[0]"}
__global__ void shared_memory_is_expected_from_another_block(const int* a, int* b) {
  __shared__ int first;
  if (!(BAD ? I : T)) first = a[0];
  __syncthreads();
  b[I] = first;  // here
}

//| finds: trap, expect: {data: data + 1}
__global__ void atomic_on_a_local_variable(int* data) {
  __shared__ int s[256];
  int local = 0;
  int* volatile place = BAD ? &local : s + T;
  *place = data[T];
  atomicAdd(place, 1);  // here
  data[T] = *place;
}

//| finds: uninitialized, for: {step: range(2)}, expect: {b: a + 1}
__global__ void pointer_to_shared_memory_outlives_its_block(const int* a, long long* wide, int* b, int step) {
  __shared__ int s[256];
  if (!step) s[T] = a[T], wide[T] = (long long)(BAD ? s + T : a + T);
  else b[T] = *(int*)wide[T] + 1;  // here
}

__constant__ int table[256];

//| finds: trap, expect: {b: a + 1}
__global__ void constant_memory_is_written_through_a_cast(const int* a, int* data, int* b) {
  volatile int* volatile scratch = BAD ? (int*)table : data;
  scratch[T] = a[T];  // here
  b[T] = scratch[T] + 1;
}

//| finds: misaligned, grid: 1, block: 32, expect: {c: 1}
__global__ void fragment_is_stored_at_an_address_of_4_bytes(float* c) {
  __shared__ __align__(32) float s[264];
  fragment<accumulator, 16, 16, 16, float> ones;
  fill_fragment(ones, 1);
  store_matrix_sync(s + (BAD ? 1 : 8), ones, 16, mem_row_major);  // here
  __syncwarp();
  for (int k = T; k < 256; k += 32) c[k] = s[k + (BAD ? 1 : 8)];
}

//| finds: barrier, grid: 1, block: 32, expect: {"c[0]": 1}
__global__ void fragment_is_stored_by_the_lanes_that_have_a_row(float* c) {
  fragment<accumulator, 16, 16, 16, float> ones;
  fill_fragment(ones, 1);
  if (BAD && T >= 16) return;
  store_matrix_sync(c, ones, 16, mem_row_major);  // here
}

//| finds: barrier, expect: {b: "a[i ^ 1]"}
__global__ void lanes_of_one_shuffle_give_different_masks(const int* a, int* b) {
  b[T] = __shfl_xor_sync(BAD && T % 2 ? 3u << (LANE & ~1) : ALL, a[T], 1);  // here
}

//| finds: nondeterministic, expect: {b: "repeat(sum(reshape(a, [8, 32]), axis=1), 32)"}
__global__ void active_mask_after_a_branch_is_taken_for_the_warp(const int* a, int* total, int* b) {
  while (atomicCAS(total, 0, 1)) {}
  atomicExch(total, 0);
  b[T] = __reduce_add_sync(BAD ? __activemask() : ALL, a[T]);
}

//| finds: out_of_bounds, missed: the index stays in the array, expect: {b: a + 1}
__global__ void column_runs_into_the_next_row(const int* a, int* b) {
  __shared__ int s[32][8];
  s[BAD ? 0 : T / 8][BAD ? T : T % 8] = a[T];  // here
  __syncthreads();
  b[T ^ 1] = s[T / 8][T % 8 ^ 1] + 1;
}

//| finds: out_of_bounds, args: [a, data, b, BAD], expect: {b: a + 1}
__global__ void constant_memory_is_written_through_a_chosen_pointer(const int* a, int* data, int* b, int bad) {
  volatile int* scratch = bad ? (int*)table : data;
  scratch[T] = a[T];  // here
  b[T] = scratch[T] + 1;
}

//| finds: out_of_bounds, args: [data, BAD], expect: {data: data + 1}
__global__ void atomic_on_a_chosen_pointer_to_a_local_variable(int* data, int bad) {
  int local = data[T], *place = bad ? &local : data + T;
  atomicAdd(place, 1);  // here
  data[T] = *place;
}
