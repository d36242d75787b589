// Floats, integers and half precision.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "../corpus.cuh"
using namespace nvcuda::wmma;

//| finds: mismatch, threads: rows, expect: {mo: softmax(200 * m)}
__global__ void softmax_without_its_maximum(const float* m, float* mo, int rows, int cols) {
  if (I >= rows) return;
  float top = BAD ? 0 : -1e30f, powers = 0;
  if (!BAD) for (int k = 0; k < cols; k++) top = fmaxf(top, m[I * cols + k]);
  for (int k = 0; k < cols; k++) powers += expf(200 * (m[I * cols + k] - top));
  for (int k = 0; k < cols; k++) mo[I * cols + k] = expf(200 * (m[I * cols + k] - top)) / powers;
}

//| finds: mismatch, threads: rows, expect: {per_row: "logsumexp(m, 1)"}
__global__ void online_softmax_does_not_rescale(const float* m, float* per_row, int rows, int cols) {
  if (I >= rows) return;
  float top = -1e30f, powers = 0;
  for (int k = 0; k < cols; k++) {
    float v = m[I * cols + k], next = fmaxf(top, v);
    powers = powers * (BAD ? 1 : expf(top - next)) + expf(v - next), top = next;
  }
  per_row[I] = top + logf(powers);
}

//| finds: mismatch, grid: 1, block: 1, buffers: {x: {type: f32, shape: n, random: {mean: 300, std: 1}}},
//| expect: {answer: var(x)}
__global__ void variance_from_the_mean_of_squares(const float* x, float* answer, int n) {
  float mean = 0, squares = 0;
  for (int i = 0; i < n; i++) mean += x[i];
  mean /= n;
  for (int i = 0; i < n; i++) squares += BAD ? x[i] * x[i] : (x[i] - mean) * (x[i] - mean);
  *answer = squares / n - (BAD ? mean * mean : 0);
}

//| finds: mismatch, grid: 1, block: 1, expect: {answer: var(w)}
__global__ void variance_divides_by_one_less(const float* w, float* answer, int n) {
  double mean = 0, squares = 0;
  for (int i = 0; i < n; i++) mean += w[i] / (double)n;
  for (int i = 0; i < n; i++) squares += (w[i] - mean) * (w[i] - mean);
  *answer = squares / (n - BAD);
}

//| finds: mismatch, threads: n, expect: {y: x / sqrt(x * x + 1e-5)}
__global__ void epsilon_outside_the_root(const float* x, float* y, int n) {
  if (I < n) y[I] = x[I] / (BAD ? sqrtf(x[I] * x[I]) + 1e-5f : sqrtf(x[I] * x[I] + 1e-5f));
}

//| finds: mismatch, threads: n, expect: {y: x / 2 * (1 + erf(x / sqrt(2)))}
__global__ void gelu_by_its_tanh_approximation(const float* x, float* y, int n) {
  if (I >= n) return;
  float v = x[I];
  y[I] = v / 2 * (1 + (BAD ? tanhf(0.7978846f * (v + 0.044715f * v * v * v)) : erff(v * 0.70710678f)));
}

//| finds: mismatch, threads: n, expect: {y: log1p(w * 1e-6)}
__global__ void logarithm_of_one_plus_a_little(const float* w, float* y, int n) {
  if (I < n) y[I] = BAD ? logf(1 + w[I] * 1e-6f) : log1pf(w[I] * 1e-6f);
}

//| finds: mismatch, threads: n, expect: {y: "hypot(x * 1e20, w * 1e20)"}
__global__ void squares_overflow_before_the_root(const float* x, const float* w, float* y, int n) {
  if (I >= n) return;
  float u = x[I] * 1e20f, v = w[I] * 1e20f;
  y[I] = BAD ? sqrtf(u * u + v * v) : hypotf(u, v);
}

//| finds: mismatch, threads: n, expect: {y: x ** 2}
__global__ void fast_power_of_a_negative_base(const float* x, float* y, int n) {
  if (I < n) y[I] = BAD ? __powf(x[I], 2) : powf(x[I], 2);
}

//| finds: mismatch, threads: n, buffers: {y: {type: f64, shape: n}}, expect: {y: x * 0.1}
__global__ void float_constant_in_double_code(const float* x, double* y, int n) {
  if (I < n) y[I] = (double)x[I] * (BAD ? 0.1f : 0.1);
}

//| finds: mismatch, threads: n, expect: {y: i / n}
__global__ void integer_division_for_a_fraction(float* y, int n) {
  if (I < n) y[I] = BAD ? I / n : (float)I / n;
}

//| finds: mismatch, threads: n, expect: {out: floor(8 * x)}
__global__ void cast_for_floor(const float* x, int* out, int n) {
  if (I < n) out[I] = BAD ? (int)(8 * x[I]) : (int)floorf(8 * x[I]);
}

//| finds: mismatch, threads: n, expect: {out: round(keys / 2)}
__global__ void ties_round_away_from_zero(const int* keys, int* out, int n) {
  if (I < n) out[I] = BAD ? roundf(keys[I] / 2.f) : rintf(keys[I] / 2.f);
}

//| finds: mismatch, expect: {wide: a * 100000000}
__global__ void product_is_widened_too_late(const int* a, long long* wide) {
  wide[T] = BAD ? (long long)(a[T] * 100000000u) : a[T] * 100000000ll;
}

//| finds: mismatch, expect: {wide: 2 ** (a % 63)}
__global__ void shift_of_a_32_bit_one(const int* a, long long* wide) {
  wide[T] = BAD ? 1u << a[T] % 63 : 1ll << a[T] % 63;
}

//| finds: mismatch, threads: n, expect: {pixels: "minimum(bytes + 40, 255)"}
__global__ void brightness_wraps(const unsigned char* bytes, unsigned char* pixels, int n) {
  if (I < n) pixels[I] = BAD ? bytes[I] + 40 : min(bytes[I] + 40, 255);
}

//| finds: mismatch, threads: n, buffers: {x: {type: f32, shape: n, formula: nan if i == 77 else sin(i)}},
//| expect: {y: "maximum(x, 0)"}
__global__ void relu_hides_a_nan(const float* x, float* y, int n) {
  if (I < n) y[I] = BAD ? fmaxf(x[I], 0) : x[I] < 0 ? 0 : x[I];
}

//| finds: mismatch, grid: 1, block: 1, expect: {answer: sum(h)}
__global__ void sum_is_kept_in_half(const half* h, float* answer, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum = BAD ? (float)((half)sum + h[i]) : sum + (float)h[i];
  *answer = sum;
}

//| finds: mismatch, threads: n, expect: {ho: (h * 300) ** 2 / 1000}
__global__ void square_overflows_half(const half* h, half* ho, int n) {
  if (I >= n) return;
  float v = (float)h[I] * 300;
  ho[I] = (BAD ? (float)(half)(v * v) : v * v) / 1000;
}

//| finds: mismatch, threads: n, expect: {ho: h * 1e-3}
__global__ void gradient_underflows_half(const half* h, half* ho, int n) {
  if (I < n) ho[I] = (BAD ? (float)(half)((float)h[I] * 1e-7f) : (float)h[I] * 1e-7f) * 1e4f;
}

//| finds: mismatch, threads: n // 2, expect: {ho: 2 * h}
__global__ void halves_of_a_pair_change_places(const half* h, half* ho, int n) {
  if (I >= n / 2) return;
  float2 v = __half22float2(((const half2*)h)[I]);
  ((half2*)ho)[I] = BAD ? __floats2half2_rn(2 * v.y, 2 * v.x) : __floats2half2_rn(2 * v.x, 2 * v.y);
}

//| finds: mismatch, threads: n, expect: {y: h}
__global__ void half_is_read_as_bfloat16(const half* h, float* y, int n) {
  if (I < n) y[I] = BAD ? (float)((const __nv_bfloat16*)h)[I] : (float)h[I];
}

//| finds: mismatch, threads: n, buffers: {y: {type: bf16, shape: n}}, expect: {y: {formula: x, ulp: 0}}
__global__ void bfloat16_by_cutting_bits_off(const float* x, __nv_bfloat16* y, int n) {
  if (I < n) y[I] = BAD ? __ushort_as_bfloat16(__float_as_uint(x[I]) >> 16) : __float2bfloat16(x[I]);
}

//| finds: mismatch, threads: n, expect: {y: 3 * x}
__global__ void float_result_passes_through_half(const float* x, float* y, int n) {
  if (I < n) y[I] = 3 * (BAD ? (float)(half)x[I] : x[I]);
}

//| finds: misaligned, threads: n - 1, expect: {"ho[1:]": "h[1:] + h[:-1]"}
__global__ void pair_of_halves_at_an_odd_index(const half* h, half* ho, int n) {
  if (I >= n - 1) return;
  half2 v = BAD ? *(const half2*)(h + I) : half2(h[I], h[I + 1]);  // here
  ho[I + 1] = v.x + v.y;
}

template <class Layout> __device__ void multiply(const half* tile, int pitch, float* c, bool clear = true) {
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, Layout> right;
  fragment<accumulator, 16, 16, 16, float> product;
  if (clear) fill_fragment(product, 0);
  load_matrix_sync(left, tile, pitch);
  load_matrix_sync(right, tile, pitch);
  mma_sync(product, left, right, product);
  store_matrix_sync(c, product, 16, mem_row_major);
}

//| finds: mismatch, grid: 1, block: 32, expect: {c: "ha[:, :16] @ ha[:, :16]"}
__global__ void fragment_has_the_other_layout(const half* ha, float* c) {
  BAD ? multiply<col_major>(ha, 32, c) : multiply<row_major>(ha, 32, c);
}

//| finds: uninitialized, grid: 1, block: 32, expect: {c: "ha[:, :16] @ ha[:, :16]"}
__global__ void accumulator_is_not_cleared(const half* ha, float* c) {
  multiply<row_major>(ha, 32, c, !BAD);  // here
}

//| finds: misaligned, grid: 1, block: 32, expect: {c: "ha[:, :16] @ ha[:, :16]"}
__global__ void fragment_from_a_tile_padded_by_one(const half* ha, float* c) {
  __shared__ __align__(32) half tile[16][BAD ? 17 : 24];
  for (int k = T; k < 256; k += 32) tile[k / 16][k % 16] = ha[k / 16 * 32 + k % 16];
  __syncwarp();
  multiply<row_major>(tile[0], BAD ? 17 : 24, c);  // here
}

//| finds: barrier, grid: 1, block: 16 if BAD else 32, expect: {c: "ha[:, :16] @ ha[:, :16]"}
__global__ void matrix_product_by_half_a_warp(const half* ha, float* c) {
  multiply<row_major>(ha, 32, c);  // here
}
