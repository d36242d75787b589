// The operators and functions that work on each element alone. Floats are f64, and whole numbers are exact.
#pragma once

#include "tolerance.h"

namespace specrun {

using Arrays = std::vector<Array>;
using Numbers = const Number*;

// The type that an operation gives: that of its operands, with `bool` counted as whole or kept, or a fixed
// one.
enum class Gives { number, alike, real, truth };

inline void refuse_overflow(bool overflows) {
  if (overflows) throw Finding{"limit", "a formula needs a whole number of more than 127 bits"};
}

inline Number add(Number a, Number b) {
  if (!a.is_whole || !b.is_whole) return a.real + b.real;
  refuse_overflow(__builtin_add_overflow(a.whole, b.whole, &a.whole));
  return a.whole;
}

inline Number multiply(Number a, Number b) {
  if (!a.is_whole || !b.is_whole) return a.real * b.real;
  refuse_overflow(__builtin_mul_overflow(a.whole, b.whole, &a.whole));
  return a.whole;
}

inline Number negate(Number a) { return multiply(a, -1L); }

inline Number truncated_rest(Number a, Number b) {
  if (!a.is_whole || !b.is_whole) return std::fmod(a.real, b.real);
  return b.whole && b.whole != -1 ? a.whole % b.whole : 0;
}

inline Number floored_rest(Number a, Number b) {
  Number rest = truncated_rest(a, b);
  return rest.real && (rest.real < 0) != (b.real < 0) ? add(rest, b) : rest;
}

inline Number floored_quotient(Number a, Number b) {
  Number multiple = add(a, negate(floored_rest(a, b)));
  if (a.is_whole && b.is_whole) return b.whole ? multiple.whole / b.whole : 0;
  if (std::isinf(b.real) && std::isfinite(a.real)) return a.real && (a.real < 0) != (b.real < 0) ? -1.0 : 0.0;
  return b.real ? std::nearbyint(multiple.real / b.real) : a.real / b.real;
}

inline Number power(Number base, Number exponent) {
  if (!base.is_whole || !exponent.is_whole || exponent.whole < 0) return std::pow(base.real, exponent.real);
  if (!exponent.whole) return 1L;
  Number root = power(base, exponent.whole / 2);
  return multiply(multiply(root, root), exponent.whole % 2 ? base : 1L);
}

inline Whole whole_of(Number a) {
  if (!a.is_whole) mistake("an operator on bits has a float");
  return a.whole;
}

inline Whole shift_of(Number a) {
  if (whole_of(a) < 0) mistake("this shifts by a negative number of bits");
  return a.whole;
}

inline Number least(Number a, Number b) { return b < a || std::isnan(b.real) ? b : a; }
inline Number greatest(Number a, Number b) { return a < b || std::isnan(b.real) ? b : a; }

inline Number ones_in(Number a) {
  if (whole_of(a) < 0) mistake("`popcount` needs whole numbers from 0 up");
  return int64_t(__builtin_popcountll(uint64_t(a.whole)) + __builtin_popcountll(uint64_t(a.whole >> 64)));
}

struct Elementwise {
  Text name;
  Gives gives;
  Number (*apply)(Numbers);
};

#define GIVING(gives, name, expression) {name, Gives::gives, [](Numbers x) -> Number { return expression; }}
#define OF_A_FLOAT(name, call) GIVING(real, name, std::call(x[0].real))
#define OF_TWO_FLOATS(name, call) GIVING(real, name, std::call(x[0].real, x[1].real))
#define ROUNDING(name) GIVING(alike, #name, x[0].is_whole ? x[0] : std::name(x[0].real))

inline const Elementwise ELEMENTWISE[] = {
    GIVING(number, "+", add(x[0], x[1])),
    GIVING(number, "-", add(x[0], negate(x[1]))),
    GIVING(number, "*", multiply(x[0], x[1])),
    GIVING(real, "/", x[0].real / x[1].real),
    GIVING(number, "//", floored_quotient(x[0], x[1])),
    GIVING(number, "%", floored_rest(x[0], x[1])),
    GIVING(number, "**", power(x[0], x[1])),
    GIVING(number, "<<", multiply(whole_of(x[0]), power(2L, shift_of(x[1])))),
    GIVING(number, ">>", whole_of(x[0]) >> std::min<Whole>(shift_of(x[1]), 127)),
    GIVING(alike, "&", whole_of(x[0]) & whole_of(x[1])),
    GIVING(alike, "|", whole_of(x[0]) | whole_of(x[1])),
    GIVING(alike, "^", whole_of(x[0]) ^ whole_of(x[1])),
    GIVING(number, "~", ~whole_of(x[0])),
    GIVING(number, "negative", negate(x[0])),
    GIVING(truth, "not", !x[0].real),
    GIVING(truth, "and", x[0].real&& x[1].real),
    GIVING(truth, "or", x[0].real || x[1].real),
    GIVING(truth, "<", x[0] < x[1]),
    GIVING(truth, ">", x[1] < x[0]),
    GIVING(truth, "<=", x[0] < x[1] || x[0] == x[1]),
    GIVING(truth, ">=", x[1] < x[0] || x[0] == x[1]),
    GIVING(truth, "==", x[0] == x[1]),
    GIVING(truth, "!=", !(x[0] == x[1])),
    GIVING(truth, "isnan", std::isnan(x[0].real)),
    GIVING(truth, "isinf", std::isinf(x[0].real)),
    GIVING(truth, "isfinite", std::isfinite(x[0].real)),
    GIVING(alike, "where", x[0].real ? x[1] : x[2]),
    GIVING(alike, "minimum", least(x[0], x[1])),
    GIVING(alike, "maximum", greatest(x[0], x[1])),
    GIVING(alike, "fmin", x[1] < x[0] || std::isnan(x[0].real) ? x[1] : x[0]),
    GIVING(alike, "fmax", x[0] < x[1] || std::isnan(x[0].real) ? x[1] : x[0]),
    GIVING(alike, "abs", std::signbit(x[0].real) ? negate(x[0]) : x[0]),
    GIVING(number, "sign", std::isnan(x[0].real) ? x[0] : int64_t((x[0].real > 0) - (x[0].real < 0))),
    GIVING(number, "round", x[0].is_whole&& x[1].real >= 0 ? x[0] : rounded(x[0].real, int(x[1].real))),
    GIVING(number, "fmod", truncated_rest(x[0], x[1])),
    GIVING(number, "cdiv", negate(floored_quotient(negate(x[0]), x[1]))),
    GIVING(number, "popcount", ones_in(x[0])),
    GIVING(real, "rsqrt", 1 / std::sqrt(x[0].real)),
    ROUNDING(floor),
    ROUNDING(ceil),
    ROUNDING(trunc),
    OF_A_FLOAT("sqrt", sqrt),
    OF_A_FLOAT("erf", erf),
    OF_A_FLOAT("exp", exp),
    OF_A_FLOAT("exp2", exp2),
    OF_A_FLOAT("expm1", expm1),
    OF_A_FLOAT("log", log),
    OF_A_FLOAT("log2", log2),
    OF_A_FLOAT("log10", log10),
    OF_A_FLOAT("log1p", log1p),
    OF_A_FLOAT("sin", sin),
    OF_A_FLOAT("cos", cos),
    OF_A_FLOAT("tan", tan),
    OF_A_FLOAT("arcsin", asin),
    OF_A_FLOAT("arccos", acos),
    OF_A_FLOAT("arctan", atan),
    OF_A_FLOAT("sinh", sinh),
    OF_A_FLOAT("cosh", cosh),
    OF_A_FLOAT("tanh", tanh),
    OF_TWO_FLOATS("arctan2", atan2),
    OF_TWO_FLOATS("hypot", hypot),
    OF_TWO_FLOATS("copysign", copysign),
};

inline Type type_for(Gives gives, const Arrays& operands) {
  bool has_float = gives == Gives::real, all_truths = gives == Gives::alike;
  for (const Array& operand : operands) {
    has_float |= is_float(operand.type);
    all_truths &= operand.type.kind == Kind::boolean;
  }
  return gives == Gives::truth || all_truths ? TRUTHS : has_float ? REALS : WHOLES;
}

inline Array cast(const Array& array, const Type& type) {
  return tabulate(type, array.shape, [&](int64_t k) { return array[k]; });
}

inline Array bits_of(Array array) {
  array.type = {"bits", Kind::natural, array.type.size};
  return array;
}

inline Array elementwise(Text name, Arrays x) {
  if (same(name, "~") && x[0].type.kind == Kind::boolean) name = "not";
  if (same(name, "popcount") && x[0].type.kind == Kind::integer && x[0].type.size < 16) x[0] = bits_of(x[0]);
  const Elementwise* found = ELEMENTWISE;
  while (!same(found->name, name))
    if (++found == std::end(ELEMENTWISE)) mistake(format("`%s` is not a function", name));
  Type type = type_for(found->gives, same(name, "where") ? Arrays{x[1], x[2]} : x);
  Shape shape;
  for (const Array& operand : x) shape = joint_shape(shape, operand.shape);
  for (int64_t k = 0; same(name, "**") && k < x[1].size(); k++)
    if (x[1][k].real < 0) type = REALS;
  bool divides = same(name, "//") || same(name, "%") || same(name, "cdiv") || same(name, "fmod");
  if (divides && shape.empty() && !is_float(type) && !x[1][0].whole) mistake("this divides by zero");
  for (Array& operand : x) operand = spread(operand, shape);
  return tabulate(type, shape, [&](int64_t k) {
    Number values[] = {x[0][k], x.size() > 1 ? x[1][k] : 0L, x.size() > 2 ? x[2][k] : 0L};
    return found->apply(values);
  });
}

// `close(a, b, rtol, atol, ulp, decimals)`: whether `a` would pass as `b` in a buffer of this type.
inline Array close_to(const Arrays& x, const Type& type) {
  auto given = [&](int k) {
    if (!x[k].is_none() && !(x[k].size() == 1 && x[k][0].real >= 0 && x[k][0].real < INFINITY))
      mistake("a tolerance must be one finite number from 0 up");
    return x[k].is_none() ? -1 : x[k][0].real;
  };
  Leeway leeway{given(2), given(3), given(4), int(std::min(given(5), 300.0))};
  if (!is_float(x[0].type) && !is_float(x[1].type) && !is_given(leeway))
    return elementwise("==", {x[0], x[1]});
  Shape shape = joint_shape(x[0].shape, x[1].shape);
  Array want = cast(x[1], same(x[0].type.name, type.name) ? type : REALS);
  leeway = settled(leeway, type, typical_magnitude(want, 0, 1, false));
  Array a = spread(x[0], shape), b = spread(want, shape);
  return tabulate(TRUTHS, shape, [&](int64_t k) { return within(type, {a[k].real}, {b[k].real}, leeway); });
}

}  // namespace specrun
