// PyTorch's atomic operations, which take every element type. Each returns the old value.
#pragma once

namespace __specrun {
template <class _Tp> using __same = typename __bare<_Tp>::__type;

// An element of one or two bytes is exchanged as a part of the 16-bit word that contains it.
template <class _Tp, class _Change> _Tp __atomic_update(_Tp* __address, _Change __change) {
  using ::cuda::std::conditional_t;
  using _Word = conditional_t<sizeof(_Tp) == 8, unsigned long long, conditional_t<sizeof(_Tp) == 4, unsigned, unsigned short>>;
  size_t __within = size_t(__address) % sizeof(_Word);
  _Word* __word = (_Word*)((char*)__address - __within);
  for (_Word __seen = 0;;) {
    _Word __next = __seen, __guess = __seen;
    _Tp __old;
    memcpy(&__old, (char*)&__seen + __within, sizeof(_Tp));
    _Tp __new = __change(__old);
    memcpy((char*)&__next + __within, &__new, sizeof(_Tp));
    if ((__seen = atomicCAS(__word, __guess, __next)) == __guess) return __old;
  }
}
}  // namespace __specrun

template <class _Tp> _Tp gpuAtomicAdd(_Tp* __address, __specrun::__same<_Tp> __value) {
  using ::cuda::std::is_same_v;
  if constexpr (is_same_v<_Tp, c10::Half>) return atomicAdd((__half*)__address, __ushort_as_half(__value.x));
  else if constexpr (is_same_v<_Tp, c10::BFloat16>)
    return atomicAdd((__nv_bfloat16*)__address, __ushort_as_bfloat16(__value.x));
  else if constexpr (::cuda::std::is_integral_v<_Tp> && sizeof(_Tp) == 8)
    return atomicAdd((unsigned long long*)__address, (unsigned long long)__value);
  else if constexpr (sizeof(_Tp) >= 4) return atomicAdd(__address, __value);
  else return __specrun::__atomic_update(__address, [=](_Tp __old) { return _Tp(__old + __value); });
}
template <class _Tp> void gpuAtomicAddNoReturn(_Tp* __address, __specrun::__same<_Tp> __value) {
  gpuAtomicAdd(__address, __value);
}
template <class _Tp> _Tp gpuAtomicMul(_Tp* __address, __specrun::__same<_Tp> __value) {
  return __specrun::__atomic_update(__address, [=](_Tp __old) { return _Tp(__old * __value); });
}
// A NaN on either side is the result.
template <class _Tp> _Tp gpuAtomicMax(_Tp* __address, __specrun::__same<_Tp> __value) {
  return __specrun::__atomic_update(__address, [=](_Tp __old) { return __value != __value || __old < __value ? __value : __old; });
}
template <class _Tp> _Tp gpuAtomicMin(_Tp* __address, __specrun::__same<_Tp> __value) {
  return __specrun::__atomic_update(__address, [=](_Tp __old) { return __value != __value || __value < __old ? __value : __old; });
}

// These are templates so that an extension's own `atomicAdd` for one of the types is preferred to them.
#define SPECRUN_ATOMIC_ADD(__type) \
  template <class = void> __type atomicAdd(__type* __address, __type __value) { return gpuAtomicAdd(__address, __value); }
SPECRUN_ATOMIC_ADD(c10::Half) SPECRUN_ATOMIC_ADD(c10::BFloat16) SPECRUN_ATOMIC_ADD(bool) SPECRUN_ATOMIC_ADD(uint8_t)
SPECRUN_ATOMIC_ADD(int8_t) SPECRUN_ATOMIC_ADD(int16_t) SPECRUN_ATOMIC_ADD(long) SPECRUN_ATOMIC_ADD(long long)
