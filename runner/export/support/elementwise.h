// The element-wise operators and functions of formulas. Floats are computed as f64, and integers exactly.
#pragma once

#include "tolerance.h"

namespace specrun {

// The result type of an operation. `operand` is the type of its operands, and `number` is the same except
// that booleans become integers. `real` and `boolean` do not depend on the operands.
enum class Returns { number, operand, real, boolean };

// Rounds to 10 bits of mantissa, with ties away from zero.
inline double to_tf32(float x) {
  if (!std::isfinite(x) || !x) return x;
  const int exponent = std::max(std::ilogb(x), -126) - 10;
  return float(std::ldexp(std::round(std::ldexp(double(x), -exponent)), exponent));
}

inline void refuse_overflow(bool overflows) {
  if (overflows) throw Finding{"limit", "a formula needs a whole number of more than 127 bits"};
}

inline Number add(Number a, Number b) {
  if (!a.is_integer || !b.is_integer) return a.real + b.real;
  refuse_overflow(__builtin_add_overflow(a.integer, b.integer, &a.integer));
  return a.integer;
}

inline Number multiply(Number a, Number b) {
  if (!a.is_integer || !b.is_integer) return a.real * b.real;
  refuse_overflow(__builtin_mul_overflow(a.integer, b.integer, &a.integer));
  return a.integer;
}

inline Number negate(Number a) { return multiply(a, -1L); }

inline Number truncated_remainder(Number a, Number b) {
  if (!a.is_integer || !b.is_integer) return std::fmod(a.real, b.real);
  return b.integer && b.integer != -1 ? a.integer % b.integer : 0;
}

inline Number floored_remainder(Number a, Number b) {
  Number rest = truncated_remainder(a, b);
  return rest.real && (rest.real < 0) != (b.real < 0) ? add(rest, b) : rest;
}

inline Number floored_quotient(Number a, Number b) {
  Number multiple = add(a, negate(floored_remainder(a, b)));
  if (a.is_integer && b.is_integer) return b.integer ? multiple.integer / b.integer : 0;
  if (std::isinf(b.real) && std::isfinite(a.real)) return a.real && (a.real < 0) != (b.real < 0) ? -1.0 : 0.0;
  return b.real ? std::nearbyint(multiple.real / b.real) : a.real / b.real;
}

inline Number power(Number base, Number exponent) {
  if (!base.is_integer || !exponent.is_integer || exponent.integer < 0)
    return std::pow(base.real, exponent.real);
  if (!exponent.integer) return 1L;
  Number root = power(base, exponent.integer / 2);
  return multiply(multiply(root, root), exponent.integer % 2 ? base : 1L);
}

inline Integer integer_of(Number a) {
  if (!a.is_integer) spec_error("a bitwise operator needs whole numbers");
  return a.integer;
}

inline Integer shift_of(Number a) {
  if (integer_of(a) < 0) spec_error("this shifts by a negative number of bits");
  return a.integer;
}

inline Number least(Number a, Number b) { return b < a || std::isnan(b.real) ? b : a; }
inline Number greatest(Number a, Number b) { return a < b || std::isnan(b.real) ? b : a; }

inline Number popcount(Number a) {
  if (integer_of(a) < 0) spec_error("`popcount` needs whole numbers from 0 up");
  return int64_t(__builtin_popcountll(uint64_t(a.integer)) + __builtin_popcountll(uint64_t(a.integer >> 64)));
}

struct Elementwise {
  Text name;
  Returns returns;
  Number (*apply)(const Number*);
};

#define RETURNING(returns, name, expression) \
  {name, Returns::returns, [](const Number* x) -> Number { return expression; }}
#define OF_A_FLOAT(name, call) RETURNING(real, name, std::call(x[0].real))
#define OF_TWO_FLOATS(name, call) RETURNING(real, name, std::call(x[0].real, x[1].real))
#define ROUNDING(name) RETURNING(operand, #name, x[0].is_integer ? x[0] : std::name(x[0].real))

inline const Elementwise ELEMENTWISE[] = {
    RETURNING(number, "+", add(x[0], x[1])),
    RETURNING(number, "-", add(x[0], negate(x[1]))),
    RETURNING(number, "*", multiply(x[0], x[1])),
    RETURNING(real, "/", x[0].real / x[1].real),
    RETURNING(number, "//", floored_quotient(x[0], x[1])),
    RETURNING(number, "%", floored_remainder(x[0], x[1])),
    RETURNING(number, "**", power(x[0], x[1])),
    RETURNING(number, "<<", multiply(integer_of(x[0]), power(2L, shift_of(x[1])))),
    RETURNING(number, ">>", integer_of(x[0]) >> std::min<Integer>(shift_of(x[1]), 127)),
    RETURNING(operand, "&", integer_of(x[0]) & integer_of(x[1])),
    RETURNING(operand, "|", integer_of(x[0]) | integer_of(x[1])),
    RETURNING(operand, "^", integer_of(x[0]) ^ integer_of(x[1])),
    RETURNING(number, "~", ~integer_of(x[0])),
    RETURNING(number, "negative", negate(x[0])),
    RETURNING(boolean, "not", !x[0].real),
    RETURNING(boolean, "and", x[0].real&& x[1].real),
    RETURNING(boolean, "or", x[0].real || x[1].real),
    RETURNING(boolean, "<", x[0] < x[1]),
    RETURNING(boolean, ">", x[1] < x[0]),
    RETURNING(boolean, "<=", x[0] < x[1] || x[0] == x[1]),
    RETURNING(boolean, ">=", x[1] < x[0] || x[0] == x[1]),
    RETURNING(boolean, "==", x[0] == x[1]),
    RETURNING(boolean, "!=", !(x[0] == x[1])),
    RETURNING(boolean, "isnan", std::isnan(x[0].real)),
    RETURNING(boolean, "isinf", std::isinf(x[0].real)),
    RETURNING(boolean, "isfinite", std::isfinite(x[0].real)),
    RETURNING(operand, "where", x[0].real ? x[1] : x[2]),
    RETURNING(operand, "minimum", least(x[0], x[1])),
    RETURNING(operand, "maximum", greatest(x[0], x[1])),
    RETURNING(operand, "fmin", x[1] < x[0] || std::isnan(x[0].real) ? x[1] : x[0]),
    RETURNING(operand, "fmax", x[0] < x[1] || std::isnan(x[0].real) ? x[1] : x[0]),
    RETURNING(operand, "abs", std::signbit(x[0].real) ? negate(x[0]) : x[0]),
    RETURNING(number, "sign", std::isnan(x[0].real) ? x[0] : int64_t((x[0].real > 0) - (x[0].real < 0))),
    RETURNING(number, "round", x[0].is_integer&& x[1].real >= 0 ? x[0] : rounded(x[0].real, int(x[1].real))),
    RETURNING(number, "fmod", truncated_remainder(x[0], x[1])),
    RETURNING(number, "cdiv", negate(floored_quotient(negate(x[0]), x[1]))),
    RETURNING(number, "popcount", popcount(x[0])),
    RETURNING(real, "rsqrt", 1 / std::sqrt(x[0].real)),
    RETURNING(real, "sigmoid", std::exp(std::fmin(x[0].real, 0)) / (1 + std::exp(-std::fabs(x[0].real)))),
    RETURNING(real, "tf32", to_tf32(float(x[0].real))),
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

inline Type type_for(Returns returns, const Arrays& operands) {
  bool has_float = returns == Returns::real, all_booleans = returns == Returns::operand;
  for (const Array& operand : operands) {
    has_float |= is_float(operand.type);
    all_booleans &= operand.type.kind == Kind::boolean;
  }
  return returns == Returns::boolean || all_booleans ? BOOLEANS : has_float ? REALS : INTEGERS;
}

inline Array bits_of(Array array) {
  array.type = {"bits", Kind::unsigned_integer, array.type.size, {}, 0, 0, array.type.is_packed};
  return array;
}

inline Array elementwise(Text name, Arrays x) {
  if (same(name, "~") && x[0].type.kind == Kind::boolean) name = "not";
  if (same(name, "popcount") && x[0].type.kind == Kind::integer && x[0].type.size < 16) x[0] = bits_of(x[0]);
  const Elementwise* found = ELEMENTWISE;
  while (!same(found->name, name))
    if (++found == std::end(ELEMENTWISE)) spec_error(format("`%s` is not a function", name));
  Type type = type_for(found->returns, same(name, "where") ? Arrays{x[1], x[2]} : x);
  Shape shape;
  for (const Array& operand : x) shape = broadcast_shape(shape, operand.shape);
  for (int64_t k = 0; same(name, "**") && k < x[1].size(); k++)
    if (x[1][k].real < 0) type = REALS;
  bool divides = same(name, "//") || same(name, "%") || same(name, "cdiv") || same(name, "fmod");
  if (divides && shape.empty() && !is_float(type) && !x[1][0].integer) spec_error("this divides by zero");
  for (Array& operand : x) operand = broadcast(operand, shape);
  return tabulate(type, shape, [&](int64_t k) {
    Number values[] = {x[0][k], x.size() > 1 ? x[1][k] : 0L, x.size() > 2 ? x[2][k] : 0L};
    return found->apply(values);
  });
}

// `close(a, b, ...)`: whether `a` would pass as `b` in a buffer of this type. After `a` and `b`, `x` has the
// four settings of the tolerance, whether to estimate `atol`, and whether the formula left all four out.
inline Array close_to(const Arrays& x, const Type& type) {
  for (int k : {2, 3, 4, 5})
    for (int64_t at = 0; !x[k].is_none() && at < x[k].size(); at++)
      if ((at && k != 3) || !(x[k][at].real >= 0 && x[k][at].real < INFINITY))
        spec_error("a tolerance must be finite and from 0 up, and only `atol` can have several values");
  if (!is_float(x[0].type) && !is_float(x[1].type) && x[7][0].integer) return elementwise("==", {x[0], x[1]});
  Shape shape = broadcast_shape(x[0].shape, x[1].shape);
  Array expected = cast(x[1], same(x[0].type.name, type.name) ? type : REALS);
  Arrays settings(x.begin() + 2, x.begin() + 6);
  if (x[3].size() > 1) settings[1] = broadcast(x[3], shape = broadcast_shape(shape, x[3].shape));
  Tolerance tolerance(settings);
  if (x[6][0].integer) tolerance.estimate_atol(expected, type, 1, false);
  Array a = broadcast(x[0], shape), b = broadcast(expected, shape);
  return tabulate(BOOLEANS, shape,
                  [&](int64_t k) { return tolerance.allows(type, {a[k].real}, {b[k].real}, k); });
}

}  // namespace specrun
