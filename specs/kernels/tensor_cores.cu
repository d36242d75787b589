#include <mma.h>

using namespace nvcuda;

// c = a @ b. One warp makes one 16 by 16 tile of c, so every size is a multiple of 16.
__global__ void product(const __half* a, const __half* b, float* c, int inner, int columns) {
  int row = blockIdx.y * 16, column = blockIdx.x * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a_tile;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> b_tile;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0.0f);
#pragma unroll 1
  for (int k = 0; k < inner; k += 16) {
    wmma::load_matrix_sync(a_tile, a + row * inner + k, inner);
    wmma::load_matrix_sync(b_tile, b + k * columns + column, columns);
    wmma::mma_sync(sum, a_tile, b_tile, sum);
  }
  wmma::store_matrix_sync(c + row * columns + column, sum, columns, wmma::mem_row_major);
}
