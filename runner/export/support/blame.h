// Tells a check that is mistaken from one that wrong results keep from being worked out.
#pragma once

#include "compare.h"

namespace specrun {

// Other results than the real ones: the same byte all over.
struct StandIn : Session {
  Session& real;
  char byte;

  StandIn(Session& real, char byte) : real(real), byte(byte) {}
  void launch(const Launch&) override {}
  void finish() override {}

  Array show(Text item) override {
    Array like = real.show(item);
    return {like.type, like.shape, std::string(like.size() * like.type.size, byte)};
  }
};

inline bool can_be_worked_out(const Check& check, Session& session) {
  Evaluator evaluate{session, check.target};
  try {
    if (check.condition) evaluate(check.condition);
    for (const Part& part : check.parts) {
      evaluate(part.got);
      if (part.want) Column(part, check, evaluate);
    }
  } catch (const Finding& finding) {
    return finding.kind == "mismatch";
  }
  return true;
}

// An error is a failure if other results would not have caused it. Zeros suit an index, and ones a divisor.
inline Finding blamed(const Finding& finding, const Check& check, Session& session) {
  if (finding.kind != "spec" || can_be_worked_out(check, session)) return finding;
  StandIn zeros(session, 0), ones(session, 1);
  if (!can_be_worked_out(check, zeros) && !can_be_worked_out(check, ones)) return finding;
  Text kind = check.condition ? "assertion" : "mismatch";
  return {kind, "the results make this check impossible: " + finding.message};
}

// In `kept[:count[0]]`, a count of -1 is a wrong result, though as an index it means "all but one".
inline Findings negative_counts(const Check& check, const Evaluator& evaluate) {
  Findings findings;
  for (const Read& count : check.counts) {
    if (int64_t end = one_whole(evaluate(count.values)); end < 0)
      findings.push_back({"mismatch", format("`%s` is %ld, but it ends `%s`", count.name, end, check.text)});
  }
  return findings;
}

}  // namespace specrun
