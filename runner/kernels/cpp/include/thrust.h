// The small parts of Thrust that kernels use. Most of its headers need a host compiler.
#include <thrust/functional.h>
#include <thrust/pair.h>
#include <thrust/tuple.h>

namespace thrust {
using ::cuda::std::swap, ::std::min, ::std::max;
}
