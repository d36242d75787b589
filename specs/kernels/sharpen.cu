// A clamping texture repeats the edge, so the pixels on the border need no code of their own.
__global__ void sharpen(cudaTextureObject_t photo, cudaSurfaceObject_t sharp, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  auto pixel = [&](int dx, int dy) { return tex2D<unsigned char>(photo, x + dx + 0.5f, y + dy + 0.5f); };
  int value = 5 * pixel(0, 0) - pixel(-1, 0) - pixel(1, 0) - pixel(0, -1) - pixel(0, 1);
  surf2Dwrite(static_cast<unsigned char>(min(max(value, 0), 255)), sharp, x, y);
}
