// The macros that PyTorch's headers define, and that device code uses or tests.
#pragma once

#ifndef CUDA_VERSION
#define CUDA_VERSION CUDART_VERSION
#endif
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 9
#define TORCH_VERSION_PATCH 0
#define AT_CUDA_ENABLED() 1
#define AT_ROCM_ENABLED() 0

#define C10_HOST __host__
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define GPU_LAMBDA __host__ __device__
#define C10_ALWAYS_INLINE __forceinline__
#define C10_NOINLINE __noinline__
#define C10_RESTRICT __restrict__
#define C10_UNUSED [[maybe_unused]]
#define C10_NODISCARD [[nodiscard]]
#define C10_LIKELY(...) (__builtin_expect(bool(__VA_ARGS__), 1))
#define C10_UNLIKELY(...) (__builtin_expect(bool(__VA_ARGS__), 0))
#define C10_API
#define TORCH_API
#define TORCH_CUDA_CPP_API
#define TORCH_CUDA_CU_API
#define __ubsan_ignore_float_divide_by_zero__
#define __ubsan_ignore_signed_int_overflow__
#define __ubsan_ignore_undefined__

#define C10_WARP_SIZE 32
#if __CUDA_ARCH__ == 750
#define CUDA_MAX_THREADS_PER_SM 1024
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
#define CUDA_MAX_THREADS_PER_SM 2048
#else
#define CUDA_MAX_THREADS_PER_SM 1536
#endif
#define C10_MAX_THREADS_PER_BLOCK(__threads) ((__threads) <= 1024 ? (__threads) : 256)
#define C10_MIN_BLOCKS_PER_SM(__threads, __blocks)      \
  ((__threads) * (__blocks) <= CUDA_MAX_THREADS_PER_SM \
       ? (__blocks)                                    \
       : (CUDA_MAX_THREADS_PER_SM + (__threads) - 1) / (__threads))
#define C10_LAUNCH_BOUNDS_0 __launch_bounds__(256, 4)
#define C10_LAUNCH_BOUNDS_1(__threads) __launch_bounds__(C10_MAX_THREADS_PER_BLOCK(__threads))
#define C10_LAUNCH_BOUNDS_2(__threads, __blocks) \
  __launch_bounds__(C10_MAX_THREADS_PER_BLOCK(__threads), C10_MIN_BLOCKS_PER_SM(__threads, __blocks))

// The loop counts in 64 bits, so that its last step cannot overflow a narrower index.
#define CUDA_KERNEL_LOOP_TYPE(__index, __count, __type)                   \
  int64_t __wide_##__index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; \
  for (__type __index = __wide_##__index; __wide_##__index < (__count);   \
       __index = __wide_##__index += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(__index, __count) CUDA_KERNEL_LOOP_TYPE(__index, __count, int)

// Unlike `assert`, these stay on under NDEBUG.
#define CUDA_KERNEL_ASSERT_MSG(__condition, __message) \
  if (!(__condition)) { __assertfail(__message, __FILE__, __LINE__, __func__, 1); }
#define CUDA_KERNEL_ASSERT(...) CUDA_KERNEL_ASSERT_MSG((__VA_ARGS__), #__VA_ARGS__)
