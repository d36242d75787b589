// Runs a case once or twice, judges it, and prints how it ended.
#pragma once

#include "blame.h"

namespace specrun {

enum Exit { PASSED = 0, FAILED = 1, IN_ERROR = 2, NOT_RUN = 3 };

// Starts a run from fresh data, with the first poison or the second.
using Opener = Session* (*)(const Case&, bool second);

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

inline bool is_among(const std::string& kind, const std::vector<Text>& kinds) {
  for (Text each : kinds)
    if (kind == each) return true;
  return false;
}

inline bool is_error(const Finding& finding) {
  return is_among(finding.kind, {"spec", "compile", "unsupported", "limit"});
}
inline bool is_fault(const Finding& finding) {
  return is_among(finding.kind, {"out_of_bounds", "misaligned", "trap", "timeout"});
}

// One check's outcome. `suspects` are values that it read, and that equal the poison of every run so far.
struct Ruling {
  Findings findings;
  Marks suspects;
};

inline bool is_poison(const Type& type, const char* address, bool second) {
  int size = std::min(half_of(type).size, 8), matches = 0;
  for (int offset = 0; offset < type.size; offset += size)
    matches += !memcmp(address + offset, &type.poison[second], size);
  return matches && (type.kind == Kind::complex || matches * size == type.size);
}

inline Ruling look_for_poison(const Check& check, const Evaluator& evaluate, const Ruling* earlier) {
  Ruling ruling;
  for (const Read& read : check.reads) {
    if (earlier && !earlier->suspects.count(read.name)) continue;
    Array values;
    try {
      values = evaluate(read.values);
    } catch (const Finding&) {
      continue;  // a faulty view is for the check itself to report
    }
    Shape marks;
    const Shape* before = earlier ? &earlier->suspects.at(read.name) : nullptr;
    for (int64_t k = 0, size = values.size(); k < size; k++) {
      if (is_poison(values.type, values.at(k), earlier) &&
          (!before || std::binary_search(before->begin(), before->end(), k))) {
        marks.push_back(k);
      }
    }
    if (marks.empty()) continue;
    ruling.suspects[read.name] = marks;
    std::string first = show(index_of(marks[0], values.shape));
    if (earlier) {
      ruling.findings.push_back(
          {"unwritten", format("no kernel wrote %zu of %ld values of `%s`, the first at %s", marks.size(),
                               values.size(), read.name, first.c_str())});
    }
  }
  return ruling;
}

inline Findings judge(const Check& check, const Evaluator& evaluate, const Marks& unwritten) {
  if (check.condition) {
    Array holds = evaluate(check.condition);
    if (holds.size() != 1 || holds.type.kind != Kind::boolean)
      mistake("an `assert` must give one true or false");
    return holds[0].whole || !unwritten.empty()
               ? Findings{}
               : Findings{{"assertion", format("`%s` is false", check.text)}};
  }
  Findings negative = unwritten.empty() ? negative_counts(check, evaluate) : Findings{};
  if (!negative.empty()) return negative;
  size_t in_target = 0;
  for (const Part& part : check.parts) in_target += unwritten.count(part.name);
  if (!unwritten.empty() && (check.any_order || in_target < unwritten.size())) return {};
  return check.complaint ? Findings{{check.kind, check.complaint}} : mismatches(check, evaluate, unwritten);
}

inline Ruling rule(const Check& check, Text label, Session& session, const Ruling* earlier) {
  Evaluator evaluate{session, check.target};
  Ruling ruling = look_for_poison(check, evaluate, earlier);
  try {
    append(ruling.findings, judge(check, evaluate, earlier ? ruling.suspects : Marks{}));
  } catch (const Finding& finding) {
    if (ruling.findings.empty()) ruling.findings.push_back(blamed(finding, check, session));
  } catch (const std::exception&) {
    ruling.findings.push_back({"limit", "this check does not fit in memory"});
  }
  for (Finding& finding : ruling.findings) {
    finding.where = check.where;
    if (label) finding.message = format("after %s: %s", label, finding.message.c_str());
  }
  return ruling;
}

// The same lines, as often each, in any order. Spaces at the end of a line do not count.
inline Findings judge_printed(const std::string& want, const std::string& got) {
  std::map<std::string, int64_t> surplus;
  for (const std::string* text : {&want, &got}) {
    for (size_t start = 0, end; start < text->size(); start = end + 1) {
      end = std::min(text->find('\n', start), text->size());
      std::string line = text->substr(start, end - start);
      surplus[line.erase(line.find_last_not_of(" \t\r\v\f") + 1)] += text == &got ? 1 : -1;
    }
  }
  std::string detail;
  int shown = 0;
  for (const auto& [line, count] : surplus)
    if (count && shown++ < 20)
      detail += (count < 0 ? "\n    missing: \"" : "\n    not expected: \"") + line + '"';
  return shown ? Findings{{"printed", "the kernels did not print what was expected" + detail}} : Findings{};
}

// One run. A second one is given the `first`, and goes no further than that did.
struct Trial {
  Findings faults, findings;
  std::vector<Ruling> rulings;
  size_t steps_taken = 0;

  Trial(const Case& c, Opener open, const Trial* first) : first(first) {
    try {
      std::unique_ptr<Session> session(open(c, first));
      bool goes_on = true;
      while (goes_on && steps_taken < c.steps.size()) {
        const Step& step = c.steps[steps_taken++];
        if (!step.label)
          session->launch(step.launch);
        else if (!c.fault)
          goes_on = look(step.checks, step.label, *session) && !(first && first->stops_at(steps_taken));
      }
      has_stopped = !goes_on;
      session->finish();
      if (c.fault) return;
      if (goes_on) look(c.at_the_end, nullptr, *session);
      for (const Check& check : c.read_only)
        append(findings, rule(check, nullptr, *session, nullptr).findings);
      if (goes_on && c.printed) append(findings, judge_printed(c.printed, session->printed));
    } catch (const Finding& fault) {
      faults.push_back(fault);
    }
  }

 private:
  const Trial* first;
  bool has_stopped = false;

  bool stops_at(size_t steps) const { return has_stopped && steps == steps_taken; }

  bool look(const std::vector<Check>& checks, Text label, Session& session) {
    bool holds = true;
    for (const Check& check : checks) {
      rulings.push_back(rule(check, label, session, first ? &first->rulings[rulings.size()] : nullptr));
      holds &= rulings.back().findings.empty();
    }
    return holds;
  }
};

// A value that equals the poison may be right. Only if it equals another poison in a second run was it never
// written.
inline Findings gather(const Case& c, Opener open) {
  Trial first(c, open, nullptr);
  Findings findings = first.faults;
  append(findings, first.findings);
  bool has_suspects = false;
  for (const Ruling& ruling : first.rulings) has_suspects |= !ruling.suspects.empty();
  if (!first.faults.empty() || !has_suspects) {
    for (const Ruling& ruling : first.rulings)
      if (ruling.suspects.empty()) append(findings, ruling.findings);
    return findings;
  }
  Trial second(c, open, &first);
  append(findings, second.faults);
  if (first.findings.empty()) append(findings, second.findings);
  second.rulings.resize(first.rulings.size());
  for (size_t k = 0; k < first.rulings.size(); k++) {
    bool first_stands = second.rulings[k].suspects.empty() && !first.rulings[k].findings.empty();
    append(findings, (first_stands ? first : second).rulings[k].findings);
  }
  return findings;
}

inline Exit report(const Case& c, Text status, Exit code, const Findings& findings) {
  printf("%s %s\n", status, c.id);
  for (const Finding& finding : findings) {
    printf("  %s: %s\n", finding.kind.c_str(), finding.message.c_str());
    if (!finding.where.empty()) printf("    --> %s\n", finding.where.c_str());
  }
  fflush(stdout);
  return code;
}

// Wrong values that follow from a fault are part of that fault.
inline bool xfail_covers(const Case& c, const Findings& findings) {
  bool has_fault = std::any_of(findings.begin(), findings.end(), is_fault);
  for (const Finding& finding : findings) {
    bool is_cause = is_fault(finding) || !has_fault;
    if (finding.kind == "golden_missing") return false;
    if (is_cause && !c.xfail_kinds.empty() && !is_among(finding.kind, c.xfail_kinds)) return false;
  }
  return true;
}

inline Exit conclude(const Case& c, Findings findings) {
  if (std::any_of(findings.begin(), findings.end(), is_error)) return report(c, "ERROR", IN_ERROR, findings);
  if (c.fault) {
    bool has_come = !findings.empty() && findings[0].kind == c.fault;
    if (has_come && c.fault_buffer && findings[0].buffer.empty()) {
      return report(c, "SKIPPED", NOT_RUN,
                    {{c.fault, format("a GPU cannot tell if this was in `%s`", c.fault_buffer)}});
    }
    if (has_come && (!c.fault_buffer || findings[0].buffer == c.fault_buffer)) {
      printf("as expected: %s\n", findings[0].message.c_str());
      findings.clear();
    } else {
      findings.push_back({"no_fault", format("the expected fault `%s` did not come", c.fault)});
    }
  }
  if (c.xfail && findings.empty()) {
    return report(
        c, "FAILED", FAILED,
        {{"unexpected_pass", format("this case passed, though it is marked to fail: %s", c.xfail)}});
  }
  if (c.xfail && xfail_covers(c, findings)) return report(c, "XFAILED", PASSED, findings);
  return findings.empty() ? report(c, "PASSED", PASSED, {}) : report(c, "FAILED", FAILED, findings);
}

}  // namespace specrun
