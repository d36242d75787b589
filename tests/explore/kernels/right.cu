// Right kernels, whose results are far from the exact ones for some inputs.
#include <cuda_fp16.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void running_sum(const float* x, float* y, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) y[k] = sum += x[k];
}

__global__ void atomic_sum(const float* x, float* sum, int n) {
  if (INDEX < n) atomicAdd(sum, x[INDEX]);
}

__global__ void product(const float* a, const float* b, float* c, int inner) {
  float sum = 0;
  for (int k = 0; k < inner; k++) sum += a[blockIdx.x * inner + k] * b[k * blockDim.x + threadIdx.x];
  c[INDEX] = sum;
}

__global__ void gelu(const float* x, float* y) {
  float value = x[INDEX];
  y[INDEX] = 0.5f * value * (1 + tanhf(0.7978845608f * (value + 0.044715f * value * value * value)));
}

__global__ void silu(const float* x, float* y) { y[INDEX] = x[INDEX] / (1 + __expf(-x[INDEX])); }

__global__ void log_softmax(const float* x, float* y, int n) {
  float top = x[0], sum = 0;
  for (int k = 0; k < n; k++) top = fmaxf(top, x[k]);
  for (int k = 0; k < n; k++) sum += expf(x[k] - top);
  for (int k = 0; k < n; k++) y[k] = x[k] - top - logf(sum);
}

__global__ void standardize(const float* x, float* y, int n) {
  float mean = 0, spread = 0;
  for (int k = 0; k < n; k++) {
    float step = x[k] - mean;
    mean += step / (k + 1);
    spread += step * (x[k] - mean);
  }
  float scale = rsqrtf(spread / n + 1e-5f);
  for (int k = 0; k < n; k++) y[k] = (x[k] - mean) * scale;
}

__global__ void laplace(const float* x, float* y, int n) {
  int k = INDEX;
  if (k < n) y[k] = k > 0 && k < n - 1 ? x[k - 1] - 2 * x[k] + x[k + 1] : 0;
}

__global__ void cosine(const float* a, const float* b, float* result, int n) {
  float ab = 0, aa = 0, bb = 0;
  for (int k = 0; k < n; k++) ab += a[k] * b[k], aa += a[k] * a[k], bb += b[k] * b[k];
  *result = ab / (sqrtf(aa) * sqrtf(bb));
}

__global__ void quantize(const float* x, signed char* y, float scale) {
  y[INDEX] = fminf(fmaxf(rintf(x[INDEX] * (1 / scale)), -127), 127);
}

__global__ void mean_of_integers(const int* x, float* result, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  *result = n ? sum / n : 0;
}

__global__ void mix(const __half* a, const __half* b, __half* y, float share) {
  y[INDEX] = a[INDEX] + __half(share) * (b[INDEX] - a[INDEX]);
}

__global__ void wave(const float* x, float* y, float rate) { y[INDEX] = sinf(rate * x[INDEX]); }

__global__ void ratio(const double* a, const double* b, double* y) {
  y[INDEX] = 1 / (a[INDEX] * 0.1 - b[INDEX] * 0.3);
}

__global__ void square(const float2* z, float2* y) {
  float2 mine = z[INDEX];
  y[INDEX] = make_float2(mine.x * mine.x - mine.y * mine.y, 2 * mine.x * mine.y);
}

__global__ void blend(const float* a, const float* b, float* y, float share) {
  y[INDEX] = a[INDEX] + share * (b[INDEX] - a[INDEX]);
}

__global__ void serial_sum(const float* x, float* sum, int n) {
  float total = 0;
  for (int k = 0; k < n; k++) total += x[k];
  *sum = total;
}

__global__ void serial_norm(const float* x, float* norm, int n) {
  float total = 0;
  for (int k = n - 1; k >= 0; k--) total += x[k] * x[k];
  *norm = sqrtf(total);
}

__global__ void running_mean(const float* x, float* result, int n) {
  float mean = 0;
  for (int k = 0; k < n; k++) mean += (x[k] - mean) / (k + 1);
  *result = mean;
}

__global__ void scaled_terms(const float* x, float* result, int n) {
  float mean = 0;
  for (int k = 0; k < n; k++) mean += x[k] / n;
  *result = mean;
}

__global__ void two_pass(const float* x, float* result, int n) {
  float sum = 0, squares = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  for (int k = 0; k < n; k++) squares += (x[k] - sum / n) * (x[k] - sum / n);
  *result = squares / n;
}

__global__ void welford(const float* x, float* result, int n) {
  float mean = 0, spread = 0;
  for (int k = 0; k < n; k++) {
    float step = x[k] - mean;
    mean += step / (k + 1), spread += step * (x[k] - mean);
  }
  *result = spread / n;
}

__global__ void scan_and_subtract(const float* x, float* y) {
  float sum = x[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    float other = __shfl_up_sync(~0u, sum, step);
    if (threadIdx.x >= step) sum += other;
  }
  y[threadIdx.x] = sum - x[threadIdx.x];
}

__global__ void plain_softplus(const float* x, float* y) { y[INDEX] = logf(1 + expf(x[INDEX])); }

__global__ void elu(const float* x, float* y) { y[INDEX] = x[INDEX] > 0 ? x[INDEX] : expf(x[INDEX]) - 1; }

__global__ void fast_functions(const float* x, float* y) { y[INDEX] = __sinf(x[INDEX]) * __logf(x[INDEX]); }

__global__ void horner(const float* x, float* y) { y[INDEX] = ((x[INDEX] - 6) * x[INDEX] + 11) * x[INDEX] - 6; }

__global__ void cross_entropy(const float* x, float* loss, int n) {
  float top = x[0], sum = 0;
  for (int k = 0; k < n; k++) top = fmaxf(top, x[k]);
  for (int k = 0; k < n; k++) sum += expf(x[k] - top);
  *loss = top + logf(sum) - x[0];
}

__global__ void attend(const float* x, const float* v, float* y, int n) {
  float top = -INFINITY, sum = 0, weighted = 0;
  for (int k = 0; k < n; k++) {
    float next = fmaxf(top, x[k]), fade = __expf(top - next), weight = __expf(x[k] - next);
    sum = sum * fade + weight, weighted = weighted * fade + weight * v[k], top = next;
  }
  *y = weighted / sum;
}

__global__ void product_of_all(const float* x, float* result, int n) {
  float product = 1;
  for (int k = 0; k < n; k++) product *= x[k];
  *result = product;
}

__global__ void inside_circle(const float* a, const float* b, int* count) {
  if (a[INDEX] * a[INDEX] + b[INDEX] * b[INDEX] <= 1) atomicAdd(count, 1);
}

__global__ void float_bins(const float* x, int* counts) {
  atomicAdd(&counts[min(int((x[INDEX] + 3) / 0.6f), 9)], 1);
}

__global__ void celsius(const float* x, float* y) { y[INDEX] = x[INDEX] * (5 / 9.0f) - 160 / 9.0f; }

__global__ void group_sums(const float* x, const int* at, float* sums, int n) {
  if (INDEX < n) atomicAdd(&sums[at[INDEX]], x[INDEX]);
}

__global__ void moving_mean(const float* x, float* y, int n) {
  if (INDEX + 2 < n) y[INDEX] = (x[INDEX] + x[INDEX + 1] + x[INDEX + 2]) / 3;
}

__global__ void above_mean(const float* x, int* count, int n) {
  float sum = 0;
  int found = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  for (int k = 0; k < n; k++) found += x[k] > sum / n;
  *count = found;
}

__global__ void half_sum(const __half* x, __half* sum, int n) {
  float total = 0;
  for (int k = 0; k < n; k++) total += float(x[k]);
  *sum = total;
}

__global__ void scale_with_specials(const float* x, const float* b, float* y) { y[INDEX] = 3 * x[INDEX] - b[INDEX]; }

__global__ void interest(const float* x, const float* b, float* y) { y[INDEX] = x[INDEX] * powf(1 + b[INDEX], 360); }

__global__ void wrap_angle(const float* x, float* y) { y[INDEX] = x[INDEX] - 6.2831853f * floorf(x[INDEX] / 6.2831853f); }
