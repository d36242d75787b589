// Conversions between all of specrun's number types.
#include <assert.h>

// An assertion whose message is written for the spec's author, and does not show the C++ condition.
#define REQUIRE(condition, complaint) if (!(condition)) assert(!complaint)

using Index = long long;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

// The 8- and 16-bit floats are the only classes this small.
template <class T> constexpr bool is_small_float = __is_class(T) && sizeof(T) <= 2;
template <class T> constexpr bool is_pair = same<T, float2> || same<T, double2>;
template <class T> constexpr bool is_real_float = is_small_float<T> || same<T, float> || same<T, double>;

struct Complex {
  double re, im;
  __device__ Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  __device__ Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  __device__ Complex operator-() const { return {-re, -im}; }
  __device__ Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  __device__ bool operator==(Complex z) const { return re == z.re && im == z.im; }
};

// Floats round to nearest, in one step. Integers wrap.
template <class To, class From> __device__ To as(From value) {
  if constexpr (same<To, From>) {
    return value;
  } else if constexpr (is_small_float<From>) {
    return as<To>(static_cast<float>(value));
  } else if constexpr (is_pair<From>) {
    return as<To>(Complex{value.x, value.y});
  } else if constexpr (is_pair<To>) {
    const Complex z = as<Complex>(value);
    return To{as<decltype(To::x)>(z.re), as<decltype(To::x)>(z.im)};
  } else if constexpr (same<To, Complex>) {
    return Complex{as<double>(value), 0.0};
  } else if constexpr (same<To, bool>) {
    return !(value == From{});
  } else if constexpr (is_small_float<To>) {
    To rounded(as<double>(value));
    if constexpr (sizeof(To) == 1) {
      // CUDA saturates an infinity to the largest f8, though e5m2 has one just above it.
      if (isinf(as<double>(value)) && (rounded.__x & 0x7f) == 0x7b) ++rounded.__x;
    }
    return rounded;
  } else {
    return static_cast<To>(value);
  }
}

// Converts like `as`, but a fraction or an overflow in an integer type stops the kernel.
template <class To, class From> __device__ To exactly(From value) {
  if constexpr (same<To, From> || is_pair<To>) {
    return as<To>(value);
  } else if constexpr (is_pair<From>) {
    return exactly<To>(as<Complex>(value));
  } else if constexpr (same<From, Complex>) {
    REQUIRE(value.im == 0, "a result has an imaginary part, and its buffer holds real numbers");
    return exactly<To>(value.re);
  } else if constexpr (is_real_float<To> || same<From, bool>) {
    return as<To>(value);
  } else if constexpr (is_real_float<From>) {
    const double number = as<double>(value);
    constexpr bool is_signed = To(-1) < To(1);
    const double limit = same<To, bool> ? 2.0 : ldexp(1.0, int(8 * sizeof(To)) - is_signed);
    REQUIRE(number == floor(number), "a result is not a whole number: use // or round(), or a float type");
    REQUIRE(number >= (is_signed ? -limit : 0.0) && number < limit, "a result does not fit its type");
    return static_cast<To>(number);
  } else {
    const To stored = as<To>(value);
    const bool keeps_sign = (stored < To(1)) == (value < From(1));
    REQUIRE(as<From>(stored) == value && keeps_sign,
            "a result does not fit its type: widen it, or cast to wrap");
    return stored;
  }
}

// Like NumPy's, these two return NaN if either number is one.
template <class T> __device__ T minimum(T a, T b) { return a < b || !(a == a) ? a : b; }
template <class T> __device__ T maximum(T a, T b) { return b < a || !(a == a) ? a : b; }

