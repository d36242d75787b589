// Replaces support/gpu.cpp in tests: it reads the results that the cpu device left in files.
#include "layout.h"
#include "verdict.h"

namespace specrun {

struct Replay : Session {
  const Case& c;
  int run, launched = 0;

  Replay(const Case& c, bool second) : c(c), run(second) {}
  std::string recorded(Text name) { return read_file(format("%d-%d-%s", run, launched, name).c_str()); }
  void finish() override {}

  void launch(const Launch&) override {
    launched++;
    printed = recorded("printed");
    if (std::string fault = recorded("fault"); !fault.empty()) throw Finding{fault, "on the cpu device"};
  }

  Array read(Text name) override {
    for (const Item& item : c.items)
      if (same(item.name, name))
        return {item.type, item.shape, item.layout.span ? dense(item, recorded(name)) : recorded(name)};
    spec_error("no such buffer");
  }

  // The file has the buffer's form in memory, with zeros in its gaps.
  static std::string dense(const Item& item, const std::string& image) {
    std::string values = gather(item, image), zeros(item.layout.span, '\0'), again = zeros;
    scatter(item, values, again);
    if (again != image || changed_gap(item, zeros, image) >= 0) spec_error("the layout differs from specrun's");
    return values;
  }
};

int run(const Case& c, int, char**) {
  return conclude(c,
                  run_case(c, [](const Case& c, bool second) -> Session* { return new Replay(c, second); }));
}

}  // namespace specrun
