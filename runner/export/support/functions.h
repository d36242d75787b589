// The functions that work on whole arrays. Each is given all its arguments, in the order of NumPy's.
#pragma once

#include "elementwise.h"
#include "indexing.h"

namespace specrun {

inline Shape counting(int64_t length) {
  Shape numbers(length);
  for (int64_t k = 0; k < length; k++) numbers[k] = k;
  return numbers;
}

inline Array listing(const Shape& wholes) {
  return tabulate(WHOLES, {int64_t(wholes.size())}, [&](int64_t k) { return wholes[k]; });
}

// An array with some axes moved to the end, so that each lane along them is `length` values in a row.
struct Lanes {
  Array values;
  Shape order, outer, kept;
  int64_t length = 1;

  Lanes(const Array& array, const Array& axis) : kept(array.shape) {
    Shape axes = axis.is_none() ? counting(array.ndim()) : wholes_in(axis);
    for (int64_t& each : axes) {
      each = place_in(each, array.ndim());
      length *= kept[each];
      kept[each] = 1;
    }
    std::sort(axes.begin(), axes.end());
    for (int64_t each : counting(array.ndim())) {
      if (!std::count(axes.begin(), axes.end(), each)) {
        order.push_back(each);
        outer.push_back(array.shape[each]);
      }
    }
    order.insert(order.end(), axes.begin(), axes.end());
    values = transposed(array, order);
  }

  // Values laid out as `values` are, with the axes back in their places.
  Array restored(const Array& moved) const {
    Shape inverse = order;
    for (size_t k = 0; k < order.size(); k++) inverse[order[k]] = k;
    return transposed(moved, inverse);
  }
};

// In NumPy's order, so that a sum here equals one that was worked out at export, to the last bit.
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

// `x` is the array, the axes and `keepdims`. With no `start`, a lane must have a value.
inline Array folded(const Arrays& x, Gives gives, Number (*combine)(Number, Number), const Array& start) {
  Lanes lanes(x[0], x[1]);
  if (!lanes.length && start.is_none()) mistake("there are no values to choose from");
  bool is_pairwise =
      combine == add && is_float(x[0].type) && x[0].ndim() && lanes.order.back() == x[0].ndim() - 1;
  Type type = type_for(gives, {x[0], start.is_none() ? x[0] : start});
  return tabulate(type, one_whole(x[2]) ? lanes.kept : lanes.outer, [&](int64_t lane) -> Number {
    int64_t first = lane * lanes.length;
    if (is_pairwise) return pairwise_sum(lanes.values, first, lanes.length);
    Number total = start.is_none() ? lanes.values[first] : start[0];
    for (int64_t k = 0; k < lanes.length; k++) total = combine(total, lanes.values[first + k]);
    return total;
  });
}

inline Array sum(const Arrays& x) { return folded(x, Gives::number, add, single(WHOLES, 0L)); }

inline Array mean(const Array& array, const Array& axis, const Array& keepdims, int64_t ddof = 0) {
  int64_t count = std::max(Lanes(array, axis).length - ddof, 0L);
  return elementwise("/", {sum({cast(array, REALS), axis, keepdims}), single(WHOLES, count)});
}

inline Array variance(const Arrays& x) {
  Array off = elementwise("-", {x[0], mean(x[0], x[1], single(TRUTHS, true))});
  return mean(elementwise("*", {off, off}), x[1], x[3], one_whole(x[2]));
}

inline Array softmax(const Arrays& x) {
  Array keep = single(TRUTHS, true),
        top = folded({x[0], x[1], keep}, Gives::real, greatest, single(REALS, -HUGE_VAL));
  Array powers = elementwise("exp", {elementwise("-", {x[0], top})});
  return elementwise("/", {powers, sum({powers, x[1], keep})});
}

inline Array place_of(const Arrays& x, Number (*better)(Number, Number)) {
  Lanes lanes(x[0], x[1]);
  Array best = folded(x, Gives::alike, better, {});
  return tabulate(WHOLES, best.shape, [&](int64_t lane) {
    for (int64_t k = 0;; k++)
      if (Number value = lanes.values[lane * lanes.length + k]; value == best[lane] || std::isnan(value.real))
        return k;
  });
}

// With no axis, these work along the flat data.
inline Lanes lanes_of(const Arrays& x) {
  return x[1].is_none() || !x[0].ndim() ? Lanes(reshaped(x[0], {-1}), {}) : Lanes(x[0], x[1]);
}

inline Array cumsum(const Arrays& x) {
  Lanes lanes = lanes_of(x);
  Number total = 0L;
  return lanes.restored(tabulate(type_for(Gives::number, {x[0]}), lanes.values.shape, [&](int64_t k) {
    return total = add(k % lanes.length ? total : 0L, lanes.values[k]);
  }));
}

inline bool sorts_before(Number a, Number b) { return a < b || (std::isnan(b.real) && !std::isnan(a.real)); }

// The places from 0 to `count`, in stable order. `compare` gives a negative number, zero or a positive one.
template <class Compare>
Shape order_by(int64_t count, Compare compare) {
  Shape order = counting(count);
  auto by_places = [](const void* a, const void* b, void* context) {
    int64_t i = *static_cast<const int64_t*>(a), j = *static_cast<const int64_t*>(b);
    int sign = (*static_cast<Compare*>(context))(i, j);
    return sign ? sign : (i > j) - (i < j);
  };
  if (count) qsort_r(order.data(), count, sizeof order[0], by_places, &compare);
  return order;
}

inline Array sorted(const Arrays& x, bool gives_places) {
  Lanes lanes = lanes_of(x);
  Array made(gives_places ? WHOLES : type_for(Gives::alike, {x[0]}), lanes.values.shape);
  for (int64_t first = 0; first < made.size(); first += lanes.length) {
    Shape order = order_by(lanes.length, [&](int64_t i, int64_t j) {
      Number a = lanes.values[first + i], b = lanes.values[first + j];
      return sorts_before(b, a) - sorts_before(a, b);
    });
    for (int64_t k = 0; k < lanes.length; k++)
      made.set(first + k, gives_places ? order[k] : lanes.values[first + order[k]]);
  }
  return lanes.restored(made);
}

inline Array bincount(const Arrays& x) {
  Shape bins = wholes_in(x[0]);
  Array weights = x[1].is_none() ? single(WHOLES, 1L) : reshaped(x[1], {-1});
  weights = spread(weights, {x[0].size()});
  int64_t length = one_whole(x[2]);
  for (int64_t bin : bins) {
    if (bin < 0) mistake("`bincount` has no bins below 0");
    length = std::max(length, bin + 1);
  }
  Array counts(type_for(Gives::number, {weights}), {length});
  for (size_t k = 0; k < bins.size(); k++) counts.set(bins[k], add(counts[bins[k]], weights[k]));
  return counts;
}

inline Array range(const Arrays& x) {
  int64_t start = x.size() > 1 ? one_whole(x[0]) : 0;
  Range run = range_of(start, one_whole(x[x.size() > 1]), x.size() > 2 ? one_whole(x[2]) : 1);
  return tabulate(WHOLES, {run.count}, [&](int64_t k) { return run.start + k * run.step; });
}

inline Array transpose(const Arrays& x) {
  Shape reversed = counting(x[0].ndim());
  std::reverse(reversed.begin(), reversed.end());
  return transposed(x[0], x[1].is_none() ? reversed : wholes_in(x[1]));
}

inline Array flip(const Arrays& x) {
  Array array = x[0];
  for (int64_t axis : x[1].is_none() ? counting(array.ndim()) : wholes_in(x[1])) {
    axis = place_in(axis, array.ndim());
    array.first += (array.shape[axis] - 1) * array.strides[axis];
    array.strides[axis] *= -1;
  }
  return array;
}

inline Array roll(const Arrays& x) {
  if (x[2].is_none()) return reshaped(roll({reshaped(x[0], {-1}), x[1], single(WHOLES, 0L)}), x[0].shape);
  Shape pairs = joint_shape(x[1].shape, x[2].shape);
  Shape shifts = wholes_in(spread(x[1], pairs)), axes = wholes_in(spread(x[2], pairs));
  Array array = x[0];
  for (size_t pair = 0; pair < axes.size(); pair++) {
    Lanes lanes(array, single(WHOLES, axes[pair]));
    array = lanes.restored(collect(array.type, lanes.values.shape, [&](int64_t k) {
      return lanes.values.at(k - k % lanes.length +
                             int64_t(floored_rest(k - shifts[pair], lanes.length).whole));
    }));
  }
  return array;
}

// `x` is the axis, and then the arrays.
inline Array joined(Arrays x, bool on_new_axis) {
  Array axis = x[0];
  x.erase(x.begin());
  for (Array& array : x) {
    Shape shape = axis.is_none() ? Shape{-1} : array.shape;
    if (on_new_axis) shape.insert(shape.begin() + place_in(one_whole(axis), array.ndim() + 1), 1);
    array = reshaped(array, shape);
  }
  int64_t along = place_in(axis.is_none() ? 0 : one_whole(axis), x[0].ndim()), done = 0;
  Shape shape = x[0].shape;
  for (const Array& array : x) {
    if (array.ndim() == x[0].ndim()) shape[along] = array.shape[along];
    if (shape != array.shape)
      mistake("the shapes " + show(x[0].shape) + " and " + show(array.shape) + " do not join");
    done += shape[along];
  }
  shape[along] = done;
  done = 0;
  Array made(type_for(Gives::alike, x), shape);
  for (const Array& array : x) {
    Array share = made.view(array.shape, made.strides, done * made.strides[along]);
    for (int64_t k = 0; k < array.size(); k++) share.set(k, array[k]);
    done += array.shape[along];
  }
  return made;
}

inline Array triangle(const Arrays& x, int side) {
  if (x[0].ndim() < 2) mistake("a triangle needs a matrix");
  int64_t columns = x[0].shape.back(), rows = x[0].shape.end()[-2], diagonal = one_whole(x[1]);
  return tabulate(type_for(Gives::alike, {x[0]}), x[0].shape, [&](int64_t k) {
    return (k % columns - k / columns % rows - diagonal) * side >= 0 ? x[0][k] : 0L;
  });
}

inline Array matmul(const Arrays& x) {
  if (!x[0].ndim() || !x[1].ndim()) mistake("`@` needs vectors or matrices");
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
  if (inner != b.shape.back()) mistake("`@` cannot multiply " + show(x[0].shape) + " by " + show(x[1].shape));
  Shape shape = joint_shape(a.shape, b.shape);
  a = spread(a, shape);
  b = spread(b, shape);
  shape.pop_back();
  return tabulate(type_for(Gives::number, x), shape, [&](int64_t place) {
    Number total = 0L;
    for (int64_t k = place * inner; k < (place + 1) * inner; k++) total = add(total, multiply(a[k], b[k]));
    return total;
  });
}

inline Array length_of(const Array& array, int64_t axis) {
  return single(WHOLES, array.shape[place_in(axis, array.ndim())]);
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
    {"flip", flip},
    {"roll", roll},
    {"matmul", matmul},
    FUNCTION("prod", folded(x, Gives::number, multiply, single(WHOLES, 1L))),
    FUNCTION("min", folded(x, Gives::alike, least, x[3])),
    FUNCTION("max", folded(x, Gives::alike, greatest, x[3])),
    FUNCTION("all", folded(x, Gives::truth, both, single(TRUTHS, true))),
    FUNCTION("any", folded(x, Gives::truth, either, single(TRUTHS, false))),
    FUNCTION("mean", mean(x[0], x[1], x[2])),
    FUNCTION("std", elementwise("sqrt", {variance(x)})),
    FUNCTION("argmin", place_of(x, least)),
    FUNCTION("argmax", place_of(x, greatest)),
    FUNCTION("sort", sorted(x, false)),
    FUNCTION("argsort", sorted(x, true)),
    FUNCTION("reshape", reshaped(x[0], wholes_in(x[1]))),
    FUNCTION("ravel", reshaped(x[0], {-1})),
    FUNCTION("concatenate", joined(x, false)),
    FUNCTION("stack", joined(x, true)),
    FUNCTION("tril", triangle(x, -1)),
    FUNCTION("triu", triangle(x, 1)),
    FUNCTION("bits", bits_of(x[0])),
    FUNCTION("shape", listing(x[0].shape)),
    FUNCTION("len", length_of(x[0], 0)),
    FUNCTION("size", x[1].is_none() ? single(WHOLES, x[0].size()) : length_of(x[0], one_whole(x[1]))),
};

}  // namespace specrun
