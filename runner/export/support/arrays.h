// Arrays on the host, modeled on NumPy's: their stored bytes, the numbers in them, and views of them.
#pragma once

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>

#include "case.h"

namespace specrun {

using Integer = __int128;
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

[[noreturn]] inline void spec_error(const std::string& message) { throw Finding{"spec", message}; }
inline bool same(Text a, Text b) { return !strcmp(a, b); }

inline std::string read_rest(FILE* file) {
  std::string content;
  char piece[1 << 16];
  while (size_t length = fread(piece, 1, sizeof piece, file)) content.append(piece, length);
  return content;
}

// The folder that contains the exported files.
inline std::string folder;

inline std::string read_file(Text name) {
  FILE* file = fopen((folder + name).c_str(), "rb");
  if (!file)
    spec_error(format("`%s%s` cannot be read. Keep the program beside its folders.", folder.c_str(), name));
  std::string content = read_rest(file);
  fclose(file);
  return content;
}

// The types that formulas compute in.
inline const Type BOOLEANS{"bool", Kind::boolean, 1}, INTEGERS{"integer", Kind::integer, 16};
inline const Type REALS{"real", Kind::real, 8, {}, 52, -1022};

inline bool is_float(const Type& type) { return type.kind == Kind::real || type.kind == Kind::complex; }

// The type of a complex number's real and imaginary parts. Any other type is returned unchanged.
inline Type real_type(Type type) {
  if (type.kind == Kind::complex) type.kind = Kind::real, type.size /= 2;
  return type;
}

// An exact integer or a double. `real` is set for both.
struct Number {
  bool is_integer;
  Integer integer;
  double real;

  Number(double value) : is_integer(false), integer(0), real(value) {}
  Number(Integer value) : is_integer(true), integer(value), real(double(value)) {}
  Number(int64_t value) : Number(Integer(value)) {}
  Number(bool value) : Number(Integer(value)) {}
  bool operator<(const Number& other) const {
    return is_integer && other.is_integer ? integer < other.integer : real < other.real;
  }
  bool operator==(const Number& other) const {
    return is_integer && other.is_integer ? integer == other.integer : real == other.real;
  }
};

inline Bits bits_at(const char* address, int size) {
  Bits bits = 0;
  memcpy(&bits, address, size);
  return bits;
}

// f8e8m0 is a power of two: it has neither a mantissa nor a sign.
inline bool is_power_of_two(const Type& type) { return !type.mantissa; }

inline Bits sign_bit(const Type& type) {
  return Bits(1) << (type.is_packed ? 3 : 8 * type.size - !is_power_of_two(type));
}

// The bits of +infinity in a float of up to 16 bits. For one without infinity, they follow its largest value's.
inline int infinity_bits(const Type& type) {
  int sign = int(sign_bit(type));
  return type.is_packed ? sign : same(type.name, "f8e4m3") ? sign - 1 : sign - (1 << type.mantissa);
}

inline double decode_small(const Type& type, int bits) {
  if (is_power_of_two(type)) return bits == 255 ? NAN : std::ldexp(1, bits + type.min_exponent);
  int sign = int(sign_bit(type)), rest = bits & (sign - 1), unit = 1 << type.mantissa;
  int exponent = std::max(rest / unit, 1) - 1;
  double size = std::ldexp(rest - exponent * unit, exponent + type.min_exponent - type.mantissa);
  if (rest >= infinity_bits(type)) size = rest % unit ? NAN : INFINITY;
  return bits & sign ? -size : size;
}

// Rounds to nearest. The f8 types saturate, as CUDA's conversions do.
inline int encode_small(const Type& type, double value) {
  if (is_power_of_two(type))
    return value >= 0 ? std::ilogb(std::clamp(value, 0x1p-127, 0x1p127) * 4 / 3) - type.min_exponent : 255;
  if (type.is_packed) value = std::isnan(value) ? 6 : std::clamp(value, -6.0, 6.0);
  int sign = int(sign_bit(type)), top = infinity_bits(type), unit = 1 << type.mantissa, rest = top;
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
    case Kind::integer: return Integer(bits << spare) >> spare;
    case Kind::unsigned_integer: return Integer(type.is_packed ? bits & 15 : bits);
    case Kind::real: break;
    default: spec_error(format("a value of type %s is not a plain number", type.name));
  }
  if (type.size < 4) return decode_small(type, int(bits));
  float narrow;
  double wide;
  memcpy(&narrow, &bits, 4);
  memcpy(&wide, &bits, 8);
  return type.size == 4 ? double(narrow) : wide;
}

// Stores a number in a type. Floats are rounded, and integers wrap around.
inline void encode(const Type& type, Number number, char* address) {
  Bits bits = type.kind == Kind::boolean ? number.real != 0 : number.integer;
  float narrow = float(number.real);
  if (is_float(type)) {
    int size = real_type(type).size;
    bits = size < 4 ? encode_small(type, number.real) : 0;
    if (size >= 4) memcpy(&bits, size == 4 ? static_cast<void*>(&narrow) : &number.real, size);
  } else if (!number.is_integer && type.kind != Kind::boolean) {
    if (!(std::fabs(number.real) < 0x1p127))
      spec_error(format("`%s` has no value for %g", type.name, number.real));
    bits = Integer(number.real);
  }
  memcpy(address, &bits, type.size);
}

inline int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies());
}

// The numbers from 0 to `length - 1`.
inline Shape counting(int64_t length) {
  Shape numbers(length);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

inline Shape strides_of(const Shape& shape, int64_t size) {
  Shape strides = shape;
  for (size_t axis = shape.size(); axis--; size *= shape[axis]) strides[axis] = size;
  return strides;
}

inline std::string to_text(const Shape& shape) {
  std::string text;
  for (int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

inline Shape index_of(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (size_t axis = shape.size(); axis--; flat /= shape[axis]) index[axis] = flat % shape[axis];
  return index;
}

// A strided array. `strides` are in bytes, and a view shares `content` with the array it is taken from.
struct Array {
  Type type;
  Shape shape, strides;
  std::shared_ptr<std::string> content;
  char* first = nullptr;

  Array() = default;
  Array(Type type, Shape shape) : Array(type, shape, std::string(count_of(shape) * type.size, '\0')) {}
  Array(Type type, Shape shape, std::string bytes)
      : type(type), shape(shape), strides(strides_of(shape, type.size)) {
    content.reset(new std::string(std::move(bytes)));
    first = content->data();
    if (int64_t(content->size()) != size() * type.size)
      spec_error("the size of a data file has changed since the export");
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

using Arrays = std::vector<Array>;

// A new array with the number `make(k)` at each flat index k.
inline Array tabulate(Type type, const Shape& shape, const std::function<Number(int64_t)>& make) {
  Array made(type, shape);
  for (int64_t k = 0, size = made.size(); k < size; k++) made.set(k, make(k));
  return made;
}

// A new array with a copy of the bytes at the address `find(k)` at each flat index k.
inline Array collect(Type type, const Shape& shape, const std::function<char*(int64_t)>& find) {
  Array made(type, shape);
  for (int64_t k = 0, size = made.size(); k < size; k++) memcpy(made.at(k), find(k), type.size);
  return made;
}

inline Array scalar(Type type, Number number) {
  return tabulate(type, {}, [&](int64_t) { return number; });
}

inline Array cast(const Array& array, const Type& type) {
  return tabulate(type, array.shape, [&](int64_t k) { return array[k]; });
}

inline Array from_integers(const Shape& numbers) {
  return tabulate(INTEGERS, {int64_t(numbers.size())}, [&](int64_t k) { return numbers[k]; });
}

inline int64_t to_integer(const Array& array) {
  if (array.size() != 1 || array[0].real != std::floor(array[0].real) || std::fabs(array[0].real) > 0x1p62)
    spec_error("one whole number is needed here");
  return array[0].is_integer ? int64_t(array[0].integer) : int64_t(array[0].real);
}

inline Shape to_integers(const Array& array) {
  Shape integers;
  for (int64_t k = 0; k < array.size(); k++) integers.push_back(to_integer(scalar(REALS, array[k])));
  return integers;
}

// Checks an index, and counts a negative one from the end.
inline int64_t checked_index(int64_t index, int64_t length) {
  if (index < -length || index >= length)
    spec_error(format("index %ld is out of range for %ld values", index, length));
  return index < 0 ? index + length : index;
}

inline Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  Shape joint = a;
  for (size_t axis = 0, skipped = a.size() - b.size(); axis < b.size(); axis++) {
    int64_t& length = joint[skipped + axis];
    if (length == 1) length = b[axis];
    if (b[axis] != 1 && b[axis] != length)
      spec_error("the shapes " + to_text(a) + " and " + to_text(b) + " do not agree");
  }
  return joint;
}

inline Array broadcast(const Array& array, const Shape& shape) {
  if (broadcast_shape(array.shape, shape) != shape)
    spec_error(to_text(array.shape) + " does not fit in " + to_text(shape));
  Shape strides(shape.size());
  for (int axis = 0; axis < array.ndim(); axis++)
    strides[shape.size() - array.ndim() + axis] = array.shape[axis] == 1 ? 0 : array.strides[axis];
  return array.view(shape, strides);
}

inline Array reshaped(const Array& array, Shape shape) {
  if (shape == array.shape) return array;
  if (int64_t known = count_of(shape); known < 0)
    std::replace(shape.begin(), shape.end(), -1L, array.size() / -known);
  if (count_of(shape) != array.size())
    spec_error(to_text(array.shape) + " cannot be reshaped to " + to_text(shape));
  return collect(array.type, shape, [&](int64_t k) { return array.at(k); });
}

inline Array transposed(const Array& array, const Shape& axes) {
  Shape shape, strides, seen(array.ndim());
  for (int64_t axis : axes) {
    seen[axis = checked_index(axis, array.ndim())]++;
    shape.push_back(array.shape[axis]);
    strides.push_back(array.strides[axis]);
  }
  if (seen != Shape(array.ndim(), 1)) spec_error("each axis must be named once");
  return array.view(shape, strides);
}

}  // namespace specrun
