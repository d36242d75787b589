// PyTorch's element types and accessors, with the same layout and arithmetic, for device code only.
#pragma once

#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace c10 {

// A narrow float computes in `float`. The result is narrow again, unless the other operand is a wider float.
#define SPECRUN_NARROW_OPERATOR(__name, __op)                                                     \
  inline __name operator __op(const __name& __a, const __name& __b) { return float(__a) __op float(__b); } \
  inline __name& operator __op##=(__name& __a, const __name& __b) { return __a = __a __op __b; }  \
  inline float& operator __op##=(float& __a, const __name& __b) { return __a __op##= float(__b); } \
  SPECRUN_NARROW_MIXED(__name, __op, float, float)                                                \
  SPECRUN_NARROW_MIXED(__name, __op, double, double)                                              \
  SPECRUN_NARROW_MIXED(__name, __op, int, __name)                                                 \
  SPECRUN_NARROW_MIXED(__name, __op, long, __name)                                                \
  SPECRUN_NARROW_MIXED(__name, __op, long long, __name)
#define SPECRUN_NARROW_MIXED(__name, __op, __other, __result)                                     \
  inline __result operator __op(__name __a, __other __b) { return __result(__a) __op __result(__b); } \
  inline __result operator __op(__other __a, __name __b) { return __result(__a) __op __result(__b); }
// PyTorch's build turns off the operators of `__half`. Here they are on, and these must be the better match.
#define SPECRUN_NARROW_COMPARISON(__name, __op)                                                   \
  inline bool operator __op(__name __a, __name __b) { return float(__a) __op float(__b); }        \
  template <class _Tp, class = decltype(_Tp() % 1)> bool operator __op(__name __a, _Tp __b) {     \
    return float(__a) __op __b;                                                                   \
  }                                                                                               \
  template <class _Tp, class = decltype(_Tp() % 1)> bool operator __op(_Tp __a, __name __b) {     \
    return __a __op float(__b);                                                                   \
  }                                                                                               \
  inline bool operator __op(__name __a, double __b) { return float(__a) __op __b; }               \
  inline bool operator __op(double __a, __name __b) { return __a __op float(__b); }               \
  inline bool operator __op(__name __a, float __b) { return float(__a) __op __b; }                \
  inline bool operator __op(float __a, __name __b) { return __a __op float(__b); }
#define SPECRUN_NARROW(__name, __bits, __from_float, __to_float, ...)                             \
  struct __name {                                                                                 \
    __bits x;                                                                                     \
    struct from_bits_t {};                                                                        \
    static constexpr from_bits_t from_bits() { return {}; }                                       \
    __name() = default;                                                                           \
    constexpr __name(__bits __pattern, from_bits_t) : x(__pattern) {}                             \
    __name(float __value) : x(__from_float) {}                                                    \
    operator float() const { return __to_float; }                                                 \
    __VA_ARGS__                                                                                   \
  };                                                                                              \
  inline __name operator-(const __name& __a) { return -float(__a); }                              \
  SPECRUN_NARROW_OPERATOR(__name, +) SPECRUN_NARROW_OPERATOR(__name, -)                           \
  SPECRUN_NARROW_OPERATOR(__name, *) SPECRUN_NARROW_OPERATOR(__name, /)                           \
  SPECRUN_NARROW_COMPARISON(__name, ==) SPECRUN_NARROW_COMPARISON(__name, !=)                     \
  SPECRUN_NARROW_COMPARISON(__name, <) SPECRUN_NARROW_COMPARISON(__name, <=)                      \
  SPECRUN_NARROW_COMPARISON(__name, >) SPECRUN_NARROW_COMPARISON(__name, >=)

// The "fnuz" formats have no infinity and no negative zero, and their exponent bias is one more than usual.
template <int _Mantissa> uint8_t __to_fnuz(float __value) {
  constexpr int __bias = 1 << (6 - _Mantissa);
  int __exponent = max(int(__float_as_uint(__value) >> 23 & 0xff) - 127, 1 - __bias);
  int __steps = __float2int_rn(ldexpf(fabsf(__value), _Mantissa - __exponent));
  int __code = isfinite(__value) ? ((__exponent + __bias - 1) << _Mantissa) + __steps : 0x80;
  return __code >= 0x80 ? 0x80 : __code && __value < 0 ? __code | 0x80 : __code;
}
template <int _Mantissa> float __from_fnuz(uint8_t __code) {
  int __field = (__code & 0x7f) >> _Mantissa, __steps = __code % (1 << _Mantissa) + (__field ? 1 << _Mantissa : 0);
  float __size = ldexpf(float(__steps), max(__field, 1) - (1 << (6 - _Mantissa)) - _Mantissa);
  return __code == 0x80 ? NAN : __code & 0x80 ? -__size : __size;
}

SPECRUN_NARROW(Half, unsigned short, __half_as_ushort(__float2half(__value)), __half2float(__ushort_as_half(x)),
               Half(const __half& __value) : x(__half_as_ushort(__value)) {}
               operator __half() const { return __ushort_as_half(x); })
SPECRUN_NARROW(BFloat16, unsigned short, __bfloat16_as_ushort(__float2bfloat16(__value)), __uint_as_float(x << 16),
               BFloat16(const __nv_bfloat16& __value) : x(__bfloat16_as_ushort(__value)) {}
               explicit operator __nv_bfloat16() const { return __ushort_as_bfloat16(x); })
SPECRUN_NARROW(Float8_e4m3fn, uint8_t, __nv_cvt_float_to_fp8(__value, __NV_NOSAT, __NV_E4M3),
               __half2float(__nv_cvt_fp8_to_halfraw(x, __NV_E4M3)), bool isnan() const { return (x & 0x7f) == 0x7f; })
SPECRUN_NARROW(Float8_e5m2, uint8_t, __nv_cvt_float_to_fp8(__value, __NV_NOSAT, __NV_E5M2),
               __half2float(__ushort_as_half(x << 8)), bool isnan() const { return (x & 0x7f) > 0x7c; }
               bool isinf() const { return (x & 0x7f) == 0x7c; })
SPECRUN_NARROW(Float8_e4m3fnuz, uint8_t, __to_fnuz<3>(__value), __from_fnuz<3>(x), bool isnan() const { return x == 0x80; })
SPECRUN_NARROW(Float8_e5m2fnuz, uint8_t, __to_fnuz<2>(__value), __from_fnuz<2>(x), bool isnan() const { return x == 0x80; })

inline Half __ldg(const Half* __address) { return {::__ldg(&__address->x), Half::from_bits()}; }
inline BFloat16 __ldg(const BFloat16* __address) { return {::__ldg(&__address->x), BFloat16::from_bits()}; }

enum class DeviceType : int8_t { CPU, CUDA };

namespace cuda::compat {
using ::abs, ::ceil, ::copysign, ::exp, ::floor, ::log, ::log1p, ::max, ::min, ::normcdf, ::pow, ::rsqrt;
using ::sincos, ::sqrt, ::tan, ::tanh;
}  // namespace cuda::compat
}  // namespace c10

#define SPECRUN_NARROW_LIMITS(__name, __digits, __min, __max, __lowest, __epsilon, __infinity, __nan) \
  template <> class numeric_limits<c10::__name> {                                                 \
    static constexpr c10::__name __of(int __bits) { return c10::__name(__bits, c10::__name::from_bits()); } \
                                                                                                  \
   public:                                                                                        \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false; \
    static constexpr bool has_infinity = __infinity != 0, has_quiet_NaN = true;                   \
    static constexpr int digits = __digits, radix = 2;                                            \
    static constexpr c10::__name min() { return __of(__min); }                                    \
    static constexpr c10::__name max() { return __of(__max); }                                    \
    static constexpr c10::__name lowest() { return __of(__lowest); }                              \
    static constexpr c10::__name epsilon() { return __of(__epsilon); }                            \
    static constexpr c10::__name infinity() { return __of(__infinity); }                          \
    static constexpr c10::__name quiet_NaN() { return __of(__nan); }                              \
    static constexpr c10::__name denorm_min() { return __of(1); }                                 \
  };

namespace cuda::std {
SPECRUN_NARROW_LIMITS(Half, 11, 0x0400, 0x7bff, 0xfbff, 0x1400, 0x7c00, 0x7e00)
SPECRUN_NARROW_LIMITS(BFloat16, 8, 0x0080, 0x7f7f, 0xff7f, 0x3c00, 0x7f80, 0x7fc0)
SPECRUN_NARROW_LIMITS(Float8_e4m3fn, 4, 0x08, 0x7e, 0xfe, 0x20, 0, 0x7f)
SPECRUN_NARROW_LIMITS(Float8_e5m2, 3, 0x04, 0x7b, 0xfb, 0x34, 0x7c, 0x7f)
SPECRUN_NARROW_LIMITS(Float8_e4m3fnuz, 4, 0x08, 0x7f, 0xff, 0x28, 0, 0x80)
SPECRUN_NARROW_LIMITS(Float8_e5m2fnuz, 3, 0x04, 0x7f, 0xff, 0x38, 0, 0x80)
}  // namespace cuda::std
SPECRUN_FROM_LIBCUXX(numeric_limits)

namespace at {
using namespace c10;

template <class _Tp> struct OpMathType { using type = _Tp; };
template <> struct OpMathType<Half> { using type = float; };
template <> struct OpMathType<BFloat16> { using type = float; };
template <> struct OpMathType<Float8_e4m3fn> { using type = float; };
template <> struct OpMathType<Float8_e5m2> { using type = float; };
template <> struct OpMathType<Float8_e4m3fnuz> { using type = float; };
template <> struct OpMathType<Float8_e5m2fnuz> { using type = float; };
template <class _Tp> using opmath_type = typename OpMathType<_Tp>::type;

template <class _Tp, bool _IsCuda, class = void> struct AccumulateType { using type = opmath_type<_Tp>; };
template <class _Tp, bool _IsCuda>
struct AccumulateType<_Tp, _IsCuda, ::cuda::std::enable_if_t<::cuda::std::is_integral_v<_Tp>>> {
  using type = ::cuda::std::conditional_t<::cuda::std::is_same_v<_Tp, bool>, bool, int64_t>;
};
template <> struct AccumulateType<__half, true> { using type = float; };
template <> struct AccumulateType<float, false> { using type = double; };
template <class _Tp, bool _IsCuda> using acc_type = typename AccumulateType<_Tp, _IsCuda>::type;
template <class _Tp, DeviceType _Device> using acc_type_device = acc_type<_Tp, _Device == DeviceType::CUDA>;

template <class _Tp> struct numeric_limits : ::cuda::std::numeric_limits<_Tp> {
  using __base = ::cuda::std::numeric_limits<_Tp>;
  static _Tp lower_bound() { return __base::has_infinity ? _Tp(-INFINITY) : __base::lowest(); }
  static _Tp upper_bound() { return __base::has_infinity ? __base::infinity() : __base::max(); }
};

template <class _Tp> constexpr _Tp ceil_div(_Tp __a, _Tp __b) { return (__a + __b - 1) / __b; }
template <class _Tp> constexpr _Tp round_up(_Tp __a, _Tp __b) { return ceil_div(__a, __b) * __b; }
template <class _Tp> bool _isnan(_Tp __value) { return __value != __value; }

template <class _Tp> struct DefaultPtrTraits { typedef _Tp* PtrType; };
template <class _Tp> struct RestrictPtrTraits { typedef _Tp* __restrict__ PtrType; };

// With `-G`, NVRTC 12.4 fails on `operator[]` unless it is inlined.
#define SPECRUN_ACCESSOR                                                                        \
  template <class _Tp, size_t _Axes, template <class> class _Traits = DefaultPtrTraits, class _Index = int64_t>
#define SPECRUN_ACCESSOR_METHODS                                                                \
  _Index size(_Index __axis) const { return sizes_[__axis]; }                                   \
  _Index stride(_Index __axis) const { return strides_[__axis]; }                               \
  _Tp* data() const { return data_; }                                                           \
  __forceinline__ decltype(auto) operator[](_Index __at) const {                                \
    if constexpr (_Axes == 1) return data_[strides_[0] * __at];                                 \
    else return TensorAccessor<_Tp, _Axes - 1, _Traits, _Index>{data_ + strides_[0] * __at, sizes_ + 1, strides_ + 1}; \
  }

SPECRUN_ACCESSOR struct TensorAccessor {
  typename _Traits<_Tp>::PtrType data_;
  const _Index *sizes_, *strides_;
  TensorAccessor(_Tp* __data, const _Index* __sizes, const _Index* __strides)
      : data_(__data), sizes_(__sizes), strides_(__strides) {}
  SPECRUN_ACCESSOR_METHODS
};

// plan/accessors.py recognizes this struct by its name and its three fields.
SPECRUN_ACCESSOR struct GenericPackedTensorAccessor {
  typename _Traits<_Tp>::PtrType data_;
  _Index sizes_[_Axes], strides_[_Axes];
  SPECRUN_ACCESSOR_METHODS
};

SPECRUN_ACCESSOR using PackedTensorAccessor = GenericPackedTensorAccessor<_Tp, _Axes, _Traits, _Index>;
template <class _Tp, size_t _Axes, template <class> class _Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<_Tp, _Axes, _Traits, int32_t>;
template <class _Tp, size_t _Axes, template <class> class _Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<_Tp, _Axes, _Traits, int64_t>;

namespace cuda::detail {
constexpr int CUDA_NUM_THREADS = 1024;
}
namespace native {}
}  // namespace at

namespace torch {
using namespace at;
namespace headeronly {
using namespace at;
}
}  // namespace torch
