// Thrust's complex numbers need the host's <complex>. Those of libcu++ have the same layout and operations.
#pragma once

#include <cuda/std/complex>

namespace thrust {
using ::cuda::std::complex;
using ::cuda::std::abs, ::cuda::std::arg, ::cuda::std::conj, ::cuda::std::norm, ::cuda::std::polar, ::cuda::std::proj;
using ::cuda::std::exp, ::cuda::std::log, ::cuda::std::log10, ::cuda::std::pow, ::cuda::std::sqrt;
using ::cuda::std::cos, ::cuda::std::sin, ::cuda::std::tan, ::cuda::std::acos, ::cuda::std::asin, ::cuda::std::atan;
using ::cuda::std::cosh, ::cuda::std::sinh, ::cuda::std::tanh, ::cuda::std::acosh, ::cuda::std::asinh, ::cuda::std::atanh;
}  // namespace thrust
