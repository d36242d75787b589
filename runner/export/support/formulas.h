// Evaluates a formula over the current contents of a case's buffers.
#pragma once

#include "functions.h"

namespace specrun {

// One run of a case on a device. Each function throws a Finding for a fault.
struct Session {
  virtual ~Session() = default;
  virtual void launch(const Launch& launch) = 0;
  virtual void finish() = 0;
  virtual Array read(Text item) = 0;
  std::string printed;
};

// Evaluates the formulas of one check. `i` and `index(k)` count over the shape of `target`, the checked view.
struct Evaluator {
  Session& session;
  Expr target;

  Array operator()(Expr formula) const {
    auto is = [&](Text name) { return same(formula->operation, name); };
    const std::vector<Expr>& operands = formula->operands;
    if (is("none")) return {};
    if (is("true") || is("false")) return scalar(BOOLEANS, is("true"));
    if (is("integer")) return scalar(INTEGERS, formula->integer);
    if (is("real")) return scalar(REALS, formula->real);
    if (is("stored")) return {formula->type, formula->shape, read_file(formula->source)};
    if (is("result")) return session.read(formula->source);
    if (is("field")) return field_of((*this)(operands[0]), formula);
    if (is("[]")) return index(operands);
    if (is("i") || is("index")) return positions(operands);
    if (is("and") || is("or") || is("if")) return choose(formula);
    Arrays x = each(operands);
    if (is("cast")) return cast(x[0], formula->type);
    if (is("close")) return close_to(x, formula->type);
    for (const Function& function : FUNCTIONS)
      if (is(function.name)) return function.apply(x);
    return elementwise(formula->operation, x);
  }

  Arrays each(const std::vector<Expr>& formulas) const {
    Arrays values;
    for (Expr formula : formulas) values.push_back((*this)(formula));
    return values;
  }

 private:
  static Array field_of(Array array, Expr field) {
    Shape strides = strides_of(field->shape, field->type.size);
    array.shape.insert(array.shape.end(), field->shape.begin(), field->shape.end());
    array.strides.insert(array.strides.end(), strides.begin(), strides.end());
    array.type = field->type;
    array.first += field->integer;
    return array;
  }

  Array index(const std::vector<Expr>& operands) const {
    std::vector<Key> keys;
    for (size_t k = 1; k < operands.size(); k++) {
      bool is_value = !same(operands[k]->operation, ":") && !same(operands[k]->operation, "...");
      keys.push_back(is_value ? Key{(*this)(operands[k])} : each(operands[k]->operands));
    }
    return indexed((*this)(operands[0]), keys);
  }

  Array positions(const std::vector<Expr>& axis) const {
    Shape shape = (*this)(target).shape;
    if (axis.empty()) return tabulate(INTEGERS, shape, [](int64_t k) { return k; });
    int64_t along = checked_index(to_integer((*this)(axis[0])), shape.size());
    return tabulate(INTEGERS, shape, [&](int64_t k) { return index_of(k, shape)[along]; });
  }

  // `and`, `or` and `if`. With a scalar condition, an operand that is not needed is not evaluated.
  Array choose(Expr formula) const {
    const std::vector<Expr>& operands = formula->operands;
    Array first = (*this)(operands[0]);
    bool is_known = !first.ndim(), is_true = is_known && first[0].real;
    if (same(formula->operation, "if")) {
      return is_known ? (*this)(operands[is_true ? 1 : 2])
                      : elementwise("where", {first, (*this)(operands[1]), (*this)(operands[2])});
    }
    if (is_known && is_true == same(formula->operation, "or")) return scalar(BOOLEANS, is_true);
    return elementwise(formula->operation, {first, (*this)(operands[1])});
  }
};

}  // namespace specrun
