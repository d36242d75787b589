// The bodies of the functions that case.h declares. One file of a program includes this.
#pragma once

#include "arrays.h"

namespace specrun {

Expr op(Text operation, std::vector<Expr> operands, Type type) { return {operation, operands, "", type}; }
Expr whole(int64_t value) { return {"whole", {}, "", {}, {}, value}; }
Expr real(double value) { return {"real number", {}, "", {}, {}, 0, value}; }
Expr stored(Text file, Type type, Shape shape) { return {"stored", {}, file, type, shape}; }
Expr result(Text buffer) { return {"result", {}, buffer}; }

Expr field(Expr records, int64_t offset, Type type, Shape shape) {
  return {"field", {records}, "", type, shape, offset};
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
