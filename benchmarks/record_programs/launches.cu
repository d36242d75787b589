// Launches one small kernel many times, and prints the microseconds for each launch.
#include <chrono>
#include <cstdio>

__global__ void increment(float* x) { x[threadIdx.x] += 1; }

int main() {
  const int launches = 200000;
  float* x;
  cudaMalloc(&x, 32 * sizeof(float));
  cudaMemset(x, 0, 32 * sizeof(float));
  for (int round = 0; round < 4; round++) {
    auto start = std::chrono::steady_clock::now();
    for (int n = 0; n < launches; n++) increment<<<1, 32>>>(x);
    cudaDeviceSynchronize();
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    printf("%f\n", taken.count() / launches);
  }
}
