// Each kernel is right, unless `bug` is set. Then it is wrong only for some values.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void row_maximum(const float* x, float* y, int columns, bool bug) {
  float best = bug ? 0 : -INFINITY;
  for (int k = 0; k < columns; k++) best = fmaxf(best, x[threadIdx.x * columns + k]);
  y[threadIdx.x] = best;
}

__global__ void nearest(const float* x, float goal, int* place, int n, bool bug) {
  int best = 0;
  for (int k = 1; k < n; k++) {
    float mine = (x[k] - goal) * (x[k] - goal), least = (x[best] - goal) * (x[best] - goal);
    if (mine < least || (bug && mine == least)) best = k;
  }
  *place = best;
}

__global__ void rank_sort(const int* x, int* y, int n, bool bug) {
  int rank = 0;
  for (int k = 0; k < n; k++) rank += x[k] < x[INDEX] || (!bug && x[k] == x[INDEX] && k < INDEX);
  y[rank] = x[INDEX];
}

__global__ void threshold(const float* x, float* y, bool bug) {
  float value = x[INDEX];
  y[INDEX] = value > 6.5f || (bug && value == 6.5f) ? 0.3f * value : value > 0.1f ? 1 : 0;
}

__global__ void nested_conditions(const int* x, int* y, int n, bool bug) {
  int value = x[threadIdx.x];
  if (n == 777) {
    if (value == 31337) value += bug;
  }
  y[threadIdx.x] = value + n;
}

__global__ void bins(const float* x, int* counts, bool bug) {
  int bin = x[INDEX] * 10;
  atomicAdd(&counts[bug ? bin : min(bin, 9)], 1);
}

__global__ void half_to_even(const float* x, int* y, bool bug) {
  y[INDEX] = bug ? roundf(x[INDEX]) : rintf(x[INDEX]);
}

__global__ void keep_nan(const float* x, float* y, bool bug) {
  y[INDEX] = x[INDEX] != x[INDEX] && !bug ? x[INDEX] : 2 * fmaxf(x[INDEX], 0);
}

__global__ void mask_by_product(const float* x, float* y, bool bug) {
  y[INDEX] = bug ? x[INDEX] * (INDEX % 2) : INDEX % 2 ? x[INDEX] : 0;
}

__global__ void flush(const float* x, float* y, bool bug) {
  float value = x[INDEX];
  if (bug) asm("mul.ftz.f32 %0, %0, 0f40000000;" : "+f"(value));
  y[INDEX] = bug ? value : 2 * value;
}

__global__ void variance(const float* x, float* result, int n, bool bug) {
  float sum = 0, squares = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  float mean = sum / n;
  for (int k = 0; k < n; k++) squares += bug ? x[k] * x[k] : (x[k] - mean) * (x[k] - mean);
  *result = bug ? squares / n - mean * mean : squares / n;
}

__global__ void softmax(const float* x, float* y, int n, bool bug) {
  float top = bug ? 0 : x[0], sum = 0;
  for (int k = 0; k < n && !bug; k++) top = fmaxf(top, x[k]);
  for (int k = 0; k < n; k++) sum += expf(x[k] - top);
  for (int k = 0; k < n; k++) y[k] = expf(x[k] - top) / sum;
}

__global__ void small_exponent(const float* x, float* y, bool bug) {
  y[INDEX] = bug ? expf(x[INDEX]) - 1 : expm1f(x[INDEX]);
}

__global__ void length(const float* a, const float* b, float* y, bool bug) {
  y[INDEX] = bug ? sqrtf(a[INDEX] * a[INDEX] + b[INDEX] * b[INDEX]) : hypotf(a[INDEX], b[INDEX]);
}

__global__ void rescale(const float* x, float* y, int n, bool bug) {
  float low = x[0], high = x[0];
  for (int k = 0; k < n; k++) low = fminf(low, x[k]), high = fmaxf(high, x[k]);
  y[INDEX] = high > low || bug ? (x[INDEX] - low) / (high - low) : 0;
}

__global__ void midpoint(const int* a, const int* b, int* y, bool bug) {
  y[INDEX] = bug ? (a[INDEX] + b[INDEX]) >> 1 : ((long long)a[INDEX] + b[INDEX]) >> 1;
}

__global__ void wrap_index(const int* x, int* y, bool bug) { y[INDEX] = bug ? x[INDEX] % 7 : (x[INDEX] % 7 + 7) % 7; }

__global__ void signed_bytes(const unsigned char* x, int* y, bool bug) {
  y[INDEX] = bug ? (signed char)x[INDEX] : x[INDEX];
}

__global__ void gather(const float* table, const int* at, float* y, int n, bool bug) {
  y[INDEX] = table[bug ? at[INDEX] % (n - 1) : at[INDEX]];
}

__global__ void half_squares(const __half* x, float* y, bool bug) {
  float wide = x[INDEX];
  y[INDEX] = bug ? float(x[INDEX] * x[INDEX]) : wide * wide;
}

__global__ void coarse_sum(const __nv_bfloat16* x, __nv_bfloat16* result, int n, bool bug) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum = bug ? float(__nv_bfloat16(sum) + x[k]) : sum + float(x[k]);
  *result = sum;
}

struct Body {
  int charge;
  float mass;
  float3 force;
};

__global__ void accelerate(const Body* body, float* y, bool bug) {
  Body mine = body[INDEX];
  y[INDEX] = mine.mass == 0 && !bug ? 0 : mine.force.y / mine.mass;
}

__global__ void keep_large(const float* x, float* kept, int* count, bool bug) {
  if (bug ? fabsf(x[INDEX]) * 0.3f > 1 : x[INDEX] * 0.3f > 1) kept[atomicAdd(count, 1)] = x[INDEX];
}

// Two ways to the same sum.
__global__ void two_sums(const float* x, float* forward, float* backward, int n, bool bug) {
  float first = 0, second = 0;
  for (int k = 0; k < n; k++) first += x[k];
  for (int k = n - 1; k >= (bug && n == 1); k--) second += x[k];
  *forward = first, *backward = second;
}

__global__ void shares(const float* x, float* y, int n, bool bug) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  for (int k = 0; k < n; k++) y[k] = x[k] / (bug ? fmaxf(sum, 1) : sum);
}
