// Applies a tolerance that specrun computed at export. The defaults are in specrun, not here.
#pragma once

#include "arrays.h"

namespace specrun {

inline constexpr int64_t MAX_SAMPLES = 4096;

// A real or complex number.
struct Point {
  double real, imaginary = 0;

  double magnitude() const { return std::hypot(real, imaginary); }
  bool is_finite() const { return std::isfinite(real) && std::isfinite(imaginary); }
  bool is_nan() const { return std::isnan(real) || std::isnan(imaginary); }
  bool operator==(const Point& other) const { return real == other.real && imaginary == other.imaginary; }
};

inline Point point_at(const Array& array, int64_t flat) {
  Type half = real_type(array.type);
  const char* address = array.at(flat);
  return {decode(half, address).real,
          half.size < array.type.size ? decode(half, address + half.size).real : 0};
}

// The lower median of the distinct, finite, non-zero magnitudes in a sample of one vector component. It is
// needed only for expected values that depend on results, and must take the sample that specrun takes.
inline double typical_magnitude(const Array& expected, int64_t component, int64_t components, bool may_scan) {
  int64_t count = expected.size() / components, samples = std::min(count, MAX_SAMPLES);
  std::vector<uint64_t> sizes;  // the bits of positive doubles, which sort as the doubles do
  auto take = [&](int64_t element) {
    double size = point_at(expected, element * components + component).magnitude();
    if (size > 0 && size < INFINITY) sizes.push_back(bits_at(reinterpret_cast<char*>(&size), 8));
  };
  auto keep_distinct = [&](uint64_t (*key)(uint64_t)) {
    std::sort(sizes.begin(), sizes.end(), [&](uint64_t a, uint64_t b) { return key(a) < key(b); });
    sizes.resize(std::min(std::unique(sizes.begin(), sizes.end()) - sizes.begin(), MAX_SAMPLES));
  };
  auto hashed = [](uint64_t bits) -> uint64_t { return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15; };
  for (int64_t k = 0; k < samples; k++) {
    uint64_t noise = uint64_t(k + 1) * 0x9E3779B97F4A7C15, start = k * count / samples;
    take(start + ((noise ^ noise >> 31) * 0xBF58476D1CE4E5B9 >> 24) % ((k + 1) * count / samples - start));
  }
  keep_distinct(hashed);
  // So few distinct values suggest a mask that hides rare ones, so every value is scanned.
  for (int64_t k = 0, end = may_scan && sizes.size() < 64 ? count : 0; k < end; k++) take(k);
  keep_distinct(hashed);
  keep_distinct([](uint64_t bits) { return bits; });
  return sizes.empty() ? 0 : decode(REALS, reinterpret_cast<char*>(&sizes[(sizes.size() - 1) / 2])).real;
}

// The largest finite magnitude in one column of the expected values, and how far it reaches above and below 0.
struct Column {
  double largest = 0, above = 0, below = 0;

  // The widest default `atol` for this column. A column that contains only rounding noise has no limit.
  double atol(const Type& type, double rtol, double typical) const {
    double noise = std::ldexp(16 * typical, -std::max<int>(real_type(type).mantissa, 23) - 1);
    if (largest <= 1e-12 * typical || (largest <= noise && above > 0 && below > 0)) return INFINITY;
    return std::max(rtol * std::max(largest, 1.0), std::min(noise, largest / 4));
  }
};

// The columns along the last axis, or none if there are too few rows to tell their size.
inline std::vector<Column> columns_of(const Array& expected) {
  int64_t count = expected.ndim() ? expected.shape.back() : 0, rows = count ? expected.size() / count : 0;
  if (count < 2 || !(rows >= 8 || (rows > 1 && count <= 16))) return {};
  std::vector<Column> columns(count);
  for (int64_t k = 0; k < rows * count; k++) {
    Column& column = columns[k % count];
    if (Point point = point_at(expected, k); point.is_finite())
      column = {std::max(column.largest, point.magnitude()), std::max(column.above, point.real),
                std::max(column.below, -point.real)};
  }
  return columns;
}

// A number's position among all the values of a float type. The two zeros have the same position.
inline Integer rank(const Type& type, double number) {
  Bits bits = 0, sign = sign_bit(type);
  encode(type, number, reinterpret_cast<char*>(&bits));
  return bits & sign ? -Integer(bits ^ sign) : Integer(bits);
}

inline double rounded(double number, int places) {
  double scale = std::pow(10.0, std::abs(places));
  return places < 0 ? std::nearbyint(number / scale) * scale : std::nearbyint(number * scale) / scale;
}

// Each setting is None or an array that is repeated over the flat expected values, so it can be one number,
// one for each vector component or one for each value. With no settings, every bit must match.
struct Tolerance {
  enum { RTOL, ATOL, ULP, DECIMALS };
  std::vector<std::vector<double>> settings;  // NaN stands for None

  explicit Tolerance(const Arrays& arrays) {
    for (const Array& array : arrays) {
      settings.emplace_back(array.size(), NAN);
      for (int64_t k = 0; !array.is_none() && k < array.size(); k++) settings.back()[k] = array[k].real;
    }
  }

  bool is_exact() const { return settings.empty(); }
  double at(int which, int64_t k) const { return settings[which][k % settings[which].size()]; }
  double allowed(Point expected, int64_t k) const { return at(ATOL, k) + at(RTOL, k) * expected.magnitude(); }

  void estimate_atol(const Array& expected, const Type& type, int64_t components, bool may_scan) {
    std::vector<Column> columns = columns_of(expected);
    std::vector<double> typical;
    for (int64_t k = 0; k < components; k++)
      typical.push_back(typical_magnitude(expected, k, components, may_scan));
    settings[ATOL].resize(std::max<size_t>(components, columns.size()), at(ATOL, 0));
    for (size_t k = 0; k < settings[ATOL].size(); k++) {
      double rtol = at(RTOL, k), size = typical[k % components];
      double limit = columns.empty() ? INFINITY : columns[k % columns.size()].atol(type, rtol, size);
      settings[ATOL][k] += std::min(rtol * size, limit);
    }
  }

  // Whether `got` passes as the k-th expected value. NaN matches only NaN, and an infinity only itself.
  bool allows(const Type& type, Point got, Point expected, int64_t k) const {
    if (!got.is_finite() || !expected.is_finite())
      return got == expected || (got.is_nan() && expected.is_nan());
    double difference = std::hypot(got.real - expected.real, got.imaginary - expected.imaginary);
    if (difference <= allowed(expected, k)) return true;
    auto both_parts = [&](auto agree) {
      return agree(got.real, expected.real) && agree(got.imaginary, expected.imaginary);
    };
    if (!std::isnan(at(DECIMALS, k))) {
      int places = int(std::clamp(at(DECIMALS, k), -300.0, 300.0));
      double half_unit = 0.5 * std::pow(10.0, -places),
             step = std::ldexp(expected.magnitude(), -type.mantissa);
      if (difference <= half_unit + std::min(step, half_unit / 2)) return true;
      if (both_parts([&](double a, double b) { return rounded(a, places) - rounded(b, places) == 0; }))
        return true;
    }
    return both_parts([&](double a, double b) {
      return std::fabs(double(rank(real_type(type), a) - rank(real_type(type), b))) <= at(ULP, k);
    });
  }
};

}  // namespace specrun
