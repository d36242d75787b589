// The types and functions with which case.cpp describes a case: its data, its launches and its checks.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace specrun {

using Shape = std::vector<int64_t>;
using Text = const char*;

enum class Kind { none, boolean, integer, unsigned_integer, real, complex, structure };

// An element type. types.h defines one for each scalar type of a spec.
struct Type {
  Text name = "none";
  Kind kind = Kind::none;
  int size = 0;
  uint64_t poison[2] = {};  // the first 8 bytes of the poison value, for the first run and for the rerun
  int mantissa = 0;         // the number of stored mantissa bits of a float
  int min_exponent = 0;     // the exponent of the smallest normal value of a float
  bool is_packed = false;   // two values share a byte of device memory, though each has its own on the host
};

// A node of a formula, which is never freed. The parts of a formula that do not depend on results were
// computed at export, and appear here as a number or a data file.
using Expr = const struct Formula*;
using Exprs = std::initializer_list<Expr>;

struct Formula {
  Text operation;
  std::vector<Expr> operands = {};
  Type type = {};
  Shape shape = {};
  Text source = "";  // a data file or a buffer
  int64_t integer = 0;
  double real = 0;
};

inline Expr op(Text name, Exprs operands = {}, const Type& type = {}) {
  return new Formula{name, operands, type};
}
inline Expr integer(int64_t value) { return new Formula{"integer", {}, {}, {}, "", value}; }
inline Expr real(double value) { return new Formula{"real", {}, {}, {}, "", 0, value}; }
inline Expr result(Text buffer) { return new Formula{"result", {}, {}, {}, buffer}; }
inline Expr stored(Text file, const Type& type, Shape shape) {
  return new Formula{"stored", {}, type, shape, file};
}
inline Expr field(Expr structs, int64_t offset, const Type& type, Shape shape) {
  return new Formula{"field", {structs}, type, shape, "", offset};
}

// The arguments of `cuTensorMapEncodeTiled`. Each list has the last axis first, and `strides` are in bytes.
struct TensorMap {
  Text type = "";
  std::vector<uint64_t> shape = {}, strides = {};
  std::vector<uint32_t> box = {}, element_strides = {};
  int swizzle = 0;
  bool fills_nan = false;
};

// A pointer, a texture or surface handle, or a tensor map. Its value is known only once the program runs.
struct Reference {
  enum { pointer, texture, surface, tensor_map } kind;
  Text source;
  int64_t offset = 0;
  Text filter = "point", address = "clamp", coords = "pixel", read = "element";
  TensorMap tiling = {};

  size_t size() const { return kind == tensor_map ? 128 : 8; }
};

inline Reference tensor_map(Text buffer, int64_t offset, const TensorMap& tiling) {
  Reference reference{Reference::tensor_map, buffer, offset};
  reference.tiling = tiling;
  return reference;
}

// Says that the bytes at `offset` must be overwritten with the value of a reference.
struct Relocation {
  int64_t offset;
  Reference target;
};

struct Argument {
  std::string bytes;
  std::vector<Relocation> relocations;
};

inline std::string from_hex(Text hex) {
  std::string content;
  for (; *hex; hex += 2) content += char(std::stoi(std::string(hex, 2), nullptr, 16));
  return content;
}

inline Argument bytes(Text hex, std::vector<Relocation> relocations = {}) {
  return {from_hex(hex), relocations};
}
inline Argument handle(Reference target) { return {std::string(target.size(), '\0'), {{0, target}}}; }
inline Argument pointer(Text buffer, int64_t offset = 0) {
  return handle({Reference::pointer, buffer, offset});
}

template <class T>
Argument value(T number) {
  return {std::string(reinterpret_cast<const char*>(&number), sizeof number), {}};
}

// A kernel or variable. It has an `address` if nvcc compiled it, or else a `symbol` in a PTX or cubin `file`.
struct Symbol {
  Text name = nullptr;
  const void* address = nullptr;
  Text file = nullptr;
  Text symbol = nullptr;
};

// Where the values of a buffer with strides, an offset or a 4-bit type are in its `span` bytes of memory: in runs
// of `run` bytes from `start` on, which repeat along axes with these `counts` and `strides` in bytes.
struct Layout {
  int64_t span = 0, start = 0, run = 0;
  Shape counts = {}, strides = {};
};

// A buffer, or a CUDA array if it has an `extent`. With no `file` it is an output, and starts as `poison`.
struct Item {
  Text name, where;
  Type type;
  Shape shape;
  int64_t element_size;
  Text file = nullptr;
  Text poison[2] = {};
  std::vector<Relocation> relocations = {};
  Symbol variable = {};
  Layout layout = {};
  Shape extent = {};
  bool layered = false, has_surface = false;
};

struct Dim3 {
  unsigned x = 0, y = 0, z = 0;
};

struct Launch {
  Symbol kernel;
  Text where;
  Dim3 grid, block;
  size_t shared = 0;
  Dim3 cluster = {};
  bool cooperative = false;
  size_t stack = 1024;  // CUDA's default
  double timeout;
  std::vector<Argument> arguments;
};

// One scalar field of the values that an `expect` compares.
struct ComparedField {
  Text name;
  Expr got, expected;
  // `rtol`, `atol`, `ulp` and `decimals`, as specrun computed them. Empty if every bit must match.
  std::vector<Expr> tolerance = {};
  // Set if the default `atol` depends on results, so that the program has to complete it.
  bool estimates_atol = false;
  // The values before any launch. If given, they must not already pass the check.
  Expr initial = {};
};

// Results that a check reads, with the text that names them in the spec.
struct NamedView {
  Text name;
  Expr values;
};

// An `assert` if it has a `condition`, and otherwise an `expect`.
struct Check {
  Text text, where;
  Text kind = "mismatch";
  Text known_failure = nullptr;  // the message of a failure found at export, such as a missing golden
  Expr condition = {};
  Expr target = {};  // the checked view, whose shape `i` and `index(k)` count over
  std::vector<ComparedField> fields = {};
  double allow_count = 0, allow_percent = 0;
  bool any_order = false;
  bool broadcasts = false;             // the expected values are repeated to fill the target
  bool has_dynamic_size = false;       // results decide how many values the target has
  bool blames_results = false;         // other results can be evaluated, so an evaluation error is a failure
  int64_t element_size = 0;            // the size of a vector or struct, whose components have an `atol` each
  std::vector<NamedView> reads = {};   // the results that a kernel must have written
  std::vector<NamedView> counts = {};  // the results that say where the target ends
};

// A launch, or, if it has a `label`, the checks that follow a launch.
struct Step {
  Launch launch;
  Text label;
  std::vector<Check> checks;
};

struct Case {
  Text id = "";
  std::vector<Item> items;
  std::vector<Step> steps;
  std::vector<Check> at_the_end, read_only;
  Text fault = nullptr, fault_buffer = nullptr;
  Text printed = nullptr;
  Text xfail = nullptr;
  std::vector<Text> xfail_kinds;
  int least_compute = 0;
  uint64_t least_memory = 0;

  void launch(const Launch& launch) { steps.push_back({launch, nullptr, {}}); }
  void check_after(Text label, const std::vector<Check>& checks) { steps.push_back({{}, label, checks}); }
};

// Runs the case, prints the verdict and returns the exit code.
int run(const Case& description, int argc, char** argv);

}  // namespace specrun
