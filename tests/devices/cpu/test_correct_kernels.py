"""Kernels that synchronize correctly get no finding. On a machine with a GPU, they run there too."""

from dataclasses import replace

from tests.devices.cpu.kernels import Example, messages, passing_tests

COUNTER = "{type: i32, values: [0]}"
CG = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"

EXAMPLES = {
    "spin lock": Example(
        """
        __global__ void k(int* lock, int* total) {
          while (atomicCAS(lock, 0, 1)) {}
          __threadfence();
          *total += 1;
          __threadfence();
          atomicExch(lock, 0);
        }""",
        f"lock: {COUNTER}, total: {COUNTER}",
        "grid: 20, block: 70",
        "total: [1400]",
    ),
    "last block resets its counter": Example(
        """
        __device__ unsigned finished = 0;
        __global__ void k(int* last) {
          __shared__ bool is_last;
          __threadfence();
          if (threadIdx.x == 0) is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
          __syncthreads();
          if (is_last && threadIdx.x == 40) {
            *last += finished;
            finished = 0;
          }
        }""",
        f"last: {COUNTER}",
        "grid: 5, block: 64, repeat: 2",
        "last: [10]",
    ),
    "lock round volatile data": Example(
        """
        __global__ void k(int* lock, volatile int* total) {
          for (bool done = false; !done;)
            if (!atomicExch(lock, 1)) {
              *total = *total + 1;
              __threadfence();
              atomicExch(lock, 0);
              done = true;
            }
        }""",
        f"lock: {COUNTER}, total: {COUNTER}",
        "grid: 5, block: 96",
        "total: [480]",
    ),
    "lock in shared memory": Example(
        """
        __global__ void k(int* y) {
          __shared__ int lock, total;
          if (!threadIdx.x) lock = total = 0;
          __syncthreads();
          while (atomicCAS_block(&lock, 0, 1)) {}
          __threadfence_block();
          total += 2;
          __threadfence_block();
          atomicExch_block(&lock, 0);
          __syncthreads();
          y[blockIdx.x] = total;
        }""",
        "y: {type: i32, shape: 3}",
        "grid: 3, block: 64",
        "y: 128",
    ),
    "last block finishes": Example(
        """
        __device__ unsigned done;
        __global__ void k(int* partial, int* total) {
          __shared__ bool is_last;
          partial[blockIdx.x * 64 + threadIdx.x] = blockIdx.x;
          __threadfence();
          __syncthreads();
          if (!threadIdx.x) is_last = atomicInc(&done, gridDim.x) == gridDim.x - 1;
          __syncthreads();
          if (is_last)
            for (int at = threadIdx.x; at < gridDim.x * 64; at += 64) atomicAdd(total, partial[at]);
        }""",
        f"partial: {{type: i32, shape: 32000}}, total: {COUNTER}",
        "grid: 500, block: 64",
        "total: [7984000]",
    ),
    "first block waits for the last": Example(
        """
        #include <cuda/atomic>
        __global__ void k(int* flag, int* y) {
          cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
          if (threadIdx.x) return;
          if (blockIdx.x == gridDim.x - 1) { y[0] = 7; ready.store(1, cuda::memory_order_release); }
          if (blockIdx.x == 0) { while (!ready.load(cuda::memory_order_acquire)) {} y[1] = y[0] + 1; }
        }""",
        f"flag: {COUNTER}, y: {{type: i32, shape: 2}}",
        "grid: 40, block: 32",
        "y: [7, 8]",
    ),
    "barrier of the grid by hand": Example(
        """
        __global__ void k(int* arrived, int* x, int* y) {
          int i = blockIdx.x * 64 + threadIdx.x;
          x[i] = i;
          __syncthreads();
          if (!threadIdx.x) {
            __threadfence();
            atomicAdd(arrived, 1);
            while (*(volatile int*)arrived < gridDim.x) {}
            __threadfence();
          }
          __syncthreads();
          y[i] = x[gridDim.x * 64 - 1 - i];
        }""",
        f"arrived: {COUNTER}, x: {{type: i32, shape: 1920}}, y: {{like: x}}",
        "grid: 30, block: 64",
        "y: {formula: 1919 - i}",
    ),
    "cooperative grid": Example(
        CG
        + """
        __global__ void k(int* x, int* y) {
          auto grid = cg::this_grid();
          int i = grid.thread_rank(), n = grid.size();
          for (int step = 0; step < 5; step++) {
            y[i] = x[(i + 100) % n];
            grid.sync();
            x[i] = y[(i + 1) % n];
            grid.sync();
          }
        }""",
        "x: {type: i32, shape: 1536, formula: i}, y: {like: x}",
        "grid: 12, block: 128, cooperative: true",
        "x: {formula: (i + 505) % 1536}",
    ),
    "decoupled look-back": Example(
        """
        __global__ void k(int* next, volatile int* state, int* sums, int* y) {
          __shared__ int tile;
          if (!threadIdx.x) tile = atomicAdd(next, 1);
          __syncthreads();
          int before = 0;
          if (!threadIdx.x && tile) { while (!state[tile - 1]) {} __threadfence(); }
          __syncwarp();
          if (tile) before = sums[tile - 1];
          if (!threadIdx.x) { sums[tile] = before + 32; __threadfence(); state[tile] = 1; }
          y[tile * 32 + threadIdx.x] = before + threadIdx.x;
        }""",
        f"next: {COUNTER}, state: {{type: i32, shape: 50, fill: 0}}, sums: {{like: state}}, "
        "y: {type: i32, shape: 1600}",
        "grid: 50, block: 32",
        "y: {formula: i}",
    ),
    "flags of the same value": Example(
        """
        __global__ void k(bool* flag, int* y) {
          __shared__ int seen;
          seen = 5;
          *flag = true;
          __syncthreads();
          y[blockIdx.x] = seen;
        }""",
        "flag: {type: bool, shape: 1}, y: {type: i32, shape: 4}",
        "grid: 4, block: 100",
        "flag: [true], y: 5",
    ),
    "early returns": Example(
        """
        __global__ void k(int* y) {
          __shared__ int tile[100];
          if (threadIdx.x >= 45) return;
          tile[threadIdx.x] = threadIdx.x;
          __syncthreads();
          y[threadIdx.x] = tile[44 - threadIdx.x] + __popc(__ballot_sync(~0u, 0));
        }""",
        "y: {type: i32, shape: 45}",
        "grid: 1, block: 100",
        "y: {formula: 44 - i}",
    ),
    "neighbouring bytes": Example(
        """
        __global__ void k(unsigned char* y, int* words) {
          __shared__ __align__(4) unsigned char tile[64];
          if (threadIdx.x < 16) ((int*)tile)[threadIdx.x] = ((int*)y)[threadIdx.x] = 0;
          __syncthreads();
          y[threadIdx.x] = tile[threadIdx.x] = threadIdx.x % 4 == 1;
          __syncthreads();
          words[threadIdx.x] = ((int*)tile)[threadIdx.x / 4] + ((int*)y)[threadIdx.x % 16];
        }""",
        "y: {type: u8, shape: 64}, words: {type: i32, shape: 64}",
        "grid: 1, block: 64",
        "words: 512",
    ),
    "warp-aggregated atomics": Example(
        CG
        + """
        __global__ void k(int* count, int* y) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i % 3) return;
          auto active = cg::coalesced_threads();
          int first;
          if (!active.thread_rank()) first = atomicAdd(count, active.size());
          y[active.shfl(first, 0) + active.thread_rank()] = i;
        }""",
        f"count: {COUNTER}, y: {{type: i32, shape: 100}}",
        "grid: 3, block: 100",
        "y: {formula: 3 * i, order: any}",
    ),
    "volatile reduction of a warp": Example(
        """
        __global__ void k(int* y) {
          __shared__ volatile int sums[64];
          int t = threadIdx.x;
          sums[t] = t;
          __syncthreads();
          if (t < 32) for (int step = 32; step; step /= 2) sums[t] += sums[t + step];
          if (!t) *y = sums[0];
        }""",
        "y: {type: i32, shape: 1}",
        "grid: 1, block: 64",
        "y: [2016]",
    ),
    "tiles that synchronise apart": Example(
        CG
        + """
        __global__ void k(int* y) {
          __shared__ int sums[64];
          auto tile = cg::tiled_partition<8>(cg::this_thread_block());
          int t = threadIdx.x, sum = t;
          for (int step = 4; step; step /= 2) {
            sums[t] = sum;
            tile.sync();
            sum += sums[t ^ step];
            tile.sync();
          }
          y[t] = sum;
        }""",
        "y: {type: i32, shape: 64}",
        "grid: 1, block: 64",
        "y: {formula: i // 8 * 64 + 28}",
    ),
    "tiles of several warps": Example(
        CG
        + """
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        __global__ void k(int* y) {
          auto tile = cg::tiled_partition<128>(cg::this_thread_block());
          int before = cg::exclusive_scan(tile, 1);
          y[threadIdx.x] = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>()) + before;
        }""",
        "y: {type: i32, shape: 256}",
        "grid: 1, block: 256",
        "y: {formula: i // 128 * 16384 + 8128 + i % 128}",
    ),
    "producer and consumer": Example(
        """
        __global__ void k(int* y) {
          __shared__ int slot[32];
          int lane = threadIdx.x % 32;
          for (int round = 0; round < 4; round++)
            if (threadIdx.x < 32) {
              slot[lane] = round * 32 + lane;
              asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
            } else if (threadIdx.x < 64) {
              asm volatile("bar.sync 1, 64;" ::: "memory");
              y[round * 32 + 31 - lane] = slot[31 - lane];
              asm volatile("bar.arrive 2, 64;" ::: "memory");
            }
          __syncthreads();
        }""",
        "y: {type: i32, shape: 128}",
        "grid: 1, block: 96",
        "y: {formula: i}",
    ),
    "compare-and-swap loop": Example(
        """
        __global__ void k(float* most) {
          int old = *(int*)most, assumed;
          do {
            assumed = old;
            old = atomicCAS((int*)most, assumed, __float_as_int(fmaxf(threadIdx.x, __int_as_float(assumed))));
          } while (old != assumed);
        }""",
        "most: {type: f32, values: [0]}",
        "grid: 2, block: 64",
        "most: [63]",
    ),
    "asynchronous copies": Example(
        """
        #include <cuda_pipeline.h>
        __global__ void k(const int4* x, int4* y) {
          __shared__ int4 stage[2][32];
          int t = threadIdx.x;
          for (int step = 0; step <= 4; step++) {
            if (step < 4) __pipeline_memcpy_async(&stage[step % 2][t], x + step * 32 + t, 16);
            __pipeline_commit();
            __pipeline_wait_prior(1);
            __syncthreads();
            if (step) y[step * 32 - 1 - t] = stage[(step - 1) % 2][31 - t];
            __syncthreads();
          }
        }""",
        "x: {type: i32, shape: 512, formula: i}, y: {like: x}",
        "grid: 1, block: 32",
        "y: {formula: i}",
    ),
    "barrier objects": Example(
        """
        #include <cuda/barrier>
        __global__ void k(int* y) {
          __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
          __shared__ int tile[96];
          if (!threadIdx.x) init(&barrier, 96);
          __syncthreads();
          int value = threadIdx.x;
          for (int step = 0; step < 3; step++) {
            tile[threadIdx.x] = value;
            barrier.arrive_and_wait();
            value = tile[(threadIdx.x + 40) % 96];
            barrier.arrive_and_wait();
          }
          y[threadIdx.x] = value;
        }""",
        "y: {type: i32, shape: 96}",
        "grid: 1, block: 96",
        "y: {formula: (i + 120) % 96}",
    ),
    "CUB block primitives": Example(
        """
        #include <cub/block/block_radix_sort.cuh>
        #include <cub/block/block_reduce.cuh>
        #include <cub/block/block_scan.cuh>
        using Sort = cub::BlockRadixSort<int, 64, 2>;
        using Scan = cub::BlockScan<int, 64>;
        using Reduce = cub::BlockReduce<int, 64>;
        __global__ void k(const int* x, int* y, int* total) {
          __shared__ union {
            Sort::TempStorage sort;
            Scan::TempStorage scan;
            Reduce::TempStorage reduce;
          } room;
          int items[2] = {x[2 * threadIdx.x], x[2 * threadIdx.x + 1]};
          Sort(room.sort).Sort(items);
          __syncthreads();
          Scan(room.scan).InclusiveSum(items, items);
          __syncthreads();
          y[2 * threadIdx.x] = items[0], y[2 * threadIdx.x + 1] = items[1];
          int sum = Reduce(room.reduce).Sum(items);
          if (!threadIdx.x) *total = sum;
        }""",
        "x: {type: i32, shape: 128, random: {min: -999, max: 999}}, y: {like: x}, "
        "total: {type: i32, shape: 1}",
        "grid: 1, block: 64",
        "y: {formula: cumsum(sort(x))}, total: {formula: sum(cumsum(sort(x)))}",
    ),
}


test_it_passes_on_the_cpu, test_it_passes_on_a_gpu = passing_tests(EXAMPLES)


def test_a_last_block_may_read_what_many_threads_have_fenced(on_cpu):
    example = replace(
        EXAMPLES["last block finishes"],
        buffers=f"partial: {{type: i32, shape: 128000}}, total: {COUNTER}",
        launch="grid: 2000, block: 64",
        expect="total: [127936000]",
    )
    result = on_cpu(example)
    assert result.status == "passed", messages(result)
