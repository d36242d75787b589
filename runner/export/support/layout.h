// Converts a buffer between its dense form, which data files and checks use, and its form in device memory.
#pragma once

#include "arrays.h"

namespace specrun {

// Calls `visit` with the offset in memory of each run of adjacent bytes, and its offset among the dense bytes.
template <class Visit>
void for_each_run(const Layout& layout, Visit visit) {
  for (int64_t run = 0, count = count_of(layout.counts); run < count; run++) {
    int64_t offset = layout.start, rest = run;
    for (size_t axis = layout.counts.size(); axis--; rest /= layout.counts[axis])
      offset += rest % layout.counts[axis] * layout.strides[axis];
    visit(offset, run * layout.run);
  }
}

// Stores dense values in the image of an allocation, and leaves its gaps as they are.
inline void scatter(const Item& item, std::string dense, std::string& image) {
  for (size_t k = 0; item.type.is_packed && k < dense.size(); k += 2)
    dense[k / 2] = char((dense[k] & 15) | dense[k + 1] << 4);  // a string ends with a zero
  for_each_run(item.layout, [&](int64_t at, int64_t from) { memcpy(&image[at], &dense[from], item.layout.run); });
}

// The dense values in the image of an allocation.
inline std::string gather(const Item& item, const std::string& image) {
  std::string dense(count_of(item.shape) * item.type.size, '\0');
  for_each_run(item.layout, [&](int64_t at, int64_t to) { memcpy(&dense[to], &image[at], item.layout.run); });
  for (size_t k = item.type.is_packed ? dense.size() : 0; k--;) {
    int half = dense[k / 2] >> k % 2 * 4 & 15;
    dense[k] = char(item.type.kind == Kind::integer && half > 7 ? half - 16 : half);
  }
  return dense;
}

// The offset of the first byte in a gap at which two images of an allocation differ, or -1.
inline int64_t changed_gap(const Item& item, const std::string& before, std::string after) {
  for_each_run(item.layout, [&](int64_t at, int64_t) { memcpy(&after[at], &before[at], item.layout.run); });
  auto differs = std::mismatch(after.begin(), after.end(), before.begin()).first;
  return differs == after.end() ? -1 : differs - after.begin();
}

}  // namespace specrun
