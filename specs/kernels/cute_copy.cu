// Copies a matrix from one layout to another with CuTe. Each block takes a tile, and each thread a part of it.
#include <cute/tensor.hpp>

using namespace cute;

template <class T, class From, class To, class Tile, class Threads>
__global__ void copy_tiles(const T* x, From from, T* y, To to, Tile tile, Threads threads) {
  auto block = make_coord(blockIdx.x, blockIdx.y);
  Tensor source = local_tile(make_tensor(make_gmem_ptr(x), from), tile, block);
  Tensor target = local_tile(make_tensor(make_gmem_ptr(y), to), tile, block);
  copy(local_partition(source, threads, threadIdx.x), local_partition(target, threads, threadIdx.x));
}
