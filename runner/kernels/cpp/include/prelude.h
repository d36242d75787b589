// Declarations that nvcc makes available in every file through the host's C library, and that NVRTC lacks.

typedef unsigned char u_char;
typedef unsigned short ushort, u_short;
typedef unsigned int uint, u_int;
typedef unsigned long ulong, u_long;
typedef long ssize_t;

// These must agree with libcu++, which declares them too.
typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef short int16_t, int_least16_t, int_fast16_t;
typedef int int32_t, int_least32_t, int_fast32_t;
typedef long long int64_t, int_least64_t, int_fast64_t, intptr_t, intmax_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t, u_int8_t;
typedef unsigned short uint16_t, uint_least16_t, uint_fast16_t, u_int16_t;
typedef unsigned int uint32_t, uint_least32_t, uint_fast32_t, u_int32_t;
typedef unsigned long long uint64_t, uint_least64_t, uint_fast64_t, uintptr_t, uintmax_t, u_int64_t;

#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN SCHAR_MIN
#define CHAR_MAX SCHAR_MAX
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#define RAND_MAX INT_MAX

#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define INTPTR_MAX LLONG_MAX
#define UINTPTR_MAX ULLONG_MAX
#define PTRDIFF_MAX LONG_MAX
#define SIZE_MAX ULONG_MAX
#define INT8_C(__n) __n
#define INT16_C(__n) __n
#define INT32_C(__n) __n
#define INT64_C(__n) __n##LL
#define UINT8_C(__n) __n
#define UINT16_C(__n) __n
#define UINT32_C(__n) __n##U
#define UINT64_C(__n) __n##ULL
#define PRId32 "d"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIu64 "llu"
#define PRIx64 "llx"

#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000LL)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define MAXFLOAT 0x1.fffffep127f
#define __FLT_MAX__ 0x1.fffffep127f
#define __FLT_MIN__ 0x1p-126f
#define __FLT_EPSILON__ 0x1p-23f
#define __DBL_MAX__ 0x1.fffffffffffffp1023
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PIf 3.14159265f
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// nvcc includes cuda_runtime.h in every file, which defines this.
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

#define CLOCKS_PER_SEC 1000000L
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

// Extensions of GNU C++, which nvcc accepts.
#define register
#define __extension__
#define __asm__ asm
#define __volatile__ volatile
#define __typeof__(...) typename __specrun::__bare<decltype(__VA_ARGS__)>::__type
#define typeof __typeof__
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ffs __ffs
#define __builtin_ffsll __ffsll
#define __builtin_ctz(...) (__ffs(__VA_ARGS__) - 1)
#define __builtin_ctzll(...) (__ffsll(__VA_ARGS__) - 1)
#define __builtin_bswap32(...) __byte_perm(__VA_ARGS__, 0, 0x0123)
#define __builtin_inff() INFINITY
#define __builtin_inf() HUGE_VAL
#define __builtin_huge_valf() HUGE_VALF
#define __builtin_huge_val() HUGE_VAL
#define __builtin_nanf nanf
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define __builtin_fabsf fabsf
#define __builtin_sqrtf sqrtf
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __SIZEOF_POINTER__ 8
#define __CHAR_BIT__ CHAR_BIT
#define __INT_MAX__ INT_MAX

// rewrite.py puts these in the user's code in place of `__GNUC__`, and of the `const` of a numeric constant.
#define SPECRUN_GNUC 12
#define __cxp constexpr

#define offsetof(__type, __member) ((size_t)__INTADDR__(&((__type*)0)->__member))
#define SPECRUN_FROM_LIBCUXX(__name) namespace std { using ::cuda::std::__name; }

// <cmath> takes integers, and mixed arguments, as doubles. NVRTC has only the float and double forms.
namespace __specrun {
template <class _Tp> struct __bare { typedef _Tp __type; };
template <class _Tp> struct __bare<_Tp&> { typedef _Tp __type; };
template <class _Tp, class = decltype(_Tp() % 1)> struct __whole { typedef double __type; };
template <class _Tp, class _Up> using __mixed = decltype(sizeof(char[!__is_class(_Tp) && !__is_class(_Up)]), 0.0);
}  // namespace __specrun

#define SPECRUN_UNARY(__f)                                                    \
  template <class _Tp> __device__ typename __specrun::__whole<_Tp>::__type __f(_Tp __x) { \
    return __f(double(__x));                                                  \
  }                                                                           \
  namespace std { using ::__f; using ::__f##f; }
#define SPECRUN_BINARY(__f)                                                   \
  template <class _Tp, class _Up> __device__ __specrun::__mixed<_Tp, _Up> __f(_Tp __x, _Up __y) { \
    return __f(double(__x), double(__y));                                     \
  }                                                                           \
  namespace std { using ::__f; using ::__f##f; }

SPECRUN_UNARY(sqrt) SPECRUN_UNARY(cbrt) SPECRUN_UNARY(fabs) SPECRUN_UNARY(erf) SPECRUN_UNARY(erfc)
SPECRUN_UNARY(exp) SPECRUN_UNARY(exp2) SPECRUN_UNARY(expm1) SPECRUN_UNARY(lgamma) SPECRUN_UNARY(tgamma)
SPECRUN_UNARY(log) SPECRUN_UNARY(log2) SPECRUN_UNARY(log10) SPECRUN_UNARY(log1p)
SPECRUN_UNARY(sin) SPECRUN_UNARY(cos) SPECRUN_UNARY(tan) SPECRUN_UNARY(asin) SPECRUN_UNARY(acos)
SPECRUN_UNARY(atan) SPECRUN_UNARY(sinh) SPECRUN_UNARY(cosh) SPECRUN_UNARY(tanh)
SPECRUN_UNARY(asinh) SPECRUN_UNARY(acosh) SPECRUN_UNARY(atanh)
SPECRUN_UNARY(floor) SPECRUN_UNARY(ceil) SPECRUN_UNARY(trunc) SPECRUN_UNARY(round) SPECRUN_UNARY(rint)
SPECRUN_BINARY(pow) SPECRUN_BINARY(fmin) SPECRUN_BINARY(fmax) SPECRUN_BINARY(fmod) SPECRUN_BINARY(fdim)
SPECRUN_BINARY(atan2) SPECRUN_BINARY(hypot) SPECRUN_BINARY(copysign) SPECRUN_BINARY(remainder)

// NVRTC declares these only for code that is linked with the device runtime, which they do not need.
#ifndef __CUDACC_RDC__
__device__ inline void cudaGridDependencySynchronize() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {
  asm volatile("griddepcontrol.launch_dependents;");
}
#endif

// Under nvcc `int64_t` is a `long`, and so mixes with `size_t`.
#define SPECRUN_MIXED(__result, __a, __b)                                                          \
  __device__ inline __result min(__a __x, __b __y) { return min(__result(__x), __result(__y)); }   \
  __device__ inline __result min(__b __x, __a __y) { return min(__result(__x), __result(__y)); }   \
  __device__ inline __result max(__a __x, __b __y) { return max(__result(__x), __result(__y)); }   \
  __device__ inline __result max(__b __x, __a __y) { return max(__result(__x), __result(__y)); }

SPECRUN_MIXED(int64_t, int64_t, long)
SPECRUN_MIXED(uint64_t, int64_t, size_t)
SPECRUN_MIXED(uint64_t, uint64_t, long)
SPECRUN_MIXED(uint64_t, uint64_t, size_t)

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::intptr_t, ::intmax_t, ::ptrdiff_t;
using ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uintptr_t, ::uintmax_t, ::size_t;
using ::int_fast8_t, ::int_fast16_t, ::int_fast32_t, ::int_fast64_t;
using ::uint_fast8_t, ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t;
using ::abs, ::labs, ::llabs, ::fma, ::fmaf, ::frexp, ::ldexp, ::modf, ::scalbn, ::ilogb, ::logb, ::nextafter;
using ::lrint, ::llrint, ::lround, ::llround, ::nearbyint, ::isnan, ::isinf, ::isfinite, ::signbit, ::nan, ::nanf;
using ::printf, ::malloc, ::free, ::memcpy, ::memset;
typedef decltype(nullptr) nullptr_t;

template <class _Tp> __device__ constexpr const _Tp& min(const _Tp& __a, const _Tp& __b) {
  return __b < __a ? __b : __a;
}
template <class _Tp> __device__ constexpr const _Tp& max(const _Tp& __a, const _Tp& __b) {
  return __a < __b ? __b : __a;
}
#define SPECRUN_OF_A_LIST(__f)                                                    \
  template <class _Tp> __device__ constexpr _Tp __f(initializer_list<_Tp> __list) { \
    _Tp __best = *__list.begin();                                                 \
    for (const _Tp& __x : __list) __best = std::__f<_Tp>(__best, __x);            \
    return __best;                                                                \
  }
SPECRUN_OF_A_LIST(min) SPECRUN_OF_A_LIST(max)
template <class _Tp> __device__ constexpr const _Tp& clamp(const _Tp& __x, const _Tp& __low, const _Tp& __high) {
  return __x < __low ? __low : __high < __x ? __high : __x;
}
}  // namespace std
