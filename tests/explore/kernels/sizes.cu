// Each kernel is right, unless `bug` is set. Then it is wrong only for some params.
#include <cuda_fp16.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void vector_tail(const float* x, float* y, int n, bool bug) {
  int at = 2 * INDEX;
  if (at + 1 < n) *(float2*)(y + at) = make_float2(-x[at], -x[at + 1]);
  else if (at < n && !bug) y[at] = -x[at];
}

__global__ void empty_input(const int* x, int* total, int n, bool bug) {
  int sum = n || bug ? x[0] : 0;
  for (int k = 1; k < n; k++) sum += x[k];
  *total = sum;
}

__global__ void full_last_block(const int* x, int* y, int n, bool bug) {
  bool is_last = blockIdx.x == gridDim.x - 1;
  int count = !is_last ? 96 : bug ? n % 96 : n - blockIdx.x * 96;
  if (threadIdx.x < count) y[INDEX] = x[INDEX] + 1;
}

__global__ void shared_capacity(const int* x, int* y, int n, bool bug) {
  __shared__ int staged[700];
  if (n <= 700 + bug) {
    for (int k = threadIdx.x; k < n; k += blockDim.x) staged[k] = x[k];
    __syncthreads();
    for (int k = threadIdx.x; k < n; k += blockDim.x) y[k] = staged[n - 1 - k];
  } else {
    for (int k = threadIdx.x; k < n; k += blockDim.x) y[k] = x[n - 1 - k];
  }
}

__global__ void odd_period(const int* x, int* y, int n, bool bug) {
  int shift = bug && n > 1000 && n % 173 == 5;
  if (INDEX < n) y[INDEX] = x[INDEX] + shift;
}

__global__ void one_pass_only(const float* x, float* sum, int n, bool bug) {
  float mine = 0;
  for (int k = INDEX; k < n; k += gridDim.x * blockDim.x) {
    mine += x[k];
    if (bug) break;
  }
  if (mine != 0) atomicAdd(sum, mine);
}

__global__ void square_only(const int* x, int* y, int rows, int columns, bool bug) {
  int row = blockIdx.x, column = threadIdx.x;
  if (column < columns) y[column * (bug ? columns : rows) + row] = x[row * columns + column];
}

__global__ void row_stride(const float* x, float* y, int columns, int stride, bool bug) {
  for (int k = threadIdx.x; k < columns; k += 32)
    y[blockIdx.x * columns + k] = 3 * x[blockIdx.x * (bug ? columns : stride) + k];
}

__global__ void offset_loads(const float* x, float* y, bool bug) {
  const float* from = x + 4 * threadIdx.x;
  float4 four = bug || (size_t)x % 16 == 0 ? *(const float4*)from : make_float4(from[0], from[1], from[2], from[3]);
  ((float4*)y)[threadIdx.x] = four;
}

template <typename T>
__global__ void copy_bytes(const T* x, T* y, int n, bool bug) {
  int bytes = n * (bug ? 4 : sizeof(T));
  for (int k = threadIdx.x; k < bytes; k += 32) ((char*)y)[k] = ((const char*)x)[k];
}

__global__ void zero_scale(float* y, float scale, bool bug) {
  if (scale == 0 && bug) return;
  y[threadIdx.x] *= scale;
}

__global__ void never_ends(int* steps, int n, bool bug) {
  volatile int left = n;
  int count = 0;
  for (; bug ? left != 0 : left > 0; count++) left = left - 2;
  *steps = count;
}

// Its output is compared with a golden, or with a sheet.
__global__ void unguarded(const float* x, float* y, int n, bool bug) {
  if (INDEX < n + (bug && n % 32 == 31)) y[INDEX] = sinf(x[INDEX]);
}

__global__ void skips_negatives(const float* x, float* y, bool bug) {
  if (x[INDEX] >= 0) y[INDEX] = sqrtf(x[INDEX]);
  else if (!bug) y[INDEX] = 0;
}

// Among equal values, the winner depends on which thread comes last.
__global__ void any_winner(const int* x, int value, int* place, bool bug) {
  if (x[INDEX] == value) bug ? atomicExch(place, INDEX) : atomicMax(place, INDEX);
}

__global__ void add_one(float* y, int n, bool bug) {
  if (INDEX < (bug && n > 256 ? n / 256 * 256 : n)) y[INDEX] += 1;
}
