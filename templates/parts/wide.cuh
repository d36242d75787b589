// A signed integer of N 32-bit words in two's complement, for values that do not fit in 128 bits.
template <int N> struct Wide {
  unsigned word[N];

  Wide() = default;

  template <class T> __device__ Wide(T value) {
    const bool is_negative = value < T(1) && value != T(0);
    const unsigned __int128 bits = value;
    for (int k = 0; k < N; ++k) word[k] = k < 4 ? unsigned(bits >> 32 * k) : is_negative ? ~0u : 0u;
  }

  template <int M> __device__ Wide(const Wide<M>& other) {
    for (int k = 0; k < N; ++k) word[k] = other.word_at(k);
  }

  __device__ bool is_negative() const { return word[N - 1] >> 31; }
  __device__ unsigned word_at(int k) const { return k < 0 ? 0u : k < N ? word[k] : is_negative() ? ~0u : 0u; }
  __device__ Wide magnitude() const { return is_negative() ? -*this : *this; }

  // Returns the 32 bits that start at this bit. Bits below the number are zero, and those above repeat its sign.
  __device__ unsigned bits_from(int bit) const {
    return __funnelshift_r(word_at(bit >> 5), word_at((bit >> 5) + 1), bit & 31);
  }

  __device__ double rounded() const {
    const Wide size = magnitude();
    int top = N - 1;
    while (top > 3 && !size.word[top]) --top;
    const int dropped = 32 * (top - 3);
    const Wide kept = size >> dropped;
    // The lowest bit is a sticky bit: it is set if any dropped bit was, so that the rounding below is correct.
    const bool is_inexact = !(kept << dropped == size);
    const double result = ldexp(double(static_cast<unsigned __int128>(kept) | is_inexact), dropped);
    return is_negative() ? -result : result;
  }

  template <class T> __device__ explicit operator T() const {
    if constexpr (is_real_float<T>) {
      return T(rounded());
    } else {
      unsigned __int128 bits = 0;
      for (int k = 3; k >= 0; --k) bits = bits << 32 | word[k];
      return T(bits);
    }
  }

  template <class Rule> __device__ static Wide from_words(Rule rule) {
    Wide result;
    for (int k = 0; k < N; ++k) result.word[k] = rule(k);
    return result;
  }

  __device__ Wide operator~() const { return from_words([&](int k) { return ~word[k]; }); }
  __device__ Wide operator&(Wide b) const { return from_words([&](int k) { return word[k] & b.word[k]; }); }
  __device__ Wide operator|(Wide b) const { return from_words([&](int k) { return word[k] | b.word[k]; }); }
  __device__ Wide operator^(Wide b) const { return from_words([&](int k) { return word[k] ^ b.word[k]; }); }
  __device__ Wide operator<<(int by) const { return from_words([&](int k) { return bits_from(32 * k - by); }); }
  __device__ Wide operator>>(int by) const { return from_words([&](int k) { return bits_from(32 * k + by); }); }
  __device__ Wide operator-() const { return ~*this + Wide(1); }
  __device__ Wide operator-(Wide b) const { return *this + -b; }

  __device__ Wide operator+(Wide b) const {
    unsigned long long sum = 0;
    return from_words([&](int k) { return unsigned(sum = (sum >> 32) + word[k] + b.word[k]); });
  }

  __device__ Wide operator*(Wide b) const {
    Wide result(0);
    for (int j = 0; j < N; ++j) {
      unsigned long long sum = 0;
      for (int k = j; k < N; ++k) {
        sum = (sum >> 32) + result.word[k] + 1ull * word[j] * b.word[k - j];
        result.word[k] = unsigned(sum);
      }
    }
    return result;
  }

  // Long division, which rounds towards zero as C's does.
  __device__ __noinline__ Wide operator/(Wide b) const {
    const Wide divisor = b.magnitude();
    Wide rest = magnitude(), quotient(0);
    for (int bit = 32 * N - 2; bit >= 0; --bit) {
      if (rest >> bit < divisor) continue;
      rest = rest - (divisor << bit);
      quotient.word[bit >> 5] |= 1u << (bit & 31);
    }
    return is_negative() == b.is_negative() ? quotient : -quotient;
  }

  __device__ Wide operator%(Wide b) const { return *this - *this / b * b; }

  __device__ bool operator==(Wide b) const {
    unsigned differences = 0;
    for (int k = 0; k < N; ++k) differences |= word[k] ^ b.word[k];
    return !differences;
  }

  __device__ bool operator<(Wide b) const {
    return is_negative() == b.is_negative() ? (*this - b).is_negative() : is_negative();
  }
};

