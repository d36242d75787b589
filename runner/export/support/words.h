// The bodies of the functions that case.h declares. One file of a program includes this.
#pragma once

#include "formulas.h"

namespace specrun {

Expr whole(int64_t value) { return new Formula{"whole", {}, "", {}, {}, value}; }
Expr real(double value) { return new Formula{"real number", {}, "", {}, {}, 0, value}; }
Expr result(Text buffer) { return new Formula{"result", {}, buffer}; }

Expr op(Text operation, std::initializer_list<Expr> operands, const Type& type) {
  return new Formula{operation, operands, "", type};
}

Expr stored(Text file, const Type& type, std::initializer_list<int64_t> shape) {
  return new Formula{"stored", {}, file, type, shape};
}

Expr field(Expr records, int64_t offset, const Type& type, std::initializer_list<int64_t> shape) {
  return new Formula{"field", {records}, "", type, shape, offset};
}

Argument bytes(Text hex, std::vector<Relocation> relocations) { return {from_hex(hex), relocations}; }
Argument handle(Reference target) { return {std::string(8, '\0'), {{0, target}}}; }
Argument pointer(Text buffer, int64_t offset) { return handle({Reference::pointer, buffer, offset}); }

void Case::add(const Item& item) { items.push_back(item); }
void Case::launch(const Launch& launch) { steps.push_back({launch, nullptr, {}}); }
void Case::check_after(Text label, const std::vector<Check>& checks) { steps.push_back({{}, label, checks}); }
void Case::check_at_the_end(const Check& check) { at_the_end.push_back(check); }
void Case::keep_unchanged(const Check& check) { read_only.push_back(check); }

}  // namespace specrun
