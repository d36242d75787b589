// The brightness of each pixel, with the weights of Rec. 601 in 256ths.
__global__ void greyscale(const uchar3* colour, unsigned char* grey, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  uchar3 pixel = colour[y * width + x];
  grey[y * width + x] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z + 128) >> 8;
}
