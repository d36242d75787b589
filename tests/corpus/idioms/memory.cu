// Correct uses of memory and of floats that resemble mistakes.
#include <cuda_fp16.h>

#include "../corpus.cuh"

struct Particle { int id; float position[3], mass; };

//| threads: n, expect: {y: 2 * x}
__global__ void pointer_before_the_start_for_indices_from_one(const float* x, float* y, int n) {
  const float* from_one = x - 1;
  if (I < n) y[I] = 2 * from_one[I + 1];
}

//| grid: 1, block: 1, expect: {result: sum(a)}
__global__ void walk_back_from_one_past_the_end(const int* a, int* result) {
  int sum = 0;
  for (const int* p = a + 256; p != a;) sum += *--p;
  *result = sum;
}

//| threads: n, expect: {y: "x if i % 2 else w"}
__global__ void pointer_is_chosen_between_two_buffers(const float* x, const float* w, float* y, int n) {
  if (I < n) y[I] = (I % 2 ? x : w)[I];
}

//| expect: {b: a + 1}
__global__ void low_bit_of_a_pointer_is_a_tag(const int* a, int* b) {
  volatile size_t tagged = (size_t)(a + T) | 1;
  b[T] = *(const int*)(tagged & ~(size_t)1) + (tagged & 1);
}

//| threads: n, expect: {out: bytes + 1}
__global__ void byte_is_read_through_its_aligned_word(const unsigned char* bytes, int* out, int n) {
  size_t at = (size_t)(bytes + I);
  if (I < n) out[I] = (*(const unsigned*)(at & ~(size_t)3) >> at % 4 * 8 & 255) + 1;
}

//| threads: n, expect: {y: 2 * x}
__global__ void tail_threads_repeat_the_last_element(const float* x, float* y, int n) {
  int i = min(I, n - 1);
  y[i] = 2 * x[i];
}

//| threads: n, args: [x, null, y, n], expect: {y: 2 * x}
__global__ void optional_argument_is_null(const float* x, const float* bias, float* y, int n) {
  const float* mine = bias + I;
  if (I < n) y[I] = 2 * x[I] + (bias ? *mine : 0);
}

//| args: [data, data], expect: {data: 2 * data}
__global__ void input_and_output_are_one_buffer(const int* from, int* data) {
  data[T] = 2 * from[T];
}

//| expect: {data: data + 1}
__global__ void read_only_load_before_the_own_store(int* data) {
  data[T] = __ldg(data + T) + 1;
}

//| args: [{texture: data}, data], expect: {data: data + 1}
__global__ void texture_fetch_before_the_own_store(cudaTextureObject_t cached, int* data) {
  data[T] = tex1Dfetch<int>(cached, T) + 1;
}

//| for: {step: range(2)}, args: [{texture: data}, data, b, step], expect: {b: 2 * flip(data)}
__global__ void texture_of_what_an_earlier_launch_wrote(cudaTextureObject_t cached, int* data, int* b, int step) {
  if (step) b[T] = tex1Dfetch<int>(cached, 255 - T);
  else data[T] *= 2;
}

//| args: [{texture: line, address: border}, b], arrays: {line: {format: i32, shape: 256, formula: i + 1}},
//| expect: {b: "maximum(i - 4, 0)"}
__global__ void texture_fetch_outside_the_image(cudaTextureObject_t line, int* b) {
  b[T] = tex1D<int>(line, T - 5);
}

//| threads: n, args: [{surface: line}], arrays: {line: {format: i32, shape: n}}, expect: {line: i}
__global__ void surface_drops_writes_outside(cudaSurfaceObject_t line) {
  surf1Dwrite(I, line, 4 * I, cudaBoundaryModeZero);
}

//| expect: {b: flip(a) + 1}
__global__ void struct_is_copied_with_its_padding(const int* a, int* b) {
  struct __align__(16) Padded { char tag; int value; };
  __shared__ Padded s[256], copies[256];
  s[T].tag = 1, s[T].value = a[T];
  __syncthreads();
  copies[T] = s[255 - T];
  __syncthreads();
  b[T ^ 1] = copies[T ^ 1].value + copies[T ^ 1].tag;
}

//| grid: 2, block: 256, expect: {particles.mass: 2 * particles.mass, particles.id: i + 1}
__global__ void blocks_update_different_fields(Particle* particles) {
  if (blockIdx.x) particles[T].id++;
  else particles[T].mass *= 2;
}

//| expect: {b: "flip(a) if i >= 56 else 0"}
__global__ void unwritten_shared_value_is_loaded_and_dropped(const int* a, int* b) {
  __shared__ int s[256];
  if (T < 200) s[T] = a[T];
  __syncthreads();
  int v = ((volatile int*)s)[255 - T];
  b[T] = T >= 56 ? v : 0;
}

//| expect: {b: a % 16}
__global__ void unwritten_bits_are_masked_off(const int* a, int* b) {
  b[T] = b[T] & ~15 | a[T] % 16;
  __syncthreads();
  b[255 - T] &= 15;
}

//| shared: 3072, expect: {wide: flip(a) * 2 ** 32 + a}
__global__ void dynamic_shared_memory_is_divided_by_hand(const int* a, long long* wide) {
  extern __shared__ __align__(8) char pool[];
  long long* high = (long long*)pool;
  int* low = (int*)(high + 256);
  high[T] = (long long)a[T] << 32, low[255 - T] = a[255 - T];
  __syncthreads();
  wide[T] = high[255 - T] + low[T];
}

//| expect: {b: a + 1}
__global__ void shared_union_changes_its_type(const int* a, int* b) {
  __shared__ union { int words[256]; unsigned char bytes[1024]; } s;
  s.words[T] = a[T];
  __syncthreads();
  int v = s.words[255 - T];
  __syncthreads();
  s.bytes[T] = v + 1;
  __syncthreads();
  b[T] = s.bytes[255 - T];
}

//| grid: 1, block: 256, expect: {b: "roll(a, -8)"}
__global__ void two_buffers_need_one_barrier_for_each_step(const int* a, int* b) {
  __shared__ int s[2][256];
  int v = a[T];
  for (int step = 0; step < 8; step++) {
    s[step % 2][T] = v;
    __syncthreads();
    v = s[step % 2][(T + 1) % 256];
  }
  b[T] = v;
}

//| grid: 2, block: 64, expect: {data: "data + roll(data, 1) * (i % 2)"}
__global__ void odd_cells_are_updated_in_place_from_even_ones(int* data) {
  data[2 * I + 1] += data[2 * I];
}

//| grid: 1, block: [16, 16], expect: {data: "ravel(reshape(data, [16, 16]).T)"}
__global__ void transpose_in_place_by_the_upper_triangle(int* data) {
  if (I <= J) return;
  int upper = data[J * 16 + I];
  data[J * 16 + I] = data[I * 16 + J], data[I * 16 + J] = upper;
}

__device__ __noinline__ void add_to(int* place, int v) { *place += v; }

//| expect: {data: data + 3}
__global__ void one_function_takes_local_shared_and_global_pointers(int* data) {
  __shared__ int s[256];
  int local = 1;
  s[T] = 1;
  add_to(&local, 1), add_to(s + T, local), add_to(data + T, s[T]);
}

//| for: {step: range(2)}, grid: 1, block: 8, buffers: {wide: {type: i64, shape: 8}}, expect: {"b[:8]": "a[7 - i]"}
__global__ void heap_memory_is_freed_by_a_later_launch(const int* a, long long* wide, int* b, int step) {
  if (!step) *(int*)(wide[T] = (long long)malloc(4)) = a[T];
  else b[T] = *(int*)wide[7 - T], free((void*)wide[7 - T]);
}

//| threads: n, expect: {out: "(keys * 2654435761) % 2 ** 32 >> 8"}
__global__ void hash_overflows_on_purpose(const int* keys, int* out, int n) {
  if (I < n) out[I] = keys[I] * 2654435761u >> 8;
}

//| threads: n, expect: {out: "1000 // abs(keys) if keys != 0 else -1"}
__global__ void division_is_guarded_against_zero(const int* keys, int* out, int n) {
  if (I < n) out[I] = keys[I] ? 1000 / abs(keys[I]) : -1;
}

//| threads: n, expect: {y: sigmoid(200 * x)}
__global__ void sigmoid_passes_through_infinity(const float* x, float* y, int n) {
  if (I < n) y[I] = 1 / (1 + expf(-200 * x[I]));
}

//| threads: rows, expect: {mo: "softmax(where(index(1) <= index(0), m, -inf))"}
__global__ void causal_mask_of_minus_infinity(const float* m, float* mo, int rows, int cols) {
  if (I >= rows) return;
  auto power = [&](int k) { return __expf(k <= I ? m[I * cols + k] : __int_as_float(0xff800000)); };
  float powers = 0;
  for (int k = 0; k < cols; k++) powers += power(k);
  for (int k = 0; k < cols; k++) mo[I * cols + k] = power(k) / powers;
}

//| grid: 1, block: 1, expect: {answer: sum(x)}
__global__ void compensated_sum_subtracts_what_it_added(const float* x, float* answer, int n) {
  float sum = 0, lost = 0;
  for (int i = 0; i < n; i++) {
    float term = x[i] - lost, next = sum + term;
    lost = (next - sum) - term, sum = next;
  }
  *answer = sum;
}

//| threads: n, expect: {y: round(100 * f32(x))}
__global__ void rounding_by_adding_a_large_number(const float* x, float* y, int n) {
  if (I < n) y[I] = fmaf(100, x[I], 12582912.f) - 12582912.f;
}

//| threads: n, expect: {ho: 2 * h}
__global__ void neighbours_write_the_halves_of_one_word(const half* h, half* ho, int n) {
  if (I < n) ho[n - 1 - I] = h[n - 1 - I] + h[n - 1 - I];
}
