// Reductions, scans and warp functions.
#include "../corpus.cuh"

//| finds: race, expect: {result: sum(a)}
__global__ void tree_without_a_barrier_in_its_loop(const int* a, int* result) {
  __shared__ int s[256];
  s[T] = a[T];
  __syncthreads();
  for (int d = 128; d; d /= 2) {
    if (T < d) s[T] += s[T + d];  // here
    if (!BAD) __syncthreads();
  }
  if (!T) *result = s[0];
}

//| finds: barrier, expect: {result: sum(a)}
__global__ void barrier_inside_the_halving_test(const int* a, int* result) {
  __shared__ int s[256];
  s[T] = a[T];
  __syncthreads();
  for (int d = 128; d; d /= 2) {
    if (T < d) {
      s[T] += s[T + d];
      if (BAD) __syncthreads();  // here
    }
    if (!BAD) __syncthreads();
  }
  __syncthreads();  // here
  if (!T) *result = s[0];
}

//| finds: mismatch, grid: 1, block: 200, expect: {result: "sum(a[:200])"}
__global__ void tree_needs_a_power_of_two(const int* a, int* result) {
  __shared__ int s[200];
  s[T] = a[T];
  for (int d = BAD ? blockDim.x / 2 : 128; d; d /= 2) {
    __syncthreads();
    if (T < d && T + d < 200) s[T] += s[T + d];
  }
  if (!T) *result = s[0];
}

//| finds: race, grid: 1, block: 32, expect: {result: "sum(a[:32])"}
__global__ void last_warp_is_assumed_to_be_in_step(const int* a, int* result) {
  __shared__ int s[32];
  s[T] = a[T];
  __syncthreads();
  for (int d = 16; d; d /= 2) {
    if (T < d) s[T] += s[T + d];  // here
    if (!BAD) __syncwarp();
  }
  if (!T) *result = s[0];
}

//| finds: mismatch, grid: 1, block: 1, expect: {answer: max(-w)}
__global__ void maximum_starts_from_the_smallest_positive_float(const float* w, float* answer, int n) {
  float top = BAD ? 1.17549435e-38f : -3.40282347e38f;
  for (int i = 0; i < n; i++) top = fmaxf(top, -w[i]);
  *answer = top;
}

//| finds: mismatch, grid: 1, block: 1, expect: {result: argmax(a // 10)}
__global__ void argmax_takes_the_last_of_equals(const int* a, int* result) {
  int best = 0;
  for (int i = 1; i < 256; i++)
    if (a[i] / 10 + BAD > a[best] / 10) best = i;
  *result = best;
}

//| finds: uninitialized, expect: {result: sum(a)}
__global__ void second_stage_reads_32_warps_of_8(const int* a, int* result) {
  __shared__ int partial[32];
  int v = warp_sum(a[T]);
  if (!LANE) partial[WARP] = v;
  __syncthreads();
  if (WARP) return;
  v = warp_sum(BAD || T < blockDim.x / 32 ? partial[T] : 0);  // here
  if (!T) *result = v;
}

//| finds: race, expect: {b: sum(a) + sum(a * a)}
__global__ void two_reductions_share_their_scratch(const int* a, int* b) {
  __shared__ int partial[8];
  int both = 0;
  for (int power = 1; power <= 2; power++) {
    int v = warp_sum(power == 1 ? a[T] : a[T] * a[T]);
    if (!LANE) partial[WARP] = v;  // here
    __syncthreads();
    for (int k = 0; k < 8; k++) both += partial[k];  // here
    if (!BAD) __syncthreads();
  }
  b[T] = both;
}

//| finds: race, grid: 8, block: 32, expect: {total: sum(a)}
__global__ void blocks_add_their_sums_without_an_atomic(const int* a, int* total) {
  int v = warp_sum(a[I]);
  if (!T) BAD ? *total += v : atomicAdd(total, v);  // here
}

//| finds: mismatch, threads: n, expect: {total: sum(keys)}
__global__ void clamped_tail_is_counted_again(const int* keys, int* total, int n) {
  int v = warp_sum(BAD || I < n ? keys[min(I, n - 1)] : 0);
  if (!LANE) atomicAdd(total, v);
}

//| finds: mismatch, threads: n, expect: {sum: mean(w)}
__global__ void mean_divides_by_the_thread_count(const float* w, float* sum, int n) {
  if (I < n) atomicAdd(sum, w[I] / (BAD ? gridDim.x * blockDim.x : n));
}

//| finds: race, expect: {b: "a - a[0]"}
__global__ void broadcast_without_a_barrier(const int* a, int* b) {
  __shared__ int first;
  if (!T) first = a[0];  // here
  if (!BAD) __syncthreads();
  b[T] = a[T] - first;  // here
}

//| finds: race, expect: {b: cumsum(a)}
__global__ void scan_in_place_with_one_barrier(const int* a, int* b) {
  __shared__ int s[256];
  s[T] = a[T];
  for (int d = 1; d < 256; d *= 2) {
    __syncthreads();
    int below = T >= d ? s[T - d] : 0;  // here
    if (!BAD) __syncthreads();
    s[T] += below;  // here
  }
  b[T] = s[T];
}

//| finds: uninitialized, expect: {b: cumsum(a)}
__global__ void double_buffered_scan_does_not_copy_finished_values(const int* a, int* b) {
  __shared__ int s[2][256];
  int from = 0;
  s[0][T] = a[T];
  for (int d = 1; d < 256; d *= 2, from ^= 1) {
    __syncthreads();
    if (T >= d) s[!from][T] = s[from][T] + s[from][T - d];  // here
    else if (!BAD) s[!from][T] = s[from][T];
  }
  b[T] = s[from][T];
}

//| finds: mismatch, expect: {b: cumsum(a) - a}
__global__ void down_sweep_keeps_the_root(const int* a, int* b) {
  __shared__ int s[256];
  s[T] = a[T];
  for (int d = 1; d < 256; d *= 2) {
    __syncthreads();
    if (T % (2 * d) == 2 * d - 1) s[T] += s[T - d];
  }
  if (!BAD && T == 255) s[T] = 0;
  for (int d = 128; d; d /= 2) {
    __syncthreads();
    if (T % (2 * d) == 2 * d - 1) {
      int left = s[T - d];
      s[T - d] = s[T], s[T] += left;
    }
  }
  __syncthreads();
  b[T] = s[T];
}

//| finds: mismatch, expect: {b: "ravel(cumsum(reshape(a, [8, 32]), axis=1))"}
__global__ void low_lanes_add_their_own_value(const int* a, int* b) {
  int v = a[T];
  for (int d = 1; d < 32; d *= 2) {
    int below = __shfl_up_sync(ALL, v, d);
    if ((BAD ? T : LANE) >= d) v += below;
  }
  b[T] = v;
}

//| finds: mismatch, grid: 1, block: 32, expect: {b: cumsum(a)}
__global__ void carry_comes_from_the_first_lane(const int* a, int* b) {
  for (int i = T, carry = 0; i < 256; i += 32) {
    b[i] = carry += warp_scan(a[i]);
    carry = __shfl_sync(ALL, carry, BAD ? 0 : 31);
  }
}

//| finds: out_of_bounds, expect: {b: cumsum(a)}
__global__ void first_warp_reads_the_total_before_it(const int* a, int* b) {
  __shared__ int totals[8];
  int v = warp_scan(a[T]);
  if (LANE == 31) totals[WARP] = v;
  __syncthreads();
  if (!T) for (int k = 1; k < 8; k++) totals[k] += totals[k - 1];
  __syncthreads();
  b[T] = v + (BAD || WARP ? totals[WARP - 1] : 0);  // here
}

//| finds: out_of_bounds, expect: {b: flip(a)}
__global__ void bank_padding_outgrows_the_array(const int* a, int* b) {
  __shared__ int s[256 + (BAD ? 0 : 8)];
  s[T + T / 32] = a[T];  // here
  __syncthreads();
  b[T] = s[255 - T + (255 - T) / 32];
}

//| finds: unwritten, grid: 1, block: 32, expect: {"b[:sum(a[:32] > 50)]": "a[:32][a[:32] > 50]"}
__global__ void compaction_counts_its_own_lane(const int* a, int* b) {
  unsigned kept = __ballot_sync(ALL, a[T] > 50);
  if (a[T] > 50) b[__popc(kept & ((BAD ? 2u : 1u) << T) - 1)] = a[T];
}

//| finds: uninitialized, threads: n, expect: {total: sum(keys)}
__global__ void tail_lanes_return_before_the_shuffle(const int* keys, int* total, int n) {
  if (BAD && I >= n) return;
  int v = warp_sum(I < n ? keys[I] : 0);  // here
  if (!LANE) atomicAdd(total, v);
}

//| finds: uninitialized, grid: 1, block: 48, expect: {total: "sum(a[:48])"}
__global__ void block_ends_in_half_a_warp(const int* a, int* total) {
  int v = a[T], width = BAD ? 32 : 16;
  for (int d = width / 2; d; d /= 2) v += __shfl_down_sync(__ballot_sync(WARP ? 0xffff : ALL, 1), v, d, width);  // here
  if (T % width == 0) atomicAdd(total, v);
}

//| finds: barrier, expect: {b: "a[i ^ 1]"}
__global__ void mask_of_16_bits(const int* a, int* b) {
  b[T] = __shfl_xor_sync(BAD ? 0xffff : ALL, a[T], 1);  // here
}

//| finds: barrier, expect: {b: "a[i ^ 1]"}
__global__ void mask_and_value_change_places(const int* a, int* b) {
  b[T] = BAD ? __shfl_xor_sync(a[T], (int)ALL, 1) : __shfl_xor_sync(ALL, a[T], 1);  // here
}

//| finds: mismatch, grid: 1, block: 32, expect: {"b[:32]": "sum(a[:32])"}
__global__ void shuffle_down_leaves_the_sum_in_one_lane(const int* a, int* b) {
  int v = a[T];
  for (int d = 16; d; d /= 2) v += BAD ? __shfl_down_sync(ALL, v, d) : __shfl_xor_sync(ALL, v, d);
  b[T] = v;
}

//| finds: mismatch, expect: {b: "a[i // 8 * 8]"}
__global__ void shuffle_without_its_width(const int* a, int* b) {
  b[T] = __shfl_sync(ALL, a[T], 0, BAD ? 32 : 8);
}

//| finds: mismatch, grid: 1, block: [16, 16], expect: {total: sum(a)}
__global__ void lane_from_x_alone_in_a_2d_block(const int* a, int* total) {
  int flat = threadIdx.y * 16 + T, v = warp_sum(a[flat]);
  if ((BAD ? T : flat) % 32 == 0) atomicAdd(total, v);
}

//| finds: mismatch, expect: {wide: "a[i ^ 1] << 30"}
__global__ void shuffle_of_64_bits_through_an_int(const int* a, long long* wide) {
  long long v = (long long)a[T] << 30;
  wide[T] = BAD ? __shfl_xor_sync(ALL, (int)v, 1) : __shfl_xor_sync(ALL, v, 1);
}

//| finds: mismatch, grid: 1, block: 32, expect: {result: "a[argmax(a[:32] > 50)]"}
__global__ void find_first_set_counts_from_one(const int* a, int* result) {
  *result = __shfl_sync(ALL, a[T], __ffs(__ballot_sync(ALL, a[T] > 50)) - !BAD);
}

//| finds: race, expect: {b: "a[i ^ 32]"}
__global__ void warp_barrier_between_warps(const int* a, int* b) {
  __shared__ int s[256];
  s[T] = a[T];  // here
  BAD ? __syncwarp() : __syncthreads();
  b[T] = s[T ^ 32];  // here
}

//| finds: barrier, expect: {b: "a[i ^ 1] if i % 32 < 16 else a"}
__global__ void full_mask_in_a_branch_before_a_barrier(const int* a, int* b) {
  int v = a[T];
  if (LANE < 16) v = __shfl_xor_sync(BAD ? ALL : 0xffff, v, 1);  // here
  __syncthreads();  // here
  b[T] = v;
}

//| finds: mismatch, threads: n, expect: {bins: "bincount(keys % 16)"}
__global__ void every_peer_adds_the_count_of_its_group(const int* keys, int* bins, int n) {
  unsigned inside = __ballot_sync(ALL, I < n);
  if (I >= n) return;
  unsigned peers = __match_any_sync(inside, keys[I] & 15);
  if (BAD || LANE == __ffs(peers) - 1) atomicAdd(bins + (keys[I] & 15), __popc(peers));
}

//| finds: race, expect: {data: sort(data)}
__global__ void bitonic_sort_waits_only_between_stages(int* data) {
  for (int k = 2; k <= 256; k *= 2) {
    for (int j = k / 2; j; j /= 2) {
      if ((T ^ j) > T) {
        int low = data[T], high = data[T ^ j];  // here
        if ((low > high) == !(T & k)) data[T] = high, data[T ^ j] = low;  // here
      }
      if (!BAD) __syncthreads();
    }
    __syncthreads();
  }
}

//| finds: race, expect: {data: "minimum(data, 50)"}
__global__ void loop_flag_is_cleared_while_others_read_it(int* data) {
  __shared__ int changed;
  bool again;
  do {
    if (!T) changed = 0;  // here
    __syncthreads();
    if (data[T] > 50) data[T] = max(50, data[T] - 20), changed = 1;
    __syncthreads();
    again = changed;  // here
    if (!BAD) __syncthreads();
  } while (again);
}
