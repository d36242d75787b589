// Compares the results that an `expect` names with its expected values.
#pragma once

#include <map>

#include "formulas.h"

namespace specrun {

using Findings = std::vector<Finding>;
// Ascending flat indices, by the name of the results that they are in.
using IndexSets = std::map<std::string, Shape>;

inline std::string to_text(const Array& array, int64_t k) {
  if (int digits = array.type.mantissa > 23 ? 17 : 9; is_float(array.type)) {
    auto [real, imaginary] = point_at(array, k);
    return format(array.type.kind == Kind::real ? "%.*g" : "%.*g%+.*gj", digits, real, digits, imaginary);
  }
  Integer value = array[k].integer;
  bool is_negative = value < 0 && array.type.kind == Kind::integer;
  std::string text;
  for (Bits rest = is_negative ? -Bits(value) : value; rest || text.empty(); rest /= 10)
    text.insert(0, 1, '0' + rest % 10);
  return is_negative ? "-" + text : text;
}

// Converts expected values to the type and shape of the results. Floats are rounded, but an integer must fit.
inline Array fitted(const Array& given, const Array& got, const Check& check) {
  bool converts = !same(given.type.name, got.type.name);
  Array made = converts ? cast(given, got.type) : given;
  for (int64_t k = 0; converts && !is_float(got.type) && k < given.size(); k++)
    if (!(made[k] == given[k]) || (got.type.kind == Kind::unsigned_integer && given[k].real < 0))
      spec_error(format("the expected value %s does not fit %s", to_text(given, k).c_str(), got.type.name));
  if (made.shape == got.shape || made.shape == Shape{got.size()}) return reshaped(made, got.shape);
  if (check.broadcasts || !made.ndim()) return broadcast(made, got.shape);
  throw Finding{check.has_dynamic_size ? "mismatch" : "spec",
                format("`%s` has the shape %s, and should have %s", check.text, to_text(got.shape).c_str(),
                       to_text(made.shape).c_str())};
}

// The results and the expected values of one field.
struct Comparison {
  Text name;
  Array got, expected;
  Tolerance tolerance;
  Shape partner;  // for `order: any`, the expected item that each item along the first axis is paired with

  Comparison(const ComparedField& field, const Check& check, const Evaluator& evaluate)
      : name(field.name), got(evaluate(field.got)), tolerance(evaluate.each(field.tolerance)) {
    expected = fitted(evaluate(field.expected), got, check);
    int64_t components = 1;  // how many consecutive values belong to one vector or struct
    for (int axis = got.ndim();
         axis-- && (got.shape[axis] <= 1 || std::abs(got.strides[axis]) < check.element_size);)
      components *= got.shape[axis];
    if (components < 1 || components > 64 || (check.any_order && components == got.size())) components = 1;
    if (field.estimates_atol) tolerance.estimate_atol(expected, got.type, components, true);
  }

  int64_t item_size() const { return got.size() / got.shape[0]; }
  int64_t expected_index(int64_t k) const {
    return partner.empty() ? k : partner[k / item_size()] * item_size() + k % item_size();
  }

  bool passes(int64_t ours, int64_t theirs) const {
    if (!memcmp(got.at(ours), expected.at(theirs), got.type.size)) return true;
    if (tolerance.is_exact()) return false;
    if (!is_float(got.type)) {
      Integer a = got[ours].integer, b = expected[theirs].integer;
      return Bits(std::max(a, b)) - Bits(std::min(a, b)) <= tolerance.at(Tolerance::ATOL, theirs);
    }
    return tolerance.allows(got.type, point_at(got, ours), point_at(expected, theirs), theirs);
  }
};

using Comparisons = std::vector<Comparison>;

// `order: any`: pairs each item along the first axis with an expected item, so that as many as possible
// match.
class Pairing {
 public:
  explicit Pairing(Comparisons& fields)
      : fields(fields), items(fields[0].got.shape[0]), partner(items, -1), owner(items, -1) {
    auto got = &Comparison::got, expected = &Comparison::expected;
    Shape ours = sorted_indices(items, [&](int64_t i, int64_t j) { return is_less(got, i, got, j); });
    Shape theirs =
        sorted_indices(items, [&](int64_t i, int64_t j) { return is_less(expected, i, expected, j); });
    // Merge the two sorted lists, and skip each item that has no match, so that it does not shift the rest.
    for (int64_t i = 0, j = 0; i < items && j < items;) {
      if (matches(ours[i], theirs[j]))
        pair(ours[i++], theirs[j++]);
      else
        (is_less(got, ours[i], expected, theirs[j]) ? i : j)++;
    }
    // With a tolerance, sorting can separate items that match. Augmenting paths pair them, up to a few
    // thousand.
    bool is_exact =
        std::all_of(fields.begin(), fields.end(), [](auto& field) { return field.tolerance.is_exact(); });
    Shape offered, seen(items);
    for (int64_t item = 0; item < items; item++)
      if (items <= MAX_SAMPLES || owner[item] < 0) offered.push_back(item);
    for (int64_t item = 0; !is_exact && offered.size() <= MAX_SAMPLES && item < items; item++)
      if (partner[item] < 0 && augment(item, offered, seen)) seen.assign(items, 0);
    // The items that match nothing are paired in sorted order.
    auto left = theirs.begin();
    for (int64_t item : ours) {
      while (partner[item] < 0 && owner[*left] >= 0) left++;
      if (partner[item] < 0) pair(item, *left);
    }
    for (Comparison& field : fields) field.partner = partner;
  }

 private:
  const Comparisons& fields;
  int64_t items;
  Shape partner, owner;  // from a result to its expected item, and back; -1 while unpaired

  void pair(int64_t ours, int64_t theirs) { partner[ours] = theirs, owner[theirs] = ours; }

  bool is_less(Array Comparison::* left, int64_t i, Array Comparison::* right, int64_t j) const {
    for (const Comparison& field : fields) {
      Type type = real_type(field.got.type);
      for (int64_t size = field.item_size(), k = 0; k < size; k++) {
        const char *a = (field.*left).at(i * size + k), *b = (field.*right).at(j * size + k);
        for (int offset = 0; offset < field.got.type.size; offset += type.size) {
          Number x = decode(type, a + offset), y = decode(type, b + offset);
          if (sorts_before(x, y) || sorts_before(y, x)) return sorts_before(x, y);
        }
        if (int sign = field.tolerance.is_exact() ? memcmp(a, b, field.got.type.size) : 0) return sign < 0;
      }
    }
    return false;
  }

  bool matches(int64_t ours, int64_t theirs) const {
    for (const Comparison& field : fields)
      for (int64_t size = field.item_size(), k = 0; k < size; k++)
        if (!field.passes(ours * size + k, theirs * size + k)) return false;
    return true;
  }

  bool augment(int64_t ours, const Shape& offered, Shape& seen) {
    for (int64_t theirs : offered) {
      if (seen[theirs] || !matches(ours, theirs)) continue;
      seen[theirs] = 1;
      if (owner[theirs] < 0 || augment(owner[theirs], offered, seen)) return pair(ours, theirs), true;
    }
    return false;
  }
};

inline void pair_items(Comparisons& fields, const Check& check) {
  if (check.any_order && fields[0].got.ndim() && fields[0].got.size()) Pairing{fields};
}

// Whether a check expects a change, but one so small that a kernel that does nothing would pass.
inline bool passes_without_a_kernel(Comparisons fields, const Check& check, const Evaluator& evaluate) {
  for (size_t k = 0; k < fields.size(); k++) fields[k].got = evaluate(check.fields[k].initial);
  pair_items(fields, check);
  bool differs = false;
  for (const Comparison& field : fields) {
    for (int64_t k = 0, size = field.got.size(); k < size; k++) {
      if (!field.passes(k, field.expected_index(k))) return false;
      Point initial = point_at(field.got, k);
      differs |= !initial.is_nan() && !(initial == point_at(field.expected, field.expected_index(k)));
    }
  }
  return differs;
}

inline Finding mismatch(const Comparison& field, const Shape& wrong, const Check& check) {
  Text what = same(check.kind, "modified") ? "changed, though it is read-only" : "wrong";
  std::string text = format("%zu of %ld values of `%s` %s %s", wrong.size(), field.got.size(), field.name,
                            wrong.size() == 1 ? "is" : "are", what);
  for (size_t row = 0; row < std::min<size_t>(wrong.size(), 8); row++) {
    int64_t k = wrong[row], theirs = field.expected_index(k);
    text += "\n    " + to_text(index_of(k, field.got.shape)) + " got " + to_text(field.got, k) +
            ", expected " + to_text(field.expected, theirs);
    double allowed =
        field.tolerance.is_exact() ? 0 : field.tolerance.allowed(point_at(field.expected, theirs), theirs);
    if (allowed > 0) text += format(" within %.3g", allowed);
  }
  return {check.kind, text};
}

// Values that are known to be `unwritten` have their own finding, and are ignored here.
inline Findings mismatches(Comparisons& fields, const Check& check, const Evaluator& evaluate,
                           IndexSets unwritten) {
  if (check.fields[0].initial && passes_without_a_kernel(fields, check, evaluate))
    spec_error(format("this check cannot fail: `%s` passes it before any kernel has run", check.text));
  pair_items(fields, check);
  Findings findings;
  int64_t total = 0, count = 0;
  for (const Comparison& field : fields) {
    Shape wrong, &ignored = unwritten[field.name];
    for (int64_t k = 0, size = field.got.size(); k < size; k++)
      if (!field.passes(k, field.expected_index(k)) && !std::binary_search(ignored.begin(), ignored.end(), k))
        wrong.push_back(k);
    total += field.got.size(), count += wrong.size();
    if (!wrong.empty()) findings.push_back(mismatch(field, wrong, check));
  }
  double allowed = std::floor(check.allow_count + check.allow_percent * total / 100 + 5e-10);
  if (total && total <= allowed)
    spec_error("`allow_mismatch` lets every value be wrong, so this check cannot fail");
  return count <= allowed ? Findings{} : findings;
}

}  // namespace specrun
