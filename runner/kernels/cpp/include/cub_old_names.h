// Names that CUB had before its version 3, and that much code still uses.
#pragma once

#include <cub/util_type.cuh>
#include <cuda/functional>
#include <cuda/std/functional>

#if CUB_VERSION >= 300000
CUB_NAMESPACE_BEGIN
using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;

template <int _Value> struct Int2Type { enum { VALUE = _Value }; };

#define SPECRUN_REGISTER(__name, __register)                    \
  inline unsigned __name() {                                    \
    unsigned __value;                                           \
    asm volatile("mov.u32 %0, %%" #__register ";" : "=r"(__value)); \
    return __value;                                             \
  }
SPECRUN_REGISTER(LaneId, laneid)
SPECRUN_REGISTER(WarpId, warpid)
SPECRUN_REGISTER(LaneMaskLt, lanemask_lt)
SPECRUN_REGISTER(LaneMaskLe, lanemask_le)
SPECRUN_REGISTER(LaneMaskGt, lanemask_gt)
SPECRUN_REGISTER(LaneMaskGe, lanemask_ge)
inline void CTA_SYNC() { __syncthreads(); }
inline void WARP_SYNC(unsigned __mask) { __syncwarp(__mask); }
CUB_NAMESPACE_END

#define CUB_MAX(__a, __b) ((__b) > (__a) ? (__b) : (__a))
#define CUB_MIN(__a, __b) ((__b) < (__a) ? (__b) : (__a))
#define CUB_PTX_WARP_THREADS 32
#endif
