// Indices, tails and tiles.
#include "../corpus.cuh"

//| finds: out_of_bounds, threads: n, expect: {y: 2 * x}
__global__ void guard_includes_n(const float* x, float* y, int n) {
  if (BAD ? I <= n : I < n) y[I] = 2 * x[I];  // here
}

//| finds: out_of_bounds, threads: n, expect: {y: 2 * x}
__global__ void guard_tests_the_thread_and_not_the_element(const float* x, float* y, int n) {
  if ((BAD ? T : I) < n) y[I] = 2 * x[I];  // here
}

//| finds: unwritten, grid: 4, block: 256, expect: {y: 2 * x}
__global__ void grid_size_for_block_size(const float* x, float* y, int n) {
  int i = blockIdx.x * (BAD ? gridDim.x : blockDim.x) + T;
  if (i < n) y[i] = 2 * x[i];
}

//| finds: race, grid: 2, block: 64, expect: {data: data + 1}
__global__ void stride_of_a_block_in_a_grid_loop(int* data) {
  for (int i = I; i < 256; i += blockDim.x * (BAD ? 1 : gridDim.x)) data[i] += 1;  // here
}

//| finds: mismatch, threads: [cols, rows], expect: {mo: 2 * m}
__global__ void pitch_is_the_row_count(const float* m, float* mo, int rows, int cols) {
  if (J < rows && I < cols) mo[J * cols + I] = 2 * m[J * (BAD ? rows : cols) + I];
}

//| finds: out_of_bounds, threads: [cols, rows], expect: {mo: 2 * m}
__global__ void only_the_flat_index_is_guarded(const float* m, float* mo, int rows, int cols) {
  if (BAD ? J * cols + I <= rows * cols : J < rows && I < cols) mo[J * cols + I] = 2 * m[J * cols + I];  // here
}

//| finds: out_of_bounds, threads: n, expect: {y: "roll(x, 1)"}
__global__ void remainder_of_a_negative_index(const float* x, float* y, int n) {
  if (I < n) y[I] = x[(I - 1 + (BAD ? 0 : n)) % n];  // here
}

//| finds: out_of_bounds, threads: n, expect: {y: "x[maximum(i - 1, 0)]"}
__global__ void unsigned_index_is_never_negative(const float* x, float* y, int n) {
  unsigned left = I - 1;
  if (I < n) y[I] = x[BAD ? max(left, 0u) : max((int)left, 0)];  // here
}

//| finds: unwritten, params: {n: 1003}, threads: 256, expect: {y: 2 * x}
__global__ void vector_loop_drops_the_tail(const float* x, float* y, int n) {
  if (I < n / 4) {
    float4 v = ((const float4*)x)[I];
    ((float4*)y)[I] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
  }
  if (!BAD && I < n % 4) y[n - 1 - I] = 2 * x[n - 1 - I];
}

//| finds: out_of_bounds, params: {n: 1001}, threads: 501, expect: {y: 2 * x}
__global__ void vector_load_reads_past_the_tail(const float* x, float* y, int n) {
  if (2 * I >= n) return;
  float2 v = BAD || 2 * I + 1 < n ? ((const float2*)x)[I] : float2{x[2 * I], 0};  // here
  y[2 * I] = 2 * v.x;
  if (2 * I + 1 < n) y[2 * I + 1] = 2 * v.y;
}

//| finds: misaligned, params: {cols: 42}, threads: rows, expect: {per_row: "sum(m[:, :4], axis=1)"}
__global__ void vector_load_from_a_row_of_odd_pitch(const float* m, float* per_row, int rows, int cols) {
  if (I >= rows) return;
  const float* row = m + I * cols;
  float4 v = BAD ? *(const float4*)row : float4{row[0], row[1], row[2], row[3]};  // here
  per_row[I] = v.x + v.y + v.z + v.w;
}

//| finds: out_of_bounds, threads: rows, expect: {per_row: "m[:, 0]"}
__global__ void pitch_in_bytes_added_to_a_float_pointer(const float* m, float* per_row, int rows, int cols) {
  size_t pitch = cols * sizeof(float);
  if (I < rows) per_row[I] = BAD ? m[I * pitch] : *(const float*)((const char*)m + I * pitch);  // here
}

//| finds: race, expect: {data: flip(data)}
__global__ void reversal_in_place_by_every_thread(int* data) {
  if (!BAD && T >= 128) return;
  int mine = data[T], other = data[255 - T];  // here
  data[T] = other, data[255 - T] = mine;  // here
}

//| finds: out_of_bounds, threads: n, expect: {out: "a[bytes]"}
__global__ void signed_char_indexes_a_table(const unsigned char* bytes, const int* a, int* out, int n) {
  if (I < n) out[I] = a[BAD ? (signed char)bytes[I] : bytes[I]];  // here
}

#if BAD
#define AT(row, col) m[row * cols + col]
#else
#define AT(row, col) m[(row) * cols + (col)]
#endif

//| finds: mismatch, threads: rows, expect: {per_row: "m[i | 1, 0]"}
__global__ void macro_without_parentheses(const float* m, float* per_row, int rows, int cols) {
  if (I < rows) per_row[I] = AT(I | 1, 0);
}

//| finds: timeout, grid: 1, block: 1, timeout: 1 if BAD else 60, expect: {result: sum(a)}
__global__ void byte_counter_never_reaches_256(const int* a, int* result) {
  *result = 0;
  for (unsigned i = 0; i < 256; i = BAD ? (unsigned char)(i + 1) : i + 1) atomicAdd(result, a[i]);  // here
}

//| finds: race, threads: [cols, rows], expect: {mt: m.T}
__global__ void transpose_without_a_barrier(const float* m, float* mt, int rows, int cols) {
  __shared__ float tile[16][17];
  if (J < rows && I < cols) tile[threadIdx.y][T] = m[J * cols + I];  // here
  if (!BAD) __syncthreads();
  int row = blockIdx.x * 16 + threadIdx.y, col = blockIdx.y * 16 + T;
  if (row < cols && col < rows) mt[row * rows + col] = tile[T][threadIdx.y];  // here
}

//| finds: unwritten, threads: [cols, rows], expect: {mt: m.T}
__global__ void transpose_keeps_the_guard_of_its_load(const float* m, float* mt, int rows, int cols) {
  __shared__ float tile[16][17];
  bool inside = J < rows && I < cols;
  tile[threadIdx.y][T] = inside ? m[J * cols + I] : 0;
  __syncthreads();
  int row = blockIdx.x * 16 + threadIdx.y, col = blockIdx.y * 16 + T;
  if ((inside || !BAD) && row < cols && col < rows) mt[row * rows + col] = tile[T][threadIdx.y];
}

enum Mistake { NONE, NO_SECOND_BARRIER, STALE_PADDING, WHOLE_TILES_ONLY, EARLY_RETURN, SUM_RESET };

template <Mistake mistake> __device__ void times_own_transpose(const float* m, float* square, int rows, int cols) {
  __shared__ float left[16][16], right[16][16];
  int y = threadIdx.y, other = blockIdx.x * 16 + y;
  if (mistake == EARLY_RETURN && (I >= rows || J >= rows)) return;
  float dot = 0;
  for (int k = 0; k + (mistake == WHOLE_TILES_ONLY ? 15 : 0) < cols; k += 16) {
    if (mistake != STALE_PADDING || k + T < cols) {
      left[y][T] = J < rows && k + T < cols ? m[J * cols + k + T] : 0;
      right[y][T] = other < rows && k + T < cols ? m[other * cols + k + T] : 0;
    }
    __syncthreads();
    if (mistake == SUM_RESET) dot = 0;
    for (int e = 0; e < 16; e++) dot += left[y][e] * right[T][e];
    if (mistake != NO_SECOND_BARRIER) __syncthreads();
  }
  if (I < rows && J < rows) square[J * rows + I] = dot;
}

//| finds: race, threads: [rows, rows], expect: {square: m @ m.T}
__global__ void next_tile_overwrites_one_in_use(const float* m, float* square, int rows, int cols) {
  times_own_transpose<BAD ? NO_SECOND_BARRIER : NONE>(m, square, rows, cols);  // here
}

//| finds: mismatch, threads: [rows, rows], expect: {square: m @ m.T}
__global__ void last_tile_keeps_the_one_before(const float* m, float* square, int rows, int cols) {
  times_own_transpose<BAD ? STALE_PADDING : NONE>(m, square, rows, cols);
}

//| finds: mismatch, threads: [rows, rows], expect: {square: m @ m.T}
__global__ void tile_count_rounds_down(const float* m, float* square, int rows, int cols) {
  times_own_transpose<BAD ? WHOLE_TILES_ONLY : NONE>(m, square, rows, cols);
}

//| finds: uninitialized, threads: [rows, rows], expect: {square: m @ m.T}
__global__ void threads_return_before_loading_their_tile(const float* m, float* square, int rows, int cols) {
  times_own_transpose<BAD ? EARLY_RETURN : NONE>(m, square, rows, cols);  // here
}

//| finds: mismatch, threads: [rows, rows], expect: {square: m @ m.T}
__global__ void sum_is_reset_for_each_tile(const float* m, float* square, int rows, int cols) {
  times_own_transpose<BAD ? SUM_RESET : NONE>(m, square, rows, cols);
}

//| finds: uninitialized, grid: 4, block: 64, expect: {b: "a + roll(a, -1)"}
__global__ void halo_is_not_loaded(const int* a, int* b) {
  __shared__ int tile[65];
  tile[T] = a[I];
  if (!BAD && !T) tile[64] = a[(I + 64) % 256];
  __syncthreads();
  b[I] = tile[T] + tile[T + 1];  // here
}

//| finds: out_of_bounds, grid: 4, block: 64, expect: {b: "a + roll(a, -1)"}
__global__ void tile_has_no_room_for_its_halo(const int* a, int* b) {
  __shared__ int tile[BAD ? 64 : 65];
  for (int k = T; k < 65; k += 64) tile[k] = a[(blockIdx.x * 64 + k) % 256];  // here
  __syncthreads();
  b[I] = tile[T] + tile[T + 1];  // here
}

//| finds: out_of_bounds, shared: 256 if BAD else 1024, expect: {b: flip(a)}
__global__ void shared_size_in_elements_and_not_bytes(const int* a, int* b) {
  extern __shared__ int dynamic[];
  dynamic[T] = a[T];  // here
  __syncthreads();
  b[T] = dynamic[255 - T];
}

//| finds: mismatch, shared: 2048, expect: {b: flip(a) + 255 - i}
__global__ void two_dynamic_arrays_are_one(const int* a, int* b) {
  extern __shared__ int first[], second[];
  int* indices = BAD ? second : first + 256;
  first[T] = a[T], indices[T] = T;
  __syncthreads();
  b[T] = first[255 - T] + indices[255 - T];
}

//| finds: out_of_bounds, grid: 4, block: 64, expect: {b: "a[i ^ 1]"}
__global__ void global_index_into_a_shared_tile(const int* a, int* b) {
  __shared__ int tile[64];
  tile[BAD ? I : T] = a[I];  // here
  __syncthreads();
  b[I] = tile[T ^ 1];
}

//| finds: mismatch, expect: {b: "ravel(reshape(a, [16, 16]).T)"}
__global__ void swizzle_on_the_store_alone(const int* a, int* b) {
  __shared__ int tile[16][16];
  int row = T / 16, col = T % 16;
  tile[row][col ^ row] = a[T];
  __syncthreads();
  b[T] = tile[col][BAD ? row : row ^ col];
}
