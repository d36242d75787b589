// Correct uses of barriers, warp functions and atomics that resemble mistakes.
#include "../corpus.cuh"

//| grid: 4, block: 64, expect: {b: "a[i ^ 63] if i // 64 % 2 else a"}
__global__ void barrier_in_a_branch_that_the_whole_block_takes(const int* a, int* b) {
  __shared__ int s[64];
  int v = a[I];
  if (blockIdx.x % 2) {
    s[T] = v;
    __syncthreads();
    v = s[63 - T];
  }
  b[I] = v;
}

//| expect: {data: "minimum(data, 50)"}
__global__ void barrier_decides_when_the_loop_ends(int* data) {
  while (__syncthreads_or(data[255 - T] > 50)) {
    data[T] = max(min(data[T], 50), data[T] - 20);
    __syncthreads();
  }
}

//| threads: n, expect: {total: sum(keys > 0)}
__global__ void barrier_counts(const int* keys, int* total, int n) {
  int count = __syncthreads_count(I < n && keys[I] > 0);
  if (!T) atomicAdd(total, count);
}

//| expect: {b: "a[i ^ 127]"}
__global__ void halves_of_a_block_use_named_barriers(const int* a, int* b) {
  __shared__ int s[256];
  s[T] = a[T];
  if (T < 128) asm volatile("bar.sync 1, 128;" ::: "memory");
  else asm volatile("bar.sync 2, 128;" ::: "memory");
  b[T] = s[T ^ 127];
}

//| expect: {b: 3 * a}
__global__ void private_shared_slots_need_no_barrier(const int* a, int* b) {
  __shared__ int s[3][256];
  for (int k = 0; k < 3; k++) s[(k + a[T]) % 3][T] = a[T];
  b[T] = s[0][T] + s[1][T] + s[2][T];
}

//| expect: {b: "a[i ^ 31]"}
__global__ void warp_barriers_in_both_branches(const int* a, int* b) {
  __shared__ int s[256];
  if (T % 2) {
    s[T] = a[T];
    __syncwarp();
    b[T] = s[T ^ 31];
  } else {
    s[T] = -a[T];
    __syncwarp();
    b[T] = -s[T ^ 31];
  }
  b[T] = abs(b[T]);
}

//| expect: {b: "a[i ^ 1] * (3 if i % 2 else 2)"}
__global__ void shuffles_in_both_branches(const int* a, int* b) {
  if (T % 2) b[T] = __shfl_xor_sync(ALL, 2 * a[T], 1);
  else b[T] = __shfl_xor_sync(ALL, 3 * a[T], 1);
}

//| threads: n, expect: {total: sum(keys)}
__global__ void shuffle_from_a_missing_lane_is_dropped(const int* keys, int* total, int n) {
  unsigned inside = __ballot_sync(ALL, I < n);
  if (I >= n) return;
  int v = keys[I];
  for (int d = 16; d; d /= 2) {
    int above = __shfl_down_sync(inside, v, d);
    if (LANE + d < __popc(inside)) v += above;
  }
  if (!LANE) atomicAdd(total, v);
}

//| expect: {b: "a[i // 32 * 32]"}
__global__ void only_the_source_lane_has_a_value(const int* a, int* b) {
  int v;
  if (!LANE) v = a[T];
  b[T] = __shfl_sync(ALL, v, 0);
}

//| expect: {b: "a[i // 32 * 32 + (i + 1) % 32]"}
__global__ void source_lane_wraps(const int* a, int* b) {
  b[T] = __shfl_sync(ALL, a[T], T + 1);
}

//| expect: {b: "repeat(sum(reshape(a, [32, 8]), axis=1), 8)"}
__global__ void groups_of_lanes_have_their_own_masks(const int* a, int* b) {
  int v = a[T];
  for (int d = 4; d; d /= 2) v += __shfl_xor_sync(0xffu << LANE / 8 * 8, v, d);
  b[T] = v;
}

//| expect: {bins: bincount(a % 16)}
__global__ void leaders_of_matching_lanes_add_without_atomics(const int* a, int* bins) {
  __shared__ int s[8][16];
  if (LANE < 16) s[WARP][LANE] = 0;
  __syncwarp();
  unsigned peers = __match_any_sync(ALL, a[T] % 16);
  if (LANE == __ffs(peers) - 1) s[WARP][a[T] % 16] += __popc(peers);
  __syncwarp();
  if (LANE < 16) atomicAdd(bins + LANE, s[WARP][LANE]);
}

//| grid: 4, block: 32, expect: {y: 2 * x}
__global__ void threads_take_work_from_a_queue(const float* x, float* y, int* total, int n) {
  for (int i; (i = atomicAdd(total, 1)) < n;) y[i] = 2 * x[i];
}

//| grid: 4, block: 32, expect: {y: 2 * x}
__global__ void blocks_take_tiles_from_a_queue(const float* x, float* y, int* total, int n) {
  __shared__ int start;
  for (;;) {
    if (!T) start = atomicAdd(total, 32);
    __syncthreads();
    int i = start + T;
    if (start >= n) return;
    if (i < n) y[i] = 2 * x[i];
    __syncthreads();
  }
}

//| grid: 4, block: 64, expect: {"b[:total[0]]": {formula: "a[a > 50]", order: any}}
__global__ void block_reserves_room_for_its_shared_queue(const int* a, int* b, int* total) {
  __shared__ int queue[64], count, start;
  if (!T) count = 0;
  __syncthreads();
  if (a[I] > 50) queue[atomicAdd(&count, 1)] = a[I];
  __syncthreads();
  if (!T) start = atomicAdd(total, count);
  __syncthreads();
  if (T < count) b[start + T] = queue[T];
}

//| grid: 4, block: 64, buffers: {table: {type: i32, shape: 128, fill: 0}}, expect: {total: sum(bincount(a) > 0)}
__global__ void hash_set_is_filled_in_any_order(const int* a, int* table, int* total) {
  for (int slot = a[I] * 7 % 64;; slot = (slot + 1) % 128) {
    int old = atomicCAS(table + slot, 0, a[I]);
    if (!old) atomicAdd(total, 1);
    if (!old || old == a[I]) return;
  }
}

//| grid: 4, block: 64, expect: {"b[:16]": i + 1}
__global__ void winner_of_an_exchange_writes_alone(const int* a, int* bins, int* b) {
  if (!atomicExch(bins + a[I] % 16, 1)) b[a[I] % 16] = a[I] % 16 + 1;
}

//| threads: n, buffers: {sum: {type: f32, shape: 1, fill: -9}}, expect: {sum: max(x)}
__global__ void float_maximum_by_two_integer_atomics(const float* x, float* sum, int n) {
  if (I >= n) return;
  x[I] >= 0 ? atomicMax((int*)sum, __float_as_int(x[I])) : atomicMin((unsigned*)sum, __float_as_uint(x[I]));
}

//| grid: 4, block: 64, buffers: {best: {type: u64, shape: 1, fill: 0}}, expect: {best: max(a * 2 ** 32 + range(256))}
__global__ void value_and_index_share_one_atomic(const int* a, unsigned long long* best) {
  atomicMax(best, (unsigned long long)a[I] << 32 | I);
}

//| buffers: {counts: {type: u8, shape: 16, fill: 0}}, expect: {counts: bincount(a % 16)}
__global__ void byte_counters_through_word_atomics(const int* a, unsigned char* counts) {
  atomicAdd((unsigned*)counts + a[T] % 16 / 4, 1u << a[T] % 4 * 8);
}

//| threads: n, expect: {sum: sum(x)}
__global__ void float_sum_by_exchange(const float* x, float* sum, int n) {
  if (I >= n) return;
  for (float v = x[I]; (v = atomicExch(sum, atomicExch(sum, 0.f) + v)) != 0;) {}
}

//| threads: n, expect: {sum: sum(x)}
__global__ void cancelling_sum_by_compare_and_swap(const float* x, float* sum, int n) {
  if (I >= n) return;
  int seen = *(int*)sum, assumed;
  do assumed = seen, seen = atomicCAS((int*)sum, assumed, __float_as_int(__int_as_float(assumed) + x[I]));
  while (seen != assumed);
}

//| grid: 4, block: 64, expect: {total: 1}
__global__ void search_stops_when_a_volatile_flag_is_set(const int* keys, int* total, int n) {
  for (int i = I; i < n && !*(volatile int*)total; i += 256)
    if (keys[i] > 90) *(volatile int*)total = 1;
}

//| grid: 4, block: 64, repeat: 3, expect: {total: 3}
__global__ void counter_wraps_to_zero_for_the_next_launch(unsigned* counter, int* total) {
  if (atomicInc(counter, 255) == 255) ++*total;
}

//| grid: 4, block: 64, buffers: {parent: {type: i32, shape: 257, formula: i}}, expect: {total: 255}
__global__ void union_find_links_roots_without_a_lock(int* parent, int* total) {
  auto root = [&](int v) {
    for (int up; (up = ((volatile int*)parent)[v]) != v;) v = up;
    return v;
  };
  for (int u = I, v = (I * 5 + 1) % 256; (u = root(u)) != (v = root(v));)
    if (atomicCAS(parent + max(u, v), max(u, v), min(u, v)) == max(u, v)) atomicAdd(total, 1);
}
