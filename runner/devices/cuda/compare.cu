// Screens large results in GPU memory. Any chunk that may be wrong is flagged and then compared on the host,
// so no verdict depends on this file's arithmetic matching the host's to the last bit.

typedef unsigned long long u64;

constexpr int MAX_AXES = 8;
constexpr int MAX_COMPONENTS = 64;

// Where an array's values are in memory. Strides are in bytes.
struct Layout {
  const char* base;
  long long size;  // of one value
  long long axes;
  long long shape[MAX_AXES];
  long long strides[MAX_AXES];
};

struct Rule {
  long long mantissa;  // stored bits; 0 where only equal bits pass
  long long min_exponent;
  long long halves;    // 2 for a complex number
  u64 infinity;        // the lowest magnitude, as bits, that is not finite
  u64 ulp;
  double rtol;
  double slack;        // what `decimals` allows
  long long components;
  double atol[MAX_COMPONENTS];
};

static __device__ const char* address(const Layout& layout, long long index) {
  const char* at = layout.base;
  for (int axis = layout.axes - 1; axis > 0; --axis) {
    at += index % layout.shape[axis] * layout.strides[axis];
    index /= layout.shape[axis];
  }
  return at + index * layout.strides[0];
}

static __device__ u64 load(const char* at, int width) {
  switch (width) {
    case 1: return *reinterpret_cast<const unsigned char*>(at);
    case 2: return *reinterpret_cast<const unsigned short*>(at);
    case 4: return *reinterpret_cast<const unsigned int*>(at);
    default: return *reinterpret_cast<const u64*>(at);
  }
}

// The magnitude of a finite float of any width, from its bits without the sign.
static __device__ double magnitude(u64 bits, const Rule& rule) {
  const u64 one = 1ULL << rule.mantissa;
  const int exponent = bits >> rule.mantissa;
  const u64 digits = exponent ? one | (bits & (one - 1)) : bits;
  return ldexp(double(digits), max(exponent, 1) - 1 + int(rule.min_exponent - rule.mantissa));
}

static __device__ bool surely_right(const char* got, const char* want, int size, const Rule& rule,
                                    long long index) {
  const int word = min(size, 8);
  if (load(got, word) == load(want, word) && (size <= 8 || load(got + 8, 8) == load(want + 8, 8))) return true;
  if (!rule.mantissa) return false;

  const int width = size / int(rule.halves);
  const u64 sign = 1ULL << (8 * width - 1);
  double off = 0, expected = 0;
  u64 steps = 0;
  for (int half = 0; half < rule.halves; ++half) {
    const u64 g = load(got + half * width, width), w = load(want + half * width, width);
    const u64 g_bits = g & ~sign, w_bits = w & ~sign;
    if (g_bits >= rule.infinity || w_bits >= rule.infinity) return false;
    const bool opposite = (g ^ w) & sign;
    const double g_size = magnitude(g_bits, rule), w_size = magnitude(w_bits, rule);
    const double gap = opposite ? g_size + w_size : fabs(g_size - w_size);
    off = half ? hypot(off, gap) : gap;
    expected = half ? hypot(expected, w_size) : w_size;
    steps = max(steps, opposite ? g_bits + w_bits : max(g_bits, w_bits) - min(g_bits, w_bits));
  }
  const double atol = rule.atol[rule.components == 1 ? 0 : index % rule.components];
  const double allowed = fmax(atol + rule.rtol * expected, rule.slack);
  // Strictly less, and with a margin: borderline values are left to the host.
  return steps <= rule.ulp || off < allowed * (1 - 1e-9);
}

// One thread for each of `count` values from `start`. `want` has the expected values of just those.
__global__ void screen(Layout got, const char* want, long long start, long long count, Rule rule,
                       long long chunk, unsigned char* flags) {
  const long long place = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (place >= count) return;
  if (!surely_right(address(got, start + place), want + place * got.size, got.size, rule, start + place)) {
    flags[place / chunk] = 1;
  }
}

// Flags each chunk in which a value, or a word of one, has these bits.
__global__ void find(Layout values, long long count, u64 bits, long long width, long long chunk,
                     unsigned char* flags) {
  const long long step = gridDim.x * (long long)blockDim.x;
  for (long long index = blockIdx.x * (long long)blockDim.x + threadIdx.x; index < count; index += step) {
    const char* at = address(values, index);
    for (int offset = 0; offset < values.size; offset += width) {
      if (load(at + offset, width) == bits) flags[index / chunk] = 1;
    }
  }
}

// Copies `count` values from `start` into contiguous memory.
__global__ void gather(Layout values, long long start, long long count, char* row) {
  const long long place = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (place >= count) return;
  const char* at = address(values, start + place);
  for (int byte = 0; byte < values.size; ++byte) row[place * values.size + byte] = at[byte];
}
