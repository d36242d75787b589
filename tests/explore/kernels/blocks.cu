// Kernels whose threads work together. Each is right, unless `bug` is set.
#include <cuda_fp16.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

__global__ void second_block(const int* x, int* y, int n, bool bug) {
  __shared__ int tile[256];
  tile[threadIdx.x] = INDEX < n ? x[INDEX] : 0;
  __syncthreads();
  int left = threadIdx.x ? tile[threadIdx.x - 1] : blockIdx.x && !bug ? x[INDEX - 1] : 0;
  if (INDEX < n) y[INDEX] = tile[threadIdx.x] - left;
}

__global__ void halving(const int* x, int* total, int n, bool bug) {
  __shared__ int part[256];
  int t = threadIdx.x;
  part[t] = t < n ? x[t] : 0;
  __syncthreads();
  for (int size = n; size > 1; size = (size + !bug) / 2) {
    if (t < size / 2) part[t] += part[t + (size + !bug) / 2];
    __syncthreads();
  }
  if (t == 0) *total = part[0];
}

__global__ void padded_minimum(const float* x, float* least, int n, bool bug) {
  float mine = INFINITY;
  for (int start = 0; start < n; start += 32)
    mine = fminf(mine, start + threadIdx.x < n ? x[start + threadIdx.x] : bug ? 0 : INFINITY);
  for (int step = 16; step > 0; step /= 2) mine = fminf(mine, __shfl_xor_sync(~0u, mine, step));
  if (threadIdx.x == 0) *least = mine;
}

__global__ void warp_argmax(const float* x, int* place, int n, bool bug) {
  float best = -INFINITY;
  int at = n;
  for (int k = threadIdx.x; k < n; k += 32)
    if (x[k] > best) best = x[k], at = k;
  for (int step = 16; step > 0; step /= 2) {
    float other = __shfl_down_sync(~0u, best, step);
    int its = __shfl_down_sync(~0u, at, step);
    if (other > best || (!bug && other == best && its < at)) best = other, at = its;
  }
  if (threadIdx.x == 0) *place = at;
}

__global__ void atomic_maximum(const float* x, float* best, int n, bool bug) {
  if (INDEX >= n) return;
  if (bug || x[INDEX] >= 0) atomicMax((int*)best, __float_as_int(x[INDEX]));
  else atomicMin((unsigned*)best, __float_as_uint(x[INDEX]));
}

__global__ void narrow_counts(const int* x, int* counts, int n, bool bug) {
  int count = 0;
  for (int k = 0; k < n; k++) count += x[k] == threadIdx.x;
  counts[threadIdx.x] = bug ? (unsigned char)count : count;
}

__global__ void missing_barrier(const int* x, int* y, int n, bool bug) {
  __shared__ int tile[64];
  for (int start = 0; start < n; start += 64) {
    int k = start + threadIdx.x, count = min(n - start, 64);
    if (k < n) tile[threadIdx.x] = x[k];
    __syncthreads();
    if (k < n) y[k] = x[k] + tile[count - 1];
    if (!bug) __syncthreads();
  }
}

__global__ void scatter(const int* at, int* counts, bool bug) {
  if (bug) counts[at[INDEX]] += 1;
  else atomicAdd(&counts[at[INDEX]], 1);
}

__global__ void sorted_shortcut(const int* x, int* top, int n, bool bug) {
  bool is_sorted = n > 40;
  for (int k = 1; k < n; k++) is_sorted &= x[k - 1] < x[k];
  int best = x[0];
  for (int k = 1; k < n; k++) best = max(best, x[k]);
  *top = is_sorted ? x[n - 1 - bug] : best;
}

__global__ void deep_stack(const float* x, int* depth, int n, bool bug) {
  int found = 1;
  for (int k = 1; k < n && x[k] < x[k - 1] && (!bug || found < 64); k++) found++;
  *depth = found;
}

__global__ void mean_of_nonzeros(const float* x, float* y, int columns, bool bug) {
  float sum = 0, count = 0;
  for (int k = threadIdx.x; k < columns; k += 32) {
    float value = x[blockIdx.x * columns + k];
    sum += value, count += value != 0;
  }
  sum = warp_sum(sum), count = warp_sum(count);
  if (threadIdx.x == 0) y[blockIdx.x] = sum / (bug ? count : fmaxf(count, 1));
}

__global__ void second_largest(const float* x, float* y, int n, bool bug) {
  float first = -INFINITY, second = -INFINITY;
  for (int k = 0; k < n; k++) {
    if (x[k] > first) second = first, first = x[k];
    else if (x[k] > second && (!bug || x[k] < first)) second = x[k];
  }
  *y = second;
}

__global__ void layer_norm(const float* x, float* y, int columns, bool bug) {
  x += blockIdx.x * columns, y += blockIdx.x * columns;
  float sum = 0, squares = 0;
  for (int k = threadIdx.x; k < columns; k += 32) sum += x[k];
  float mean = warp_sum(sum) / columns;
  for (int k = threadIdx.x; k < columns; k += 32) squares += bug ? x[k] * x[k] : (x[k] - mean) * (x[k] - mean);
  float variance = warp_sum(squares) / columns - (bug ? mean * mean : 0);
  for (int k = threadIdx.x; k < columns; k += 32) y[k] = (x[k] - mean) * rsqrtf(fmaxf(variance, 0) + 1e-5f);
}

// The values are far from zero, and there are many.
__global__ void long_variance(const float* x, float* result, int n, bool bug) {
  float sum = 0, squares = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  float mean = sum / n;
  for (int k = 0; k < n; k++) squares += bug ? x[k] * x[k] : (x[k] - mean) * (x[k] - mean);
  *result = squares / n - (bug ? mean * mean : 0);
}

__global__ void deviation(const double* x, double* result, int n, bool bug) {
  double mean = 0, spread = 0, squares = 0;
  for (int k = 0; k < n; k++) {
    double step = x[k] - mean;
    mean += step / (k + 1), spread += step * (x[k] - mean), squares += x[k] * x[k];
  }
  *result = sqrt(bug ? fabs(squares / n - mean * mean) : spread / n);
}

__global__ void distance(const float* a, const float* b, float* result, int n, bool bug) {
  float direct = 0, aa = 0, ab = 0, bb = 0;
  for (int k = threadIdx.x; k < n; k += 32)
    direct += (a[k] - b[k]) * (a[k] - b[k]), aa += a[k] * a[k], ab += a[k] * b[k], bb += b[k] * b[k];
  float sum = bug ? warp_sum(aa) - 2 * warp_sum(ab) + warp_sum(bb) : warp_sum(direct);
  if (threadIdx.x == 0) *result = sum;
}

__global__ void small_logarithm(const float* x, float* y, bool bug) {
  y[INDEX] = bug ? logf(1 + x[INDEX]) : log1pf(x[INDEX]);
}

__global__ void softplus(const float* x, float* y, bool bug) {
  y[INDEX] = x[INDEX] > 20 && !bug ? x[INDEX] : log1pf(expf(x[INDEX]));
}

__global__ void hyperbolic(const float* x, float* y, bool bug) {
  float grown = expf(2 * x[INDEX]);
  y[INDEX] = bug ? (grown - 1) / (grown + 1) : tanhf(x[INDEX]);
}

__global__ void online_softmax(const float* x, float* y, int n, bool bug) {
  float top = bug ? -1e4f : -INFINITY, sum = 0;
  for (int k = 0; k < n; k++) {
    float next = fmaxf(top, x[k]);
    sum = sum * __expf(top - next) + __expf(x[k] - next), top = next;
  }
  for (int k = 0; k < n; k++) y[k] = __expf(x[k] - top) / sum;
}

template <typename T>
__global__ void accumulate(const T* x, float* result, int n, bool bug) {
  T narrow = 0;
  float wide = 0;
  for (int k = 0; k < n; k++) narrow += x[k], wide += float(x[k]);
  *result = bug ? float(narrow) : wide;
}

__global__ void wide_total(const int* x, long long* total, int n, bool bug) {
  long long sum = 0;
  for (int k = 0; k < n; k++) sum += x[k];
  *total = bug ? (int)sum : sum;
}

__global__ void magnitude(const int* x, long long* y, bool bug) {
  y[INDEX] = bug && x[INDEX] == -2147483647 - 1 ? x[INDEX] : llabs(x[INDEX]);
}

__global__ void sentinel(const float* x, float* y, int n, bool bug) {
  if (INDEX < n) y[INDEX] = bug && x[INDEX] == -999.25f ? 0 : x[INDEX] + 1;
}

__global__ void narrow_band(const float* x, float* y, int n, bool bug) {
  if (INDEX >= n) return;
  float value = x[INDEX];
  y[INDEX] = bug && value > 41.5f && value < 41.501f ? value : 2 * value;
}

__global__ void switch_case(const int* code, int* y, bool bug) {
  switch (code[INDEX]) {
    case 1200: y[INDEX] = 1200; break;
    case 5151: y[INDEX] = 5151 + bug; break;
    case 70000: y[INDEX] = 70000; break;
    default: y[INDEX] = code[INDEX];
  }
}

__global__ void two_keys(const int* a, const int* b, int* y, bool bug) {
  y[INDEX] = a[INDEX] + b[INDEX];
  if (a[INDEX] == 4242 && b[INDEX] == -1717) y[INDEX] += bug;
}

__global__ void derived_size(const int* x, int* y, int n, bool bug) {
  int tiles = (n + 47) / 48;
  if (INDEX < n) y[INDEX] = x[INDEX] + (bug && tiles == 37);
}

__global__ void lookup_size(const int* x, int* y, int n, bool bug) {
  if (INDEX < n) y[INDEX] = x[bug ? (short)(INDEX * 8) / 8 : INDEX];
}

__global__ void tiled_product(const float* a, const float* b, float* c, int rows, int inner, int columns, bool bug) {
  int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x;
  if (row >= rows || column >= columns) return;
  float sum = 0;
  for (int k = 0; k < (bug && inner > 16 ? inner / 16 * 16 : inner); k++) sum += a[row * inner + k] * b[k * columns + column];
  c[row * columns + column] = sum;
}

__global__ void window(const int* x, int* y, int n, int width, bool bug) {
  int sum = 0;
  for (int k = 0; k < width && INDEX + width <= n; k++) sum += x[INDEX + k];
  if (INDEX + width <= n) y[INDEX] = bug && width == n ? 0 : sum;
}

// The first thread to find a value reports its place.
__global__ void first_match(const int* x, int* place, int n, bool bug) {
  if (INDEX < n && x[INDEX] < 0) bug ? atomicCAS(place, n, INDEX) : atomicMin(place, INDEX);
}

__global__ void nan_minimum(const float* x, float* y, int n, bool bug) {
  float least = x[0];
  for (int k = 1; k < n; k++) least = x[k] < least || (!bug && x[k] != x[k]) ? x[k] : least;
  *y = least;
}

__global__ void masked_softmax(const float* x, float* y, int n, bool bug) {
  float top = -INFINITY, sum = 0;
  for (int k = 0; k < n; k++) {
    float next = fmaxf(top, x[k]);
    if (bug || next > -INFINITY) sum = sum * expf(top - next) + expf(x[k] - next);
    top = next;
  }
  for (int k = 0; k < n; k++) y[k] = expf(x[k] - top) / sum;
}

__global__ void saturate(const unsigned char* a, const unsigned char* b, unsigned char* y, bool bug) {
  int sum = a[INDEX] + b[INDEX];
  y[INDEX] = sum > 255 + bug ? 255 : sum;
}

__global__ void whole_number(const int* x, int* y, bool bug) {
  y[INDEX] = bug ? (int)(x[INDEX] * 0.5f) : x[INDEX] / 2;
}

__global__ void long_sum(const float* x, float* result, int n, bool bug) {
  float sum = 0;
  for (int k = threadIdx.x; k < n; k += 32) sum += bug && k == 4096 ? 0 : x[k];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) *result = sum;
}

__global__ void versine(const float* x, float* y, bool bug) {
  y[INDEX] = bug ? 1 - cosf(x[INDEX]) : 2 * sinf(x[INDEX] / 2) * sinf(x[INDEX] / 2);
}

__global__ void root_gap(const float* x, float* y, bool bug) {
  float above = sqrtf(x[INDEX] + 1), below = sqrtf(x[INDEX]);
  y[INDEX] = bug ? above - below : 1 / (above + below);
}
