// Arrays on the host: stored bytes, the numbers that they stand for, and views of them.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>

#include "case.h"

namespace specrun {

using Whole = __int128;
using Bits = unsigned __int128;

struct Finding {
  std::string kind, message, where = "", buffer = "";
};

inline std::string format(Text pattern, ...) {
  va_list values;
  va_start(values, pattern);
  char* text = nullptr;
  int length = vasprintf(&text, pattern, values);
  va_end(values);
  std::unique_ptr<char, void (*)(void*)> owner(text, free);
  return length < 0 ? pattern : text;
}

[[noreturn]] inline void mistake(const std::string& message) { throw Finding{"spec", message}; }
inline bool same(Text a, Text b) { return !strcmp(a, b); }

inline std::string from_hex(Text hex) {
  std::string content;
  for (; *hex; hex += 2) content += char(std::stoi(std::string(hex, 2), nullptr, 16));
  return content;
}

inline std::string read_rest(FILE* file) {
  std::string content;
  char piece[1 << 16];
  while (size_t length = fread(piece, 1, sizeof piece, file)) content.append(piece, length);
  return content;
}

// Where the exported files lie.
inline std::string folder;

inline std::string read_file(Text name) {
  FILE* file = fopen((folder + name).c_str(), "rb");
  if (!file)
    mistake(format("`%s%s` cannot be read. Keep the program beside its folders.", folder.c_str(), name));
  std::string content = read_rest(file);
  fclose(file);
  return content;
}

// The types that formulas compute in.
inline const Type TRUTHS{"bool", Kind::boolean, 1}, WHOLES{"whole", Kind::integer, 16};
inline const Type REALS{"real", Kind::real, 8, 52, -1022, 1e-12};

inline bool is_float(const Type& type) { return type.kind == Kind::real || type.kind == Kind::complex; }

// The type of a complex number's halves, or else the type itself.
inline Type half_of(Type type) {
  if (type.kind == Kind::complex) {
    type.kind = Kind::real;
    type.size /= 2;
  }
  return type;
}

struct Number {
  bool is_whole;
  Whole whole;
  double real;

  Number(double value) : is_whole(false), whole(0), real(value) {}
  Number(Whole value) : is_whole(true), whole(value), real(double(value)) {}
  Number(int64_t value) : Number(Whole(value)) {}
  Number(bool value) : Number(Whole(value)) {}
  bool operator<(const Number& other) const {
    return is_whole && other.is_whole ? whole < other.whole : real < other.real;
  }
  bool operator==(const Number& other) const {
    return is_whole && other.is_whole ? whole == other.whole : real == other.real;
  }
};

inline Bits bits_at(const char* address, int size) {
  Bits bits = 0;
  memcpy(&bits, address, size);
  return bits;
}

// The bits of a small float's infinity, without the sign. f8e4m3 has none, and keeps these for NaN.
inline int top_of(const Type& type) {
  int sign = 1 << (8 * type.size - 1);
  return same(type.name, "f8e4m3") ? sign - 1 : sign - (1 << type.mantissa);
}

inline double decode_small(const Type& type, int bits) {
  int sign = 1 << (8 * type.size - 1), rest = bits & (sign - 1), unit = 1 << type.mantissa;
  int exponent = std::max(rest / unit, 1) - 1;
  double size = std::ldexp(rest - exponent * unit, exponent + type.min_exponent - type.mantissa);
  if (rest >= top_of(type)) size = rest % unit ? NAN : INFINITY;
  return bits & sign ? -size : size;
}

// Rounds to nearest. The f8 types saturate, as CUDA's conversions do.
inline int encode_small(const Type& type, double value) {
  int sign = 1 << (8 * type.size - 1), top = top_of(type), unit = 1 << type.mantissa, rest = top;
  if (std::isfinite(value)) {
    int exponent = value ? std::max(std::ilogb(value), type.min_exponent) : type.min_exponent;
    int steps = int(std::nearbyint(std::ldexp(std::fabs(value), type.mantissa - exponent)));
    rest = std::min((exponent - type.min_exponent) * unit + steps, type.size == 1 ? top - 1 : top);
  } else if (std::isnan(value)) {
    rest = top | unit / 2;
  } else if (top % unit) {
    rest = top - 1;
  }
  return std::signbit(value) ? sign | rest : rest;
}

inline Number decode(const Type& type, const char* address) {
  Bits bits = bits_at(address, type.size);
  int spare = 128 - 8 * type.size;
  switch (type.kind) {
    case Kind::boolean: return bits != 0;
    case Kind::integer: return Whole(bits << spare) >> spare;
    case Kind::natural: return Whole(bits);
    case Kind::real: break;
    default: mistake(format("a value of type %s is not a plain number", type.name));
  }
  if (type.size < 4) return decode_small(type, int(bits));
  float single;
  double twice;
  memcpy(&single, &bits, 4);
  memcpy(&twice, &bits, 8);
  return type.size == 4 ? double(single) : twice;
}

// Floats round, and whole numbers wrap.
inline void encode(const Type& type, Number number, char* address) {
  Bits bits = type.kind == Kind::boolean ? number.real != 0 : number.whole;
  float single = float(number.real);
  if (is_float(type)) {
    int size = half_of(type).size;
    bits = size < 4 ? encode_small(type, number.real) : 0;
    if (size >= 4) memcpy(&bits, size == 4 ? static_cast<void*>(&single) : &number.real, size);
  } else if (!number.is_whole && type.kind != Kind::boolean) {
    if (!(std::fabs(number.real) < 0x1p127))
      mistake(format("`%s` has no value for %g", type.name, number.real));
    bits = Whole(number.real);
  }
  memcpy(address, &bits, type.size);
}

inline int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t length : shape) count *= length;
  return count;
}

inline Shape strides_of(const Shape& shape, int64_t size) {
  Shape strides = shape;
  for (size_t axis = shape.size(); axis--; size *= shape[axis]) strides[axis] = size;
  return strides;
}

inline std::string show(const Shape& shape) {
  std::string text;
  for (int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

inline Shape index_of(int64_t flat, Shape shape) {
  for (size_t axis = shape.size(); axis--;) {
    int64_t length = shape[axis];
    shape[axis] = flat % length;
    flat /= length;
  }
  return shape;
}

// As NumPy's: `strides` count bytes, and views share their `content`.
struct Array {
  Type type;
  Shape shape, strides;
  std::shared_ptr<std::string> content;
  char* first = nullptr;

  Array() = default;
  Array(Type type, Shape shape) : Array(type, shape, std::string(count_of(shape) * type.size, '\0')) {}
  Array(Type type, Shape shape, std::string bytes)
      : type(type),
        shape(shape),
        strides(strides_of(shape, type.size)),
        content(new std::string(std::move(bytes))),
        first(content->data()) {
    if (int64_t(content->size()) != size() * type.size)
      mistake("a data file does not have the size that it had");
  }

  bool is_none() const { return type.kind == Kind::none; }
  int ndim() const { return int(shape.size()); }
  int64_t size() const { return count_of(shape); }
  Number operator[](int64_t flat) const { return decode(type, at(flat)); }
  void set(int64_t flat, Number number) { encode(type, number, at(flat)); }

  char* at(int64_t flat) const {
    char* address = first;
    const int64_t *lengths = shape.data(), *steps = strides.data();
    for (int axis = ndim(); axis--; flat /= lengths[axis]) address += flat % lengths[axis] * steps[axis];
    return address;
  }

  Array view(const Shape& new_shape, const Shape& new_strides, int64_t offset = 0) const {
    Array other = *this;
    other.shape = new_shape;
    other.strides = new_strides;
    other.first += offset;
    return other;
  }
};

template <class Make>
Array tabulate(Type type, const Shape& shape, Make make) {
  Array made(type, shape);
  for (int64_t k = 0, size = made.size(); k < size; k++) made.set(k, make(k));
  return made;
}

// A copy of the stored values at some addresses.
template <class Find>
Array collect(Type type, const Shape& shape, Find find) {
  Array made(type, shape);
  for (int64_t k = 0, size = made.size(); k < size; k++) memcpy(made.at(k), find(k), type.size);
  return made;
}

inline Array single(Type type, Number number) {
  Array made(type, {});
  made.set(0, number);
  return made;
}

inline int64_t one_whole(const Array& array) {
  if (array.size() != 1 || array[0].real != std::floor(array[0].real) || std::fabs(array[0].real) > 0x1p62)
    mistake("one whole number is needed here");
  return array[0].is_whole ? int64_t(array[0].whole) : int64_t(array[0].real);
}

inline Shape wholes_in(const Array& array) {
  Shape wholes;
  for (int64_t k = 0; k < array.size(); k++) wholes.push_back(one_whole(single(REALS, array[k])));
  return wholes;
}

inline int64_t place_in(int64_t index, int64_t length) {
  if (index < -length || index >= length) mistake(format("index %ld is beyond %ld values", index, length));
  return index < 0 ? index + length : index;
}

inline Shape joint_shape(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  Shape joint = a;
  for (size_t axis = 0, skipped = a.size() - b.size(); axis < b.size(); axis++) {
    int64_t& length = joint[skipped + axis];
    if (length == 1) length = b[axis];
    if (b[axis] != 1 && b[axis] != length)
      mistake("the shapes " + show(a) + " and " + show(b) + " do not agree");
  }
  return joint;
}

inline Array spread(const Array& array, const Shape& shape) {
  if (joint_shape(array.shape, shape) != shape)
    mistake(show(array.shape) + " does not fit in " + show(shape));
  Shape strides(shape.size());
  for (int axis = 0; axis < array.ndim(); axis++)
    strides[shape.size() - array.ndim() + axis] = array.shape[axis] == 1 ? 0 : array.strides[axis];
  return array.view(shape, strides);
}

inline Array reshaped(const Array& array, Shape shape) {
  if (shape == array.shape) return array;
  if (int64_t known = count_of(shape); known < 0)
    std::replace(shape.begin(), shape.end(), -1L, array.size() / -known);
  if (count_of(shape) != array.size()) mistake(show(array.shape) + " cannot be reshaped to " + show(shape));
  return collect(array.type, shape, [&](int64_t k) { return array.at(k); });
}

inline Array transposed(const Array& array, const Shape& axes) {
  Shape shape, strides, seen(array.ndim());
  for (int64_t axis : axes) {
    seen[axis = place_in(axis, array.ndim())]++;
    shape.push_back(array.shape[axis]);
    strides.push_back(array.strides[axis]);
  }
  if (seen != Shape(array.ndim(), 1)) mistake("each axis must be named once");
  return array.view(shape, strides);
}

}  // namespace specrun
