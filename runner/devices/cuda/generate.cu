// The GPU version of data/random_data.py. It does the same operations in order, and so makes the same bytes.
// The __d*_rn intrinsics keep the compiler from fusing a product with a sum.

typedef unsigned long long u64;

struct Stream {
  u64 key;
  u64 count;
  u64 size;  // of one number, in bytes
};

// Numbers are `offset + scale * x`, clamped to `least` and `greatest`. Integer types have no mantissa.
struct Spread {
  double scale, offset, least, greatest;
  long long mantissa, min_exponent;
};

__device__ u64 word_at(u64 key, u64 index) {
  u64 word = key + (index + 1) * 0x9E3779B97F4A7C15ull;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ull;
  word = (word ^ word >> 27) * 0x94D049BB133111EBull;
  return word ^ word >> 31;
}

__device__ void put(void* out, u64 at, u64 size, u64 bits) {
  switch (size) {
    case 1: static_cast<unsigned char*>(out)[at] = bits; break;
    case 2: static_cast<unsigned short*>(out)[at] = bits; break;
    case 4: static_cast<unsigned*>(out)[at] = bits; break;
    default: static_cast<u64*>(out)[at] = bits;
  }
}

// A finite number, rounded to the nearest of a float type that is narrower than 32 bits.
__device__ u64 small_float(double number, u64 size, int mantissa, int min_exponent) {
  int exponent = number == 0 ? min_exponent : max(ilogb(number), min_exponent);
  u64 steps = __double2ull_rn(scalbn(fabs(number), mantissa - exponent));
  u64 sign = static_cast<u64>(__double_as_longlong(number)) >> 63;
  return sign << (8 * size - 1) | ((static_cast<u64>(exponent - min_exponent) << mantissa) + steps);
}

__device__ u64 stored(double x, const Spread& spread, u64 size) {
  double number = __dadd_rn(__dmul_rn(x, spread.scale), spread.offset);
  if (number < spread.least) number = spread.least;
  if (number > spread.greatest) number = spread.greatest;
  if (spread.mantissa == 0) return number < 0 ? __double2ll_rn(number) : __double2ull_rn(number);
  if (size == 8) return __double_as_longlong(number);
  if (size == 4) return __float_as_uint(__double2float_rn(number));
  return small_float(number, size, spread.mantissa, spread.min_exponent);
}

__device__ double series(const double (&coefficients)[7], double x) {
  double square = __dmul_rn(x, x), total = coefficients[0];
  for (int term = 1; term < 7; ++term) total = __dadd_rn(__dmul_rn(total, square), coefficients[term]);
  return __dmul_rn(total, x);
}

__device__ double logarithm(double number) {
  const double root_half = 0.7071067811865476, log_two = 0.6931471805599453;
  const double atanh_series[7] = {1.0 / 13, 1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0};
  int exponent;
  double mantissa = frexp(number, &exponent);
  double half = series(atanh_series, __ddiv_rn(mantissa - root_half, mantissa + root_half));
  return __dadd_rn(half + half, __dmul_rn(exponent - 0.5, log_two));
}

__device__ double bell(u64 word, bool is_second) {
  const double pi = 3.141592653589793, unit = 1.0 / 4294967296.0;
  const double sine_series[7] = {1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040,
                                 1.0 / 120,        -1.0 / 6,        1.0};
  double radius = __dsqrt_rn(fabs(logarithm(__dmul_rn(static_cast<unsigned>(word) + 0.5, unit)) * 2));
  double sine = series(sine_series, __dmul_rn(static_cast<unsigned>(word >> 32) - 2147483647.5, pi * unit));
  double square = __dmul_rn(sine, sine);
  if (is_second) return __dmul_rn(radius, __dmul_rn(sine + sine, __dsqrt_rn(fabs(__dsub_rn(1, square)))));
  return __dmul_rn(radius, __dsub_rn(1, __dadd_rn(square, square)));
}

__device__ u64 thread_index() { return blockIdx.x * static_cast<u64>(blockDim.x) + threadIdx.x; }
__device__ u64 thread_count() { return gridDim.x * static_cast<u64>(blockDim.x); }

extern "C" __global__ void uniform_floats(void* out, Stream stream, Spread spread) {
  for (u64 at = thread_index(); at < stream.count; at += thread_count()) {
    double whole = stream.size == 8 ? static_cast<long long>(word_at(stream.key, at)) >> 11
                                    : static_cast<int>(word_at(stream.key, at / 2) >> at % 2 * 32);
    put(out, at, stream.size, stored(whole, spread, stream.size));
  }
}

extern "C" __global__ void normal(void* out, Stream stream, Spread spread) {
  for (u64 at = thread_index(); at < stream.count; at += thread_count()) {
    put(out, at, stream.size, stored(bell(word_at(stream.key, at / 2), at % 2), spread, stream.size));
  }
}

// `choices` is zero for all 2^64 of them.
extern "C" __global__ void uniform_integers(void* out, Stream stream, u64 least, u64 choices) {
  for (u64 at = thread_index(); at < stream.count; at += thread_count()) {
    u64 word = word_at(stream.key, at);
    put(out, at, stream.size, least + (choices ? __umul64hi(word, choices) : word));
  }
}
