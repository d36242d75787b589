// Correct kernels that synchronize in ways close to the ones that are reported. Each sets y[i] = i.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_fp16.h>

#define KERNEL(name) __global__ void name(const int* x, int* y, int* z)
#define T int(threadIdx.x)
#define I int(blockIdx.x * 64 + threadIdx.x)

KERNEL(one_warp_copies_for_another) {
  __shared__ int stages[2][32];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto pipeline = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state, 32);
  for (int step = 0; step < 2; step++) {
    int start = blockIdx.x * 64 + step * 32;
    if (T < 32) {
      pipeline.producer_acquire();
      cuda::memcpy_async(stages[step] + T, x + start + T, 4, pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      y[start + 63 - T] = stages[step][63 - T];
      pipeline.consumer_release();
    }
  }
}

KERNEL(a_source_is_rewritten_after_the_barrier) {
  __shared__ int tile[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (!T) init(&barrier, 64);
  __syncthreads();
  for (int step = 2; step >= 0; step--) {
    z[I] = x[I] + step;
    barrier.arrive_and_wait();
    cuda::memcpy_async(tile + T, z + (I ^ 63), 4, barrier);
    barrier.arrive_and_wait();
    y[I] = tile[63 - T];
  }
}

KERNEL(a_block_acquires_what_it_released_to_the_device) {
  int& flag = z[blockIdx.x];
  y[I] = I + !T;
  if (!T) cuda::atomic_ref<int, cuda::thread_scope_device>(flag).store(1, cuda::memory_order_release);
  if (T == 40) {
    while (!cuda::atomic_ref<int, cuda::thread_scope_block>(flag).load(cuda::memory_order_acquire)) {}
    y[I - 40] -= 1;
  }
}

KERNEL(halves_and_pairs_of_halves_are_added) {
  if (T % 2) atomicAdd((half*)z, half(1.f));
  else atomicAdd((half2*)z, half2(1.f, 1.f));
  y[I] = I;
}

KERNEL(each_block_has_its_own_counter) {
  atomicAdd_block(z + blockIdx.x, 1);
  __syncthreads();
  y[I] = I + z[blockIdx.x] - 64;
}

KERNEL(a_lock_is_one_byte) {
  cuda::atomic_ref<char, cuda::thread_scope_device> lock(((char*)z)[1]);
  while (lock.exchange(1, cuda::memory_order_acquire)) {}
  int next = z[1]++;
  y[next] = next;
  lock.store(0, cuda::memory_order_release);
}

KERNEL(a_lane_polls_another_lanes_flag) {
  __shared__ volatile int flag;
  __shared__ int value;
  if (!T) flag = 0;
  __syncthreads();
  if (T == 5) {
    value = I + 1;
    __threadfence_block();
    flag = 1;
  } else if (T == 6) {
    while (!flag) {}
    __threadfence_block();
    y[I] = value;
    return;
  }
  y[I] = I;
}
