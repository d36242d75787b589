#include <cooperative_groups.h>

// Heat spreads along a rod whose ends keep their temperatures. The whole grid meets between half steps.
__global__ void diffuse(float* heat, float* change, int n, float rate, int steps) {
  auto grid = cooperative_groups::this_grid();
  int i = grid.thread_rank();
  bool inside = i > 0 && i < n - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (inside) change[i] = rate * (heat[i - 1] - 2 * heat[i] + heat[i + 1]);
    grid.sync();
    if (inside) heat[i] += change[i];
    grid.sync();
  }
}
