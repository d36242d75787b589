// `array[keys]`, as in NumPy, except that a slice that reaches past the array is an error.
#pragma once

#include "arrays.h"

namespace specrun {

// One key between the brackets: three values for a slice, none for `...`, and one for an index, an index
// array, a mask or `None`.
using Key = std::vector<Array>;

inline int axes_used(const Key& key) {
  if (key.size() != 1) return key.size() == 3;
  return key[0].type.kind == Kind::boolean ? key[0].ndim() : !key[0].is_none();
}

inline bool selects(const Key& key) { return key.size() == 1 && !key[0].is_none(); }
inline bool gathers(const Key& key) {
  return selects(key) && (key[0].ndim() || key[0].type.kind == Kind::boolean);
}

struct Range {
  int64_t start, step, count;
};

inline Range range_of(int64_t start, int64_t stop, int64_t step) {
  if (!step) spec_error("a step cannot be 0");
  return {start, step, std::max((stop - start + step - (step > 0 ? 1 : -1)) / step, 0L)};
}

inline Range slice_of(const Key& key, int64_t length) {
  int64_t step = key[2].is_none() ? 1 : to_integer(key[2]), low = step < 0 ? -1 : 0, high = length + low;
  int64_t ends[] = {step < 0 ? high : low, step < 0 ? low : high};
  bool only_trims =
      (key[0].is_none() || to_integer(key[0]) >= 0) && (key[1].is_none() || to_integer(key[1]) < 0);
  for (int side : {0, 1}) {
    if (key[side].is_none()) continue;
    int64_t end = to_integer(key[side]);
    if (std::abs(end) > length && (length || !only_trims))
      spec_error(format("a slice reaches %ld, beyond %ld values", end, length));
    ends[side] = std::clamp(end < 0 ? end + length : end, low, high);
  }
  return range_of(ends[0], ends[1], step);
}

// The byte offset of each value that an index, an index array or a mask selects, starting at `axis`.
inline Array offsets_of(const Array& key, const Array& array, int axis) {
  if (key.type.kind != Kind::boolean) {
    Shape places = to_integers(key);
    return tabulate(INTEGERS, key.shape, [&](int64_t k) {
      return checked_index(places[k], array.shape[axis]) * array.strides[axis];
    });
  }
  auto under = [&](const Shape& all) { return Shape(all.begin() + axis, all.begin() + axis + key.ndim()); };
  Array masked = array.view(under(array.shape), under(array.strides));
  if (masked.shape != key.shape)
    spec_error("a mask of shape " + to_text(key.shape) + " cannot pick from " + to_text(masked.shape));
  Shape found;
  for (int64_t k = 0; k < key.size(); k++)
    if (key[k].integer) found.push_back(masked.at(k) - masked.first);
  return from_integers(found);
}

// Copies the values at `offsets`, whose axes are inserted into those of `rest` at `place`.
inline Array gathered(Array rest, Array offsets, int place) {
  rest.shape.insert(rest.shape.begin() + place, offsets.shape.begin(), offsets.shape.end());
  rest.strides.insert(rest.strides.begin() + place, offsets.ndim(), 0);
  offsets.strides.insert(offsets.strides.begin(), place, 0);
  offsets.strides.resize(rest.ndim());
  offsets.shape = rest.shape;
  return collect(rest.type, rest.shape, [&](int64_t k) { return rest.at(k) + int64_t(offsets[k].integer); });
}

inline Array indexed(const Array& array, std::vector<Key> keys) {
  int spare = array.ndim(), axis = 0, place = -1;
  bool has_dots = false, is_gather = false, is_separated = false;
  for (const Key& key : keys) {
    spare -= axes_used(key);
    has_dots |= key.empty();
    is_gather |= gathers(key);
  }
  if (spare < 0) spec_error("there are more indices than axes");
  if (!has_dots) keys.emplace_back();
  Array rest = array.view({}, {}), offsets = scalar(INTEGERS, 0L);
  auto keep = [&](int64_t length, int64_t stride) {
    rest.shape.push_back(length), rest.strides.push_back(stride);
  };
  for (const Key& key : keys) {
    if (key.empty()) {
      for (; spare--; axis++) keep(array.shape[axis], array.strides[axis]);
    } else if (key.size() == 3) {
      Range range = slice_of(key, array.shape[axis]);
      rest.first += range.start * array.strides[axis];
      keep(range.count, range.step * array.strides[axis]);
    } else if (!selects(key)) {
      keep(1, 0);
    } else {
      Array more = offsets_of(key[0], array, axis);
      Shape shape = broadcast_shape(offsets.shape, more.shape);
      Array a = broadcast(offsets, shape), b = broadcast(more, shape);
      offsets = tabulate(INTEGERS, shape, [&](int64_t k) { return a[k].integer + b[k].integer; });
      place = place < 0 ? rest.ndim() : is_separated ? 0 : place;
    }
    is_separated |= place >= 0 && !selects(key);
    axis += axes_used(key);
  }
  return is_gather ? gathered(rest, offsets, place)
                   : rest.view(rest.shape, rest.strides, int64_t(offsets[0].integer));
}

}  // namespace specrun
