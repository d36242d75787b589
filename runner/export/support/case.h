// The words in which case.cpp describes a case: its data, its launches and its checks.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace specrun {

using Shape = std::vector<int64_t>;
using Text = const char*;

enum class Kind { none, boolean, integer, natural, real, complex, record };

struct Type {
  Text name = "none";
  Kind kind = Kind::none;
  int size = 0;
  int mantissa = 0;      // a float's stored bits
  int min_exponent = 0;  // of its least normal value
  double rtol = 0;       // its default tolerance
  uint64_t poison[2] = {0xa5a5a5a5a5a5a5a5, 0x5a5a5a5a5a5a5a5a};
};

// A formula, which lasts as long as the program. What does not depend on results is worked out already,
// and is a number or a file.
using Expr = const struct Formula*;

Expr op(Text operation, std::initializer_list<Expr> operands = {}, const Type& type = {});
Expr whole(int64_t value);
Expr real(double value);
Expr stored(Text file, const Type& type, std::initializer_list<int64_t> shape);
Expr result(Text buffer);
Expr field(Expr records, int64_t offset, const Type& type, std::initializer_list<int64_t> shape);

// Eight bytes that are known only on the GPU.
struct Reference {
  enum { pointer, texture, surface } kind;
  Text source;
  int64_t offset = 0;
  Text filter = "point", address = "clamp", coords = "pixel", read = "element";
};

struct Relocation {
  int64_t offset;
  Reference target;
};

struct Argument {
  std::string bytes;
  std::vector<Relocation> relocations;
};

Argument bytes(Text hex, std::vector<Relocation> relocations = {});
Argument pointer(Text buffer, int64_t offset = 0);
Argument handle(Reference target);

template <class T>
Argument value(T number) {
  return {std::string(reinterpret_cast<const char*>(&number), sizeof number), {}};
}

// A kernel or variable: compiled into this program, or else found by its symbol in a file of PTX or machine
// code.
struct Symbol {
  Text name = nullptr;
  const void* address = nullptr;
  Text file = nullptr;
  Text symbol = nullptr;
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
  double timeout;
  std::vector<Argument> arguments;
};

// What the spec says about nearness. A negative number is one that it leaves out.
struct Leeway {
  double rtol = -1, atol = -1, ulp = -1;
  int decimals = -1;
  bool exact = false;
};

// One scalar field of what is compared. `start` is what it held before any launch, unless it is an output.
struct Part {
  Text name;
  Expr got, want;
  Expr start = {};
};

// Results that a check depends on, all of which a kernel must have written.
struct Read {
  Text name;
  Expr values;
};

// An `assert` if it has a `condition`, a failure that is known already if it has a `complaint`, else an
// `expect`.
struct Check {
  Text text, where;
  Text kind = "mismatch";
  Text complaint = nullptr;
  Expr condition = {};
  Expr target = {};
  std::vector<Part> parts = {};
  Leeway leeway = {};
  bool any_order = false;
  double allow_count = 0, allow_percent = 0;
  bool spreads = false;      // the expected values are repeated to fill the target
  bool is_open = false;      // results decide how many values it covers
  int64_t element_size = 0;  // of vectors or structs, whose lanes have an `atol` each
  std::vector<Read> reads = {};
  std::vector<Read> counts = {};  // that tell where the target ends
};

// A launch, or else the checks that follow one.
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

  void add(const Item& item);
  void launch(const Launch& launch);
  void check_after(Text label, const std::vector<Check>& checks);
  void check_at_the_end(const Check& check);
  void keep_unchanged(const Check& check);
};

// Runs the case, prints the verdict and gives the exit code.
int run(const Case& description, int argc, char** argv);

}  // namespace specrun
