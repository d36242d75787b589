// The operations of a formula, with NumPy's meanings. An integer's type is wide enough for its result.
template <class T> __device__ T load(const void* buffer, Index byte) {
  return *reinterpret_cast<const T*>(static_cast<const char*>(buffer) + byte);
}

template <class To, class From> __device__ To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

__device__ inline double double_of_bits(long long bits) { return __longlong_as_double(bits); }
template <class T> __device__ T append_word(T high, T low) { return high * T(1ll << 32) + low; }

template <class T> __device__ T add(T a, T b) { return a + b; }
template <class T> __device__ T subtract(T a, T b) { return a - b; }
template <class T> __device__ T multiply(T a, T b) { return a * b; }
template <class T> __device__ T negate(T a) { return -a; }

// A fused multiply and add would round once where the host rounds twice.
__device__ inline double multiply(double a, double b) { return __dmul_rn(a, b); }
__device__ inline double divide(double a, double b) { return a / b; }

template <class T> __device__ bool equal(T a, T b) { return a == b; }
template <class T> __device__ bool less(T a, T b) { return a < b; }
template <class T> __device__ bool greater(T a, T b) { return b < a; }
template <class T> __device__ bool less_equal(T a, T b) { return a < b || a == b; }
template <class T> __device__ bool greater_equal(T a, T b) { return b < a || a == b; }
template <class T> __device__ T choose(bool condition, T a, T b) { return condition ? a : b; }
__device__ inline bool logical_not(bool a) { return !a; }

template <class T> __device__ T bitwise_and(T a, T b) { return a & b; }
template <class T> __device__ T bitwise_or(T a, T b) { return a | b; }
template <class T> __device__ T bitwise_xor(T a, T b) { return a ^ b; }

template <class T> __device__ T absolute(T a) { return a < T(0) ? -a : a; }
__device__ inline double absolute(double a) { return fabs(a); }
template <class T> __device__ T sign(T a) { return a < T(0) ? T(-1) : T(0) < a ? T(1) : absolute(a); }

// `//` rounds down, and `%` takes the divisor's sign. For integers, a zero divisor gives 0.
template <class T> __device__ T truncated_modulo(T a, T b) { return b == T(0) ? T(0) : a % b; }

template <class T> __device__ bool is_rounded_up(T rest, T b) {
  return !(rest == T(0)) && (rest < T(0)) != (b < T(0));
}

template <class T> __device__ T floor_divide(T a, T b) {
  return b == T(0) ? T(0) : a / b - T(is_rounded_up(a % b, b));
}

template <class T> __device__ T modulo(T a, T b) {
  const T rest = truncated_modulo(a, b);
  return is_rounded_up(rest, b) ? rest + b : rest;
}

__device__ inline double floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = fmod(a, b);
  const double quotient = (a - rest) / b - is_rounded_up(rest, b);
  const double below = floor(quotient);
  return quotient == 0 ? copysign(0.0, a / b) : below + (quotient - below > 0.5);
}

__device__ inline double modulo(double a, double b) {
  const double rest = fmod(a, b);
  return rest == 0 ? copysign(0.0, b) : is_rounded_up(rest, b) ? rest + b : rest;
}

// A value halfway between two multiples is rounded to the even one.
template <class T> __device__ T round_to_multiple(T a, T unit) {
  const T count = floor_divide(a, unit), rest = modulo(a, unit);
  const bool goes_up = unit - rest < rest || (unit - rest == rest && (count & T(1)) == T(1));
  return (count + T(goes_up)) * unit;
}

template <class T> __device__ T checked_shift(T bits, T most) {
  REQUIRE(!(bits < T(0)) && !(most < bits), "a shift is by a negative number of bits, or by too many");
  return bits;
}

template <class T> __device__ T shift_left(T a, T bits) { return a * (T(1) << as<int>(bits)); }

template <class T> __device__ T shift_right(T a, T bits) {
  return a >> as<int>(minimum(bits, T(int(8 * sizeof(T)) - 1)));
}

template <class T, class Count> __device__ T repeated_product(T base, Count exponent) {
  T result = as<T>(1);
  while (Count(0) < exponent) {
    if ((exponent & Count(1)) == Count(1)) result = result * base;
    exponent = exponent >> 1;
    if (Count(0) < exponent) base = base * base;
  }
  return result;
}

template <class T> __device__ T checked_power(T base, T exponent, T most_bits) {
  REQUIRE(!(exponent < T(0)), "a whole number has a negative power: write the base as a float");
  const double bits = log2(fmax(fabs(as<double>(base)), 1.0)) * as<double>(exponent);
  REQUIRE(bits <= as<double>(most_bits), "a power is too large: write the base as a float");
  return repeated_product(base, exponent);
}

template <class T> __device__ T popcount(T a) {
  REQUIRE(!(a < T(0)), "popcount has a negative number: give it a width first, as in u32(x)");
  int count = 0;
  for (int bit = 0; bit < int(8 * sizeof(T)); bit += 32) count += __popc(as<unsigned>(a >> bit));
  return T(count);
}

// A cast of a float to an integer type: the fraction is cut off, and the rest wraps.
template <class To> __device__ To wrap(double value) {
  REQUIRE(isfinite(value), "nan or inf is cast to an integer type");
  if (fabs(value) < 0x1p63) return static_cast<To>(static_cast<long long>(value));
  const auto size = static_cast<unsigned __int128>(fmod(fabs(value), 0x1p128));
  return static_cast<To>(value < 0 ? -size : size);
}

__device__ inline Index checked_index(Index place, Index length) {
  REQUIRE(-length <= place && place < length, "an index is beyond its buffer");
  return place < 0 ? place + length : place;
}

__device__ inline Complex complex_of(double re, double im) { return {re, im}; }
__device__ inline Complex conjugate(Complex z) { return {z.re, -z.im}; }
__device__ inline double real_part(Complex z) { return z.re; }
__device__ inline double imaginary_part(Complex z) { return z.im; }
__device__ inline double absolute(Complex z) { return hypot(z.re, z.im); }
__device__ inline Complex complex_exp(Complex z) { return {exp(z.re) * cos(z.im), exp(z.re) * sin(z.im)}; }

__device__ inline double sigmoid(double x) {
  const double small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

__device__ inline double tf32(double x) {
  return isnan(x) ? x : __uint_as_float(__float_as_uint(float(x)) + 0x1000 & 0xFFFFE000);
}

// Scaled first, so that the squares neither overflow nor vanish.
__device__ inline Complex divide(Complex a, Complex b) {
  const double scale = fmax(fabs(b.re), fabs(b.im));
  if (scale == 0) return {a.re / scale, a.im / scale};
  const Complex unit{b.re / scale, b.im / scale}, top = a * conjugate(unit);
  const double bottom = unit.re * b.re + unit.im * b.im;
  return {top.re / bottom, top.im / bottom};
}

