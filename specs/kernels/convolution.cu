constexpr int RADIUS = 3;

__constant__ float taps[2 * RADIUS + 1];

// The signal is zero beyond its ends.
__global__ void convolve(const float* signal, float* smoothed, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = -RADIUS; k <= RADIUS; ++k)
    if (i - k >= 0 && i - k < n) sum += taps[RADIUS + k] * signal[i - k];
  smoothed[i] = sum;
}
