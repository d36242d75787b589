/* The loops of kernels.cu, with a loop in place of each axis of threads. */

void saxpy(int n, float a, const float* x, float* y) {
  for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

enum { TILE = 16, ROW = 256 };

void matmul(int n, const float* a, const float* b, float* c) {
  for (int top = 0; top < n; top += TILE)
    for (int side = 0; side < n; side += TILE) {
      float left[TILE][TILE], right[TILE][TILE], sum[TILE][TILE] = {0};
      for (int start = 0; start < n; start += TILE) {
        for (int y = 0; y < TILE; y++)
          for (int x = 0; x < TILE; x++) {
            left[y][x] = a[(top + y) * n + start + x];
            right[y][x] = b[(start + y) * n + side + x];
          }
        for (int y = 0; y < TILE; y++)
          for (int x = 0; x < TILE; x++)
            for (int k = 0; k < TILE; k++) sum[y][x] += left[y][k] * right[k][x];
      }
      for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++) c[(top + y) * n + side + x] = sum[y][x];
    }
}

void brighten(int n, const unsigned char* x, unsigned char* y) {
  for (int i = 0; i < n; i++) y[i] = x[i] + y[i] < 255 ? x[i] + y[i] : 255;
}

void smooth(int n, unsigned char* y) {
  for (unsigned char* row = y; row < y + n; row += ROW) {
    int mean[ROW];
    for (int x = 0; x < ROW; x++) mean[x] = (row[x] + row[(x + 1) % ROW]) / 2;
    for (int x = 0; x < ROW; x++) row[x] = mean[x];
  }
}
