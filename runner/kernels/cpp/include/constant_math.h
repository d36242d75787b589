// Mathematical functions for the initializers of constants, which GNU C++ evaluates while it compiles.
// They compute in `long double`, which the compiler's front end keeps wider than `double`, and round once.

namespace __specrun::__constant {
typedef long double _Real;
constexpr _Real __pi = 3.14159265358979323846264338327950288L, __ln2 = 0.693147180559945309417232121458176568L;

// This is never defined, so an argument outside the supported range is a compile error.
_Real __out_of_range();

constexpr _Real fabs(_Real __x) { return __x < 0 ? -__x : __x; }
constexpr _Real trunc(_Real __x) { return fabs(__x) < 0x1p62L ? _Real((long long)__x) : __x; }
constexpr _Real floor(_Real __x) { return trunc(__x) - (trunc(__x) > __x); }
constexpr _Real ceil(_Real __x) { return -floor(-__x); }
constexpr _Real round(_Real __x) { return trunc(__x + (__x < 0 ? -0.5L : 0.5L)); }
constexpr _Real fmin(_Real __x, _Real __y) { return __y < __x ? __y : __x; }
constexpr _Real fmax(_Real __x, _Real __y) { return __x < __y ? __y : __x; }

constexpr _Real __power(_Real __x, long long __n) {
  if (__n < 0) return 1 / __power(__x, -__n);
  return __n == 0 ? 1 : __n == 1 ? __x : __power(__x * __x, __n / 2) * (__n % 2 ? __x : 1);
}

// The sum of the terms x^n / n! from `__first` on, with alternating signs if `__step` is 2.
constexpr _Real __taylor(_Real __x, int __first, int __step) {
  _Real __term = __first ? __x : 1, __sum = 0;
  for (int __n = __first; __n < 40; __n += __step) {
    __sum += __term;
    __term *= __step == 1 ? __x / (__n + 1) : -__x * __x / ((__n + 1) * (__n + 2));
  }
  return __sum;
}

// The sum x + sign x^3 / 3 + x^5 / 5 + ..., which is atanh for the sign 1 and atan for -1.
constexpr _Real __odd_series(_Real __x, int __sign) {
  _Real __sum = 0;
  for (int __n = 79; __n > 0; __n -= 2) __sum = 1.0L / __n + __sign * __x * __x * __sum;
  return __x * __sum;
}

constexpr _Real exp2(_Real __x) { return __power(2, round(__x)) * __taylor((__x - round(__x)) * __ln2, 0, 1); }
constexpr _Real exp(_Real __x) { return exp2(__x / __ln2); }
constexpr _Real log2(_Real __x) {
  if (!(__x > 0 && __x <= __DBL_MAX__)) return __out_of_range();
  int __exponent = 0;
  for (; __x > 1.5L; __x /= 2) ++__exponent;
  for (; __x < 0.75L; __x *= 2) --__exponent;
  return __exponent + 2 * __odd_series((__x - 1) / (__x + 1), 1) / __ln2;
}
constexpr _Real log(_Real __x) { return log2(__x) * __ln2; }
constexpr _Real log10(_Real __x) { return log2(__x) / log2(10); }
constexpr _Real pow(_Real __x, _Real __y) {
  return __y == trunc(__y) ? __power(__x, __y) : __x == 0 && __y > 0 ? 0 : exp2(__y * log2(__x));
}
constexpr _Real sqrt(_Real __x) {
  _Real __root = pow(__x, 0.5L);
  return __x == 0 ? __x : (__root + __x / __root) / 2;
}
constexpr _Real rsqrt(_Real __x) { return 1 / sqrt(__x); }
constexpr _Real cbrt(_Real __x) { return (__x < 0 ? -1 : 1) * pow(fabs(__x), 1.0L / 3); }
constexpr _Real tanh(_Real __x) {
  _Real __grown = fabs(__x) < 1 ? __taylor(2 * __x, 1, 1) : exp(2 * fmin(__x, 100)) - 1;
  return __grown / (__grown + 2);
}

// The sine of x plus some quarter turns. Pi / 2 is split in two, so that its multiples subtract exactly.
constexpr _Real __sine(_Real __x, int __quarters) {
  if (!(fabs(__x) < 1e6L)) return __out_of_range();
  _Real __turns = round(__x / (__pi / 2));
  _Real __rest = __x - __turns * 0x1.921fb544p0L - __turns * 0x1.0b4611a6p-34L - __turns * 0x1.3198a2e037073p-69L;
  int __quadrant = (int(__turns) + __quarters) & 3;
  return (__quadrant & 2 ? -1 : 1) * __taylor(__rest, 1 - __quadrant % 2, 2);
}
constexpr _Real sin(_Real __x) { return __sine(__x, 0); }
constexpr _Real cos(_Real __x) { return __sine(__x, 1); }
constexpr _Real tan(_Real __x) { return sin(__x) / cos(__x); }
constexpr _Real atan(_Real __x) {
  return fabs(__x) > 0.5L ? 2 * atan(__x / (1 + sqrt(1 + __x * __x))) : __odd_series(__x, -1);
}
constexpr _Real atan2(_Real __y, _Real __x) {
  _Real __half_turn = __y < 0 ? -__pi : __pi;
  return __x == 0 ? (__y == 0 ? 0 : __half_turn / 2) : atan(__y / __x) + (__x < 0 ? __half_turn : 0);
}
constexpr _Real asin(_Real __x) { return atan2(__x, sqrt((1 - __x) * (1 + __x))); }
constexpr _Real acos(_Real __x) { return atan2(sqrt((1 - __x) * (1 + __x)), __x); }

// As in <cmath>, the result is a float only if all arguments are.
template <class... _Args> struct __result { typedef double __type; };
template <> struct __result<float> { typedef float __type; };
template <> struct __result<float, float> { typedef float __type; };
}  // namespace __specrun::__constant

#define SPECRUN_CONSTANT(__f)                                                                       \
  template <class... _Args> constexpr auto __constant_##__f(_Args... __args) {                      \
    return typename __specrun::__constant::__result<_Args...>::__type(__specrun::__constant::__f(__args...)); \
  }                                                                                                 \
  template <class... _Args> constexpr float __constant_##__f##f(_Args... __args) {                  \
    return __constant_##__f(float(__args)...);                                                      \
  }                                                                                                 \
  namespace std { using ::__constant_##__f, ::__constant_##__f##f; }
