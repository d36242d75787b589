// `array[keys]`, with NumPy's meaning. As in a spec, a slice beyond its array is a mistake.
#pragma once

#include "arrays.h"

namespace specrun {

// An index, an index array, a mask or `None` has one value. A slice has three, and `...` none.
using Key = std::vector<Array>;

inline int axes_used(const Key& key) {
  if (key.size() != 1) return key.size() == 3;
  return key[0].type.kind == Kind::boolean ? key[0].ndim() : !key[0].is_none();
}

inline bool picks(const Key& key) { return key.size() == 1 && !key[0].is_none(); }
inline bool gathers(const Key& key) {
  return picks(key) && (key[0].ndim() || key[0].type.kind == Kind::boolean);
}

struct Range {
  int64_t start, step, count;
};

inline Range range_of(int64_t start, int64_t stop, int64_t step) {
  if (!step) mistake("a step cannot be 0");
  return {start, step, std::max((stop - start + step - (step > 0 ? 1 : -1)) / step, 0L)};
}

inline Range slice_of(const Key& key, int64_t length) {
  int64_t step = key[2].is_none() ? 1 : one_whole(key[2]), low = step < 0 ? -1 : 0, high = length + low;
  int64_t ends[] = {step < 0 ? high : low, step < 0 ? low : high};
  bool only_trims =
      (key[0].is_none() || one_whole(key[0]) >= 0) && (key[1].is_none() || one_whole(key[1]) < 0);
  for (int side : {0, 1}) {
    if (key[side].is_none()) continue;
    int64_t end = one_whole(key[side]);
    if (std::abs(end) > length && (length || !only_trims))
      mistake(format("a slice reaches %ld, beyond %ld values", end, length));
    ends[side] = std::clamp(end < 0 ? end + length : end, low, high);
  }
  return range_of(ends[0], ends[1], step);
}

// How many bytes away each value lies that an index, an index array or a mask picks, from this axis on.
inline Array offsets_of(const Array& key, const Array& array, int axis) {
  if (key.type.kind != Kind::boolean) {
    Shape places = wholes_in(key);
    return tabulate(WHOLES, key.shape,
                    [&](int64_t k) { return place_in(places[k], array.shape[axis]) * array.strides[axis]; });
  }
  auto under = [&](const Shape& all) { return Shape(all.begin() + axis, all.begin() + axis + key.ndim()); };
  Array masked = array.view(under(array.shape), under(array.strides));
  if (masked.shape != key.shape)
    mistake("a mask of shape " + show(key.shape) + " cannot pick from " + show(masked.shape));
  Shape found;
  for (int64_t k = 0; k < key.size(); k++)
    if (key[k].whole) found.push_back(masked.at(k) - masked.first);
  return tabulate(WHOLES, {int64_t(found.size())}, [&](int64_t k) { return found[k]; });
}

// The axes of `offsets` come to stand at `place` among those of `rest`.
inline Array gathered(Array rest, Array offsets, int place) {
  rest.shape.insert(rest.shape.begin() + place, offsets.shape.begin(), offsets.shape.end());
  rest.strides.insert(rest.strides.begin() + place, offsets.ndim(), 0);
  offsets.strides.insert(offsets.strides.begin(), place, 0);
  offsets.strides.resize(rest.ndim());
  offsets.shape = rest.shape;
  return collect(rest.type, rest.shape, [&](int64_t k) { return rest.at(k) + int64_t(offsets[k].whole); });
}

inline Array indexed(const Array& array, std::vector<Key> keys) {
  int spare = array.ndim(), axis = 0, place = -1;
  bool has_dots = false, is_gather = false, is_parted = false;
  for (const Key& key : keys) {
    spare -= axes_used(key);
    has_dots |= key.empty();
    is_gather |= gathers(key);
  }
  if (spare < 0) mistake("there are more indices than axes");
  if (!has_dots) keys.emplace_back();
  Array rest = array.view({}, {}), offsets = single(WHOLES, 0L);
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
    } else if (!picks(key)) {
      keep(1, 0);
    } else {
      Array more = offsets_of(key[0], array, axis);
      Shape shape = joint_shape(offsets.shape, more.shape);
      Array a = spread(offsets, shape), b = spread(more, shape);
      offsets = tabulate(WHOLES, shape, [&](int64_t k) { return a[k].whole + b[k].whole; });
      place = place < 0 ? rest.ndim() : is_parted ? 0 : place;
    }
    is_parted |= place >= 0 && !picks(key);
    axis += axes_used(key);
  }
  return is_gather ? gathered(rest, offsets, place)
                   : rest.view(rest.shape, rest.strides, int64_t(offsets[0].whole));
}

}  // namespace specrun
