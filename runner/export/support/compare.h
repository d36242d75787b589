// Compares the results that an `expect` names with its expected values.
#pragma once

#include <map>

#include "formulas.h"

namespace specrun {

using Findings = std::vector<Finding>;
// Ascending flat indices, by the name of the results that they are in.
using Marks = std::map<std::string, Shape>;

inline std::string show(const Type& type, const char* address) {
  if (is_float(type)) {
    Point value = point_at(type, address);
    int digits = type.mantissa > 23 ? 17 : 9;
    return format(type.kind == Kind::real ? "%.*g" : "%.*g%+.*gj", digits, value.real, digits,
                  value.imaginary);
  }
  Whole value = decode(type, address).whole;
  bool is_negative = value < 0 && type.kind == Kind::integer;
  std::string text;
  for (Bits rest = is_negative ? -Bits(value) : value; rest || text.empty(); rest /= 10)
    text.insert(0, 1, '0' + rest % 10);
  return is_negative ? "-" + text : text;
}

// Expected values in the target's type. Floats round, but a whole number must fit.
inline Array converted(const Array& want, const Type& type) {
  if (same(want.type.name, type.name)) return want;
  Array made = cast(want, type);
  for (int64_t k = 0; !is_float(type) && k < want.size(); k++) {
    if (!(made[k] == want[k]) || (type.kind == Kind::natural && want[k].real < 0)) {
      mistake(
          format("the expected value %s does not fit %s", show(want.type, want.at(k)).c_str(), type.name));
    }
  }
  return made;
}

inline Array fitted(const Array& want, const Shape& shape, const Check& check) {
  bool is_flat = want.ndim() == 1 && want.size() == count_of(shape);
  if (want.shape == shape || is_flat) return reshaped(want, shape);
  if (check.spreads || !want.ndim()) return spread(want, shape);
  throw Finding{check.is_open ? "mismatch" : "spec",
                format("`%s` has the shape %s, and should have %s", check.text, show(shape).c_str(),
                       show(want.shape).c_str())};
}

// One part's values on both sides, and the tolerance of each lane of an element.
struct Column {
  Text name;
  Array got, want;
  std::vector<Leeway> leeways;

  Column(const Part& part, const Check& check, const Evaluator& evaluate)
      : name(part.name),
        got(evaluate(part.got)),
        want(fitted(converted(evaluate(part.want), got.type), got.shape, check)) {
    int64_t lanes = count_lanes(check);
    for (int64_t lane = 0; is_float(got.type) && !check.leeway.exact && lane < lanes; lane++)
      leeways.push_back(settled(check.leeway, got.type, typical_magnitude(want, lane, lanes, true)));
  }

  bool passes(int64_t ours, int64_t theirs) const {
    const char *a = got.at(ours), *b = want.at(theirs);
    if (!memcmp(a, b, got.type.size)) return true;
    return !leeways.empty() &&
           within(got.type, point_at(got.type, a), point_at(got.type, b), leeways[theirs % leeways.size()]);
  }

 private:
  int64_t count_lanes(const Check& check) const {
    int64_t lanes = 1;
    for (int axis = got.ndim();
         axis-- && (got.shape[axis] <= 1 || std::abs(got.strides[axis]) < check.element_size);) {
      lanes *= got.shape[axis];
    }
    return lanes < 1 || lanes > 64 || (check.any_order && lanes == got.size()) ? 1 : lanes;
  }
};

using Columns = std::vector<Column>;

// `order: any`: gives each item along the first axis an expected item, so that as many as possible match.
class Pairing {
 public:
  Shape partner;

  explicit Pairing(const Columns& columns) : columns(columns), items(columns[0].got.shape[0]) {
    Shape ours =
        order_by(items, [&](int64_t i, int64_t j) { return compare(&Column::got, i, &Column::got, j); });
    Shape theirs =
        order_by(items, [&](int64_t i, int64_t j) { return compare(&Column::want, i, &Column::want, j); });
    partner.assign(items, -1);
    holder.assign(items, -1);
    // One wrong item shifts all that sort after it, so each side passes over the items that find no match.
    for (int64_t i = 0, j = 0; i < items && j < items;)
      if (fits(ours[i], theirs[j]))
        pair(ours[i++], theirs[j++]);
      else if (compare(&Column::got, ours[i], &Column::want, theirs[j]) < 0)
        i++;
      else
        j++;
    improve();
    auto left = theirs.begin();
    for (int64_t item : ours) {
      while (partner[item] < 0 && holder[*left] >= 0) left++;
      if (partner[item] < 0) pair(item, *left);
    }
  }

 private:
  const Columns& columns;
  int64_t items;
  Shape holder;

  void pair(int64_t ours, int64_t theirs) {
    partner[ours] = theirs;
    holder[theirs] = ours;
  }

  int compare(Array Column::* left, int64_t i, Array Column::* right, int64_t j) const {
    for (const Column& column : columns) {
      Type type = half_of(column.got.type);
      for (int64_t width = column.got.size() / items, k = 0; k < width; k++) {
        const char *a = (column.*left).at(i * width + k), *b = (column.*right).at(j * width + k);
        for (int offset = 0; offset < column.got.type.size; offset += type.size) {
          Number x = decode(type, a + offset), y = decode(type, b + offset);
          if (int sign = sorts_before(y, x) - sorts_before(x, y)) return sign;
        }
        if (int sign = column.leeways.empty() ? memcmp(a, b, column.got.type.size) : 0) return sign;
      }
    }
    return 0;
  }

  bool fits(int64_t ours, int64_t theirs) const {
    for (const Column& column : columns) {
      for (int64_t width = column.got.size() / items, k = 0; k < width; k++)
        if (!column.passes(ours * width + k, theirs * width + k)) return false;
    }
    return true;
  }

  // Within a tolerance, sorting can part items that match. Augmenting paths mend that, among a few thousand.
  void improve() {
    bool is_exact = true;
    for (const Column& column : columns) is_exact &= column.leeways.empty();
    Shape offered, seen(items);
    for (int64_t item = 0; item < items; item++)
      if (items <= MOST_PICKS || holder[item] < 0) offered.push_back(item);
    for (int64_t item = 0; !is_exact && offered.size() <= MOST_PICKS && item < items; item++)
      if (partner[item] < 0 && augment(item, offered, seen)) seen.assign(items, 0);
  }

  bool augment(int64_t ours, const Shape& offered, Shape& seen) {
    for (int64_t theirs : offered) {
      if (seen[theirs] || !fits(ours, theirs)) continue;
      seen[theirs] = 1;
      if (holder[theirs] < 0 || augment(holder[theirs], offered, seen)) {
        pair(ours, theirs);
        return true;
      }
    }
    return false;
  }
};

inline void align(Columns& columns, const Check& check) {
  if (!check.any_order || !columns[0].got.ndim() || !columns[0].got.size()) return;
  Array order = listing(Pairing(columns).partner);
  for (Column& column : columns) column.want = indexed(column.want, {{order}});
}

inline Shape wrong_values(const Column& column) {
  Shape wrong;
  for (int64_t k = 0, size = column.got.size(); k < size; k++)
    if (!column.passes(k, k)) wrong.push_back(k);
  return wrong;
}

// A kernel that does nothing must not pass a check that expects a change.
inline void check_that_it_can_fail(Columns columns, const Check& check, const Evaluator& evaluate) {
  if (!check.parts[0].start || is_given(check.leeway)) return;
  for (size_t k = 0; k < columns.size(); k++) columns[k].got = evaluate(check.parts[k].start);
  align(columns, check);
  bool differs = false;
  for (const Column& column : columns) {
    for (int64_t k = 0, size = column.got.size(); k < size; k++) {
      if (!column.passes(k, k)) return;
      if (!is_float(column.got.type)) continue;
      Point start = point_at(column.got.type, column.got.at(k));
      differs |= !start.is_nan() && !(start == point_at(column.got.type, column.want.at(k)));
    }
  }
  if (differs)
    mistake(format("this check cannot fail: `%s` passes it before any kernel has run", check.text));
}

inline Finding mismatch(const Column& column, const Shape& wrong, const Check& check) {
  const Array &got = column.got, &want = column.want;
  Text what = same(check.kind, "modified") ? "changed, though it is read-only" : "wrong";
  std::string text = format("%zu of %ld values of `%s` %s %s", wrong.size(), got.size(), column.name,
                            wrong.size() == 1 ? "is" : "are", what);
  for (size_t row = 0; row < std::min<size_t>(wrong.size(), 8); row++) {
    int64_t k = wrong[row];
    text += "\n    " + show(index_of(k, got.shape)) + " got " + show(got.type, got.at(k)) + ", want " +
            show(got.type, want.at(k));
    if (column.leeways.empty()) continue;
    const Leeway& leeway = column.leeways[k % column.leeways.size()];
    if (leeway.atol || leeway.rtol)
      text += format(" within %.3g", leeway.atol + leeway.rtol * magnitude(got.type, want.at(k)));
  }
  return {check.kind, text};
}

// Values that are known to be `unwritten` have their own finding, and are left out.
inline Findings mismatches(const Check& check, const Evaluator& evaluate, Marks unwritten) {
  Columns columns;
  for (const Part& part : check.parts) columns.emplace_back(part, check, evaluate);
  check_that_it_can_fail(columns, check, evaluate);
  align(columns, check);
  Findings findings;
  int64_t total = 0, count = 0;
  for (const Column& column : columns) {
    Shape all = wrong_values(column), wrong, &ignored = unwritten[column.name];
    std::set_difference(all.begin(), all.end(), ignored.begin(), ignored.end(), std::back_inserter(wrong));
    total += column.got.size();
    count += wrong.size();
    if (!wrong.empty()) findings.push_back(mismatch(column, wrong, check));
  }
  double allowed = std::floor(check.allow_count + check.allow_percent * total / 100 + 5e-10);
  if (total && total <= allowed)
    mistake("`allow_mismatch` lets every value be wrong, so this check cannot fail");
  return count <= allowed ? Findings{} : findings;
}

}  // namespace specrun
