// How near a float must be to its expected value.
#pragma once

#include "arrays.h"

namespace specrun {

inline constexpr int64_t MOST_PICKS = 4096;

inline double magnitude(const Type& type, const char* address) {
  Type half = half_of(type);
  double real = decode(half, address).real;
  return type.kind == Kind::complex ? std::hypot(real, decode(half, address + half.size).real)
                                    : std::fabs(real);
}

inline std::vector<double> distinct(const std::vector<double>& sizes) {
  std::vector<double> kept;
  for (double size : sizes)
    if (size > 0 && size < INFINITY) kept.push_back(size);
  std::sort(kept.begin(), kept.end());
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  return kept;
}

// The k-th of the values that `atol` is estimated from: all, or a seeded one in each of 4096 runs.
inline int64_t pick(int64_t k, int64_t size) {
  if (size <= MOST_PICKS) return k;
  uint64_t noise = uint64_t(k + 1) * 0x9E3779B97F4A7C15;
  noise = (noise ^ noise >> 31) * 0xBF58476D1CE4E5B9 >> 24;
  int64_t start = k * size / MOST_PICKS, end = (k + 1) * size / MOST_PICKS;
  return start + int64_t(noise % (end - start));
}

inline uint64_t scatter(double size) {
  uint64_t bits;
  memcpy(&bits, &size, 8);
  return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15;
}

// The lower median of one lane's distinct non-zero finite magnitudes.
// Few distinct picks suggest a mask, and with `sees_masks` all the values are then looked at.
inline double typical_magnitude(const Array& want, int64_t lane, int64_t lanes, bool sees_masks) {
  int64_t elements = want.size() / lanes;
  std::vector<double> sizes;
  auto take = [&](int64_t element) {
    sizes.push_back(magnitude(want.type, want.at(element * lanes + lane)));
  };
  for (int64_t k = 0; k < std::min(elements, MOST_PICKS); k++) take(pick(k, elements));
  sizes = distinct(sizes);
  if (sees_masks && elements > MOST_PICKS && sizes.size() < 64) {
    for (int64_t k = 0; k < elements; k++) take(k);
    sizes = distinct(sizes);
    std::sort(sizes.begin(), sizes.end(), [](double a, double b) { return scatter(a) < scatter(b); });
    sizes.resize(std::min<size_t>(sizes.size(), MOST_PICKS));
    sizes = distinct(sizes);
  }
  return sizes.empty() ? 0 : sizes[(sizes.size() - 1) / 2];
}

inline bool is_given(const Leeway& leeway) {
  return leeway.exact || leeway.rtol >= 0 || leeway.atol >= 0 || leeway.ulp >= 0 || leeway.decimals >= 0;
}

// Fills in what the spec leaves out.
inline Leeway settled(Leeway leeway, const Type& type, double typical) {
  if (!is_given(leeway)) {
    if (type.rtol)
      leeway.rtol = type.rtol;
    else
      leeway.ulp = 1;
  }
  if (leeway.atol < 0 && !(leeway.rtol < 0 && leeway.ulp >= 0))
    leeway.atol = std::max(leeway.rtol, 0.0) * typical + std::ldexp(1, type.min_exponent - type.mantissa);
  leeway.rtol = std::max(leeway.rtol, 0.0);
  leeway.atol = std::max(leeway.atol, 0.0);
  return leeway;
}

// A number's place among the values of a float type. The two zeros are one point.
inline Whole rank(const Type& type, double number) {
  Bits bits = 0, sign = Bits(1) << (8 * type.size - 1);
  encode(type, number, reinterpret_cast<char*>(&bits));
  return bits & sign ? -Whole(bits ^ sign) : Whole(bits);
}

inline double rounded(double number, int places) {
  double scale = std::pow(10.0, std::abs(places));
  return places < 0 ? std::nearbyint(number / scale) * scale : std::nearbyint(number * scale) / scale;
}

struct Point {
  double real, imaginary = 0;

  bool is_finite() const { return std::isfinite(real) && std::isfinite(imaginary); }
  bool is_nan() const { return std::isnan(real) || std::isnan(imaginary); }
  bool operator==(const Point& other) const { return real == other.real && imaginary == other.imaginary; }
};

inline Point point_at(const Type& type, const char* address) {
  Type half = half_of(type);
  return {decode(half, address).real,
          type.kind == Kind::complex ? decode(half, address + half.size).real : 0};
}

// NaN matches only NaN, and an infinity only itself.
inline bool within(const Type& type, Point got, Point want, const Leeway& leeway) {
  if (!got.is_finite() || !want.is_finite()) return got == want || (got.is_nan() && want.is_nan());
  double off = std::hypot(got.real - want.real, got.imaginary - want.imaginary);
  double size = std::hypot(want.real, want.imaginary);
  if (off <= leeway.atol + leeway.rtol * size) return true;
  if (int places = leeway.decimals; places >= 0) {
    double half_unit = 0.5 * std::pow(10.0, -places);
    if (off <= half_unit + std::min(std::ldexp(size, -type.mantissa), half_unit / 2)) return true;
    auto agree = [&](double a, double b) { return rounded(a, places) - rounded(b, places) == 0; };
    if (agree(got.real, want.real) && agree(got.imaginary, want.imaginary)) return true;
  }
  auto steps = [&](double a, double b) {
    return std::fabs(double(rank(half_of(type), a) - rank(half_of(type), b)));
  };
  return std::max(steps(got.real, want.real), steps(got.imaginary, want.imaginary)) <= leeway.ulp;
}

}  // namespace specrun
