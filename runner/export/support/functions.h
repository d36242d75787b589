// The functions of formulas that work on whole arrays. `x` always has every argument, in NumPy's order.
#pragma once

#include "elementwise.h"
#include "indexing.h"

namespace specrun {

// An array split into rows along the given axes, or into a single row if `axis` is None.
struct Rows {
  Array values;              // the array with those axes moved to the end
  Shape order, outer, kept;  // the order of the axes in `values`; the shape without them; and with 1 for them
  int64_t length = 1;

  Rows(const Array& array, const Array& axis) : kept(array.shape) {
    Shape axes = axis.is_none() ? counting(array.ndim()) : to_integers(axis);
    for (int64_t& each : axes) each = checked_index(each, array.ndim()), length *= kept[each], kept[each] = 1;
    std::sort(axes.begin(), axes.end());
    for (int64_t each : counting(array.ndim()))
      if (!std::count(axes.begin(), axes.end(), each)) order.push_back(each), outer.push_back(kept[each]);
    order.insert(order.end(), axes.begin(), axes.end());
    values = transposed(array, order);
  }

  // Moves the axes of an array that is laid out like `values` back to their original places.
  Array restored(const Array& moved) const {
    Shape inverse = order;
    for (size_t k = 0; k < order.size(); k++) inverse[order[k]] = k;
    return transposed(moved, inverse);
  }
};

// Adds in the same order as NumPy, so that a sum here equals one computed at export to the last bit.
inline double pairwise_sum(const Array& values, int64_t start, int64_t length) {
  if (int64_t half = length / 2 - length / 2 % 8; length > 128)
    return pairwise_sum(values, start, half) + pairwise_sum(values, start + half, length - half);
  double r[8] = {};
  int64_t k = 0;
  for (; k < length - length % 8; k++) r[k % 8] += values[start + k].real;
  double sum = ((r[0] + r[1]) + (r[2] + r[3])) + ((r[4] + r[5]) + (r[6] + r[7]));
  for (; k < length; k++) sum += values[start + k].real;
  return sum;
}

// Reduces each row with `combine`. `x` is the array, the axes and `keepdims`. An empty row needs a `start`.
inline Array reduced(const Arrays& x, Returns returns, Number (*combine)(Number, Number),
                     const Array& start) {
  Rows rows(x[0], x[1]);
  if (!rows.length && start.is_none()) spec_error("there are no values to choose from");
  bool is_pairwise =
      combine == add && is_float(x[0].type) && x[0].ndim() && rows.order.back() == x[0].ndim() - 1;
  Type type = type_for(returns, {x[0], start.is_none() ? x[0] : start});
  return tabulate(type, to_integer(x[2]) ? rows.kept : rows.outer, [&](int64_t row) -> Number {
    int64_t first = row * rows.length;
    if (is_pairwise) return pairwise_sum(rows.values, first, rows.length);
    Number total = start.is_none() ? rows.values[first] : start[0];
    for (int64_t k = 0; k < rows.length; k++) total = combine(total, rows.values[first + k]);
    return total;
  });
}

inline Array sum(const Arrays& x) { return reduced(x, Returns::number, add, scalar(INTEGERS, 0L)); }

inline Array mean(const Array& array, const Array& axis, const Array& keepdims, int64_t ddof = 0) {
  int64_t count = std::max(Rows(array, axis).length - ddof, 0L);
  return elementwise("/", {sum({cast(array, REALS), axis, keepdims}), scalar(INTEGERS, count)});
}

inline Array variance(const Arrays& x) {
  Array off = elementwise("-", {x[0], mean(x[0], x[1], scalar(BOOLEANS, true))});
  return mean(elementwise("*", {off, off}), x[1], x[3], to_integer(x[2]));
}

inline Array softmax(const Arrays& x) {
  Array keep = scalar(BOOLEANS, true),
        top = reduced({x[0], x[1], keep}, Returns::real, greatest, scalar(REALS, -HUGE_VAL));
  Array powers = elementwise("exp", {elementwise("-", {x[0], top})});
  return elementwise("/", {powers, sum({powers, x[1], keep})});
}

// `argmin` or `argmax`.
inline Array index_of_best(const Arrays& x, Number (*better)(Number, Number)) {
  Rows rows(x[0], x[1]);
  Array best = reduced(x, Returns::operand, better, {});
  return tabulate(INTEGERS, best.shape, [&](int64_t row) {
    for (int64_t k = 0;; k++)
      if (Number value = rows.values[row * rows.length + k]; value == best[row] || std::isnan(value.real))
        return k;
  });
}

// The rows of `x[0]` along the axis `x[1]`. With no axis, the array is flattened first.
inline Rows rows_of(const Arrays& x) {
  return x[1].is_none() || !x[0].ndim() ? Rows(reshaped(x[0], {-1}), {}) : Rows(x[0], x[1]);
}

inline Array cumsum(const Arrays& x) {
  Rows rows = rows_of(x);
  Number total = 0L;
  auto next = [&](int64_t k) { return total = add(k % rows.length ? total : 0L, rows.values[k]); };
  return rows.restored(tabulate(type_for(Returns::number, {x[0]}), rows.values.shape, next));
}

// The sort order of numbers, which puts NaN last.
inline bool sorts_before(Number a, Number b) { return a < b || (std::isnan(b.real) && !std::isnan(a.real)); }

inline Shape sorted_indices(int64_t count, const std::function<bool(int64_t, int64_t)>& is_less) {
  Shape order = counting(count);
  std::stable_sort(order.begin(), order.end(), is_less);
  return order;
}

// `sort` or `argsort`.
inline Array sorted(const Arrays& x, bool returns_indices) {
  Rows rows = rows_of(x);
  Shape order;
  Type type = returns_indices ? INTEGERS : type_for(Returns::operand, {x[0]});
  return rows.restored(tabulate(type, rows.values.shape, [&](int64_t k) {
    int64_t first = k - k % rows.length;
    auto is_less = [&](int64_t i, int64_t j) {
      return sorts_before(rows.values[first + i], rows.values[first + j]);
    };
    if (k == first) order = sorted_indices(rows.length, is_less);
    return returns_indices ? order[k - first] : rows.values[first + order[k - first]];
  }));
}

inline Array bincount(const Arrays& x) {
  Shape bins = to_integers(x[0]);
  Array weights = x[1].is_none() ? scalar(INTEGERS, 1L) : reshaped(x[1], {-1});
  weights = broadcast(weights, {x[0].size()});
  int64_t length = to_integer(x[2]);
  for (int64_t bin : bins) {
    if (bin < 0) spec_error("`bincount` has no bins below 0");
    length = std::max(length, bin + 1);
  }
  Array counts(type_for(Returns::number, {weights}), {length});
  for (size_t k = 0; k < bins.size(); k++) counts.set(bins[k], add(counts[bins[k]], weights[k]));
  return counts;
}

inline Array range(const Arrays& x) {
  Range run = range_of(to_integer(x[0]), to_integer(x[1]), to_integer(x[2]));
  return tabulate(INTEGERS, {run.count}, [&](int64_t k) { return run.start + k * run.step; });
}

inline Array transpose(const Arrays& x) {
  Shape axes = counting(x[0].ndim());
  return transposed(x[0], x[1].is_none() ? Shape(axes.rbegin(), axes.rend()) : to_integers(x[1]));
}

// Moves the value at index `source(k, length)` of each row to index k.
inline Array rearranged(const Array& array, const Array& axis,
                        const std::function<int64_t(int64_t, int64_t)>& source) {
  Rows rows(array, axis);
  auto find = [&](int64_t k) {
    return rows.values.at(k - k % rows.length + source(k % rows.length, rows.length));
  };
  return rows.restored(collect(array.type, rows.values.shape, find));
}

inline Array roll(const Arrays& x) {
  if (x[2].is_none()) return reshaped(roll({reshaped(x[0], {-1}), x[1], scalar(INTEGERS, 0L)}), x[0].shape);
  Shape pairs = broadcast_shape(x[1].shape, x[2].shape);
  Shape shifts = to_integers(broadcast(x[1], pairs)), axes = to_integers(broadcast(x[2], pairs));
  Array array = x[0];
  for (size_t pair = 0; pair < axes.size(); pair++) {
    auto source = [&](int64_t k, int64_t length) {
      return floored_remainder(k - shifts[pair], length).integer;
    };
    array = rearranged(array, scalar(INTEGERS, axes[pair]), source);
  }
  return array;
}

// `concatenate` or `stack`. `x` is the axis, and then the arrays.
inline Array joined(Arrays x, bool on_new_axis) {
  Array axis = x[0];
  x.erase(x.begin());
  for (Array& array : x) {
    Shape shape = axis.is_none() ? Shape{-1} : array.shape;
    if (on_new_axis) shape.insert(shape.begin() + checked_index(to_integer(axis), array.ndim() + 1), 1);
    array = reshaped(array, shape);
  }
  int64_t along = checked_index(axis.is_none() ? 0 : to_integer(axis), x[0].ndim()), done = 0;
  Shape shape = x[0].shape;
  for (const Array& array : x) {
    if (array.ndim() == x[0].ndim()) shape[along] = array.shape[along];
    if (shape != array.shape)
      spec_error("the shapes " + to_text(x[0].shape) + " and " + to_text(array.shape) + " do not join");
    done += shape[along];
  }
  shape[along] = done;
  done = 0;
  Array made(type_for(Returns::operand, x), shape);
  for (const Array& array : x) {
    Array share = made.view(array.shape, made.strides, done * made.strides[along]);
    for (int64_t k = 0; k < array.size(); k++) share.set(k, array[k]);
    done += array.shape[along];
  }
  return made;
}

// `triu` if `side` is 1, and `tril` if it is -1.
inline Array triangle(const Arrays& x, int side) {
  if (x[0].ndim() < 2) spec_error("a triangle needs a matrix");
  int64_t columns = x[0].shape.back(), rows = x[0].shape.end()[-2], diagonal = to_integer(x[1]);
  return tabulate(type_for(Returns::operand, {x[0]}), x[0].shape, [&](int64_t k) {
    return (k % columns - k / columns % rows - diagonal) * side >= 0 ? x[0][k] : 0L;
  });
}

inline Array matmul(const Arrays& x) {
  if (!x[0].ndim() || !x[1].ndim()) spec_error("`@` needs vectors or matrices");
  Array a = x[0], b = x[1];
  if (b.ndim() > 1) {  // as [..., rows, 1, inner] and [..., 1, columns, inner]
    std::swap(b.shape.back(), b.shape.end()[-2]);
    std::swap(b.strides.back(), b.strides.end()[-2]);
    if (a.ndim() > 1) {
      b.shape.insert(b.shape.end() - 2, 1);
      b.strides.insert(b.strides.end() - 2, 0);
    }
    a.shape.insert(a.shape.end() - 1, 1);
    a.strides.insert(a.strides.end() - 1, 0);
  }
  int64_t inner = a.shape.back();
  if (inner != b.shape.back())
    spec_error("`@` cannot multiply " + to_text(x[0].shape) + " by " + to_text(x[1].shape));
  Shape shape = broadcast_shape(a.shape, b.shape);
  a = broadcast(a, shape);
  b = broadcast(b, shape);
  shape.pop_back();
  return tabulate(type_for(Returns::number, x), shape, [&](int64_t place) {
    Number total = 0L;
    for (int64_t k = place * inner; k < (place + 1) * inner; k++) total = add(total, multiply(a[k], b[k]));
    return total;
  });
}

inline Array length_of(const Array& array, int64_t axis) {
  return scalar(INTEGERS, array.shape[checked_index(axis, array.ndim())]);
}

inline Number both(Number a, Number b) { return a.real && b.real; }
inline Number either(Number a, Number b) { return a.real || b.real; }

struct Function {
  Text name;
  Array (*apply)(const Arrays&);
};

#define FUNCTION(name, expression) {name, [](const Arrays& x) -> Array { return expression; }}

inline const Function FUNCTIONS[] = {
    {"sum", sum},
    {"var", variance},
    {"softmax", softmax},
    {"cumsum", cumsum},
    {"bincount", bincount},
    {"range", range},
    {"transpose", transpose},
    {"roll", roll},
    {"matmul", matmul},
    FUNCTION("prod", reduced(x, Returns::number, multiply, scalar(INTEGERS, 1L))),
    FUNCTION("min", reduced(x, Returns::operand, least, x[3])),
    FUNCTION("max", reduced(x, Returns::operand, greatest, x[3])),
    FUNCTION("all", reduced(x, Returns::boolean, both, scalar(BOOLEANS, true))),
    FUNCTION("any", reduced(x, Returns::boolean, either, scalar(BOOLEANS, false))),
    FUNCTION("mean", mean(x[0], x[1], x[2])),
    FUNCTION("std", elementwise("sqrt", {variance(x)})),
    FUNCTION("argmin", index_of_best(x, least)),
    FUNCTION("argmax", index_of_best(x, greatest)),
    FUNCTION("sort", sorted(x, false)),
    FUNCTION("argsort", sorted(x, true)),
    FUNCTION("flip", rearranged(x[0], x[1], [](int64_t k, int64_t length) { return length - 1 - k; })),
    FUNCTION("reshape", reshaped(x[0], to_integers(x[1]))),
    FUNCTION("ravel", reshaped(x[0], {-1})),
    FUNCTION("concatenate", joined(x, false)),
    FUNCTION("stack", joined(x, true)),
    FUNCTION("tril", triangle(x, -1)),
    FUNCTION("triu", triangle(x, 1)),
    FUNCTION("bits", bits_of(x[0])),
    FUNCTION("shape", from_integers(x[0].shape)),
    FUNCTION("len", length_of(x[0], 0)),
    FUNCTION("size", x[1].is_none() ? scalar(INTEGERS, x[0].size()) : length_of(x[0], to_integer(x[1]))),
};

}  // namespace specrun
