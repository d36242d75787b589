// The steps that each point of a window on the complex plane takes to escape, up to `limit`.
__global__ void escape(unsigned short* steps, int width, int height, float2 corner, float pitch, int limit) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float2 c = {fmaf(x, pitch, corner.x), fmaf(y, pitch, corner.y)}, z = {0, 0};
  int step = 0;
  // fmaf leaves the compiler no choice of what to fuse, so every device rounds alike.
  for (; step < limit && fmaf(z.x, z.x, z.y * z.y) <= 4; ++step)
    z = {fmaf(z.x, z.x, fmaf(-z.y, z.y, c.x)), fmaf(2 * z.x, z.y, c.y)};
  steps[y * width + x] = step;
}
