// Runs a case once or twice, checks its results, and prints the verdict.
#pragma once

#include "compare.h"

namespace specrun {

enum Exit { PASSED = 0, FAILED = 1, IN_ERROR = 2, NOT_RUN = 3 };

// Starts a run from fresh data. The `second` run fills the outputs with a different poison value.
using SessionFactory = Session* (*)(const Case&, bool second);

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

inline bool is_among(const std::string& kind, const std::vector<Text>& kinds) {
  return std::count(kinds.begin(), kinds.end(), kind);
}

inline bool is_error(const Finding& finding) {
  return is_among(finding.kind, {"spec", "compile", "unsupported", "limit"});
}
inline bool is_fault(const Finding& finding) {
  return is_among(finding.kind, {"out_of_bounds", "misaligned", "trap", "timeout"});
}

// The outcome of one check. `suspects` are the values it read that equaled the poison in every run so far.
struct CheckResult {
  Findings findings;
  IndexSets suspects;
};

inline bool is_poison(const Type& type, const char* address, bool second) {
  int size = std::min(real_type(type).size, 8), matches = 0;
  for (int offset = 0; offset < type.size; offset += size)
    matches += !memcmp(address + offset, &type.poison[second], size);
  return matches && (type.kind == Kind::complex || matches * size == type.size);
}

inline CheckResult look_for_poison(const Check& check, const Evaluator& evaluate,
                                   const CheckResult* earlier) {
  CheckResult outcome;
  for (const NamedView& read : check.reads) {
    if (earlier && !earlier->suspects.count(read.name)) continue;
    Array values;
    try {
      values = evaluate(read.values);
    } catch (const Finding&) {
      continue;  // the check itself reports a view that cannot be evaluated
    }
    Shape indices;
    const Shape* before = earlier ? &earlier->suspects.at(read.name) : nullptr;
    for (int64_t k = 0, size = values.size(); k < size; k++) {
      if (is_poison(values.type, values.at(k), earlier) &&
          (!before || std::binary_search(before->begin(), before->end(), k))) {
        indices.push_back(k);
      }
    }
    if (indices.empty()) continue;
    outcome.suspects[read.name] = indices;
    std::string first = to_text(index_of(indices[0], values.shape));
    if (earlier) {
      outcome.findings.push_back(
          {"unwritten", format("no kernel wrote %zu of %ld values of `%s`, the first at %s", indices.size(),
                               values.size(), read.name, first.c_str())});
    }
  }
  return outcome;
}

inline Findings findings_of(const Check& check, const Evaluator& evaluate, const IndexSets& unwritten) {
  Array condition;
  Comparisons fields;
  try {
    // In `kept[:count[0]]`, a count of -1 is a wrong result, though as an index it means "all but one".
    for (const NamedView& count : check.counts)
      if (int64_t end = to_integer(evaluate(count.values)); end < 0 && unwritten.empty())
        return {
            {"mismatch", format("`%s` is %ld, but it says where `%s` ends", count.name, end, check.text)}};
    size_t in_target = 0;
    for (const ComparedField& field : check.fields) in_target += unwritten.count(field.name);
    if (!unwritten.empty() && (check.any_order || in_target < unwritten.size())) return {};
    if (check.known_failure) return {{check.kind, check.known_failure}};
    if (check.condition) condition = evaluate(check.condition);
    for (const ComparedField& field : check.fields) fields.emplace_back(field, check, evaluate);
  } catch (const Finding& error) {
    if (error.kind != "spec" || !check.blames_results) throw;
    throw Finding{check.condition ? "assertion" : "mismatch",
                  "the results make this check impossible: " + error.message};
  }
  if (!check.condition) return mismatches(fields, check, evaluate, unwritten);
  if (condition.size() != 1 || condition.type.kind != Kind::boolean)
    spec_error("an `assert` must give one true or false");
  return condition[0].integer ? Findings{} : Findings{{"assertion", format("`%s` is false", check.text)}};
}

inline CheckResult run_check(const Check& check, Text label, Session& session, const CheckResult* earlier) {
  Evaluator evaluate{session, check.target};
  CheckResult outcome = look_for_poison(check, evaluate, earlier);
  try {
    append(outcome.findings, findings_of(check, evaluate, earlier ? outcome.suspects : IndexSets{}));
  } catch (const Finding& finding) {
    if (outcome.findings.empty()) outcome.findings.push_back(finding);
  } catch (const std::exception&) {
    outcome.findings.push_back({"limit", "this check does not fit in memory"});
  }
  for (Finding& finding : outcome.findings) {
    finding.where = check.where;
    if (label) finding.message = format("after %s: %s", label, finding.message.c_str());
  }
  return outcome;
}

// Each expected line must be printed the same number of times, in any order. Trailing spaces are ignored.
inline Findings check_printed(const std::string& expected, const std::string& got) {
  std::map<std::string, int64_t> surplus;
  for (const std::string* text : {&expected, &got}) {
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

// Runs the case once and records its findings. A rerun is given the `first` run, and stops where it did.
struct RunRecord {
  Findings faults, findings;
  std::vector<CheckResult> results;
  size_t steps_taken = 0;

  RunRecord(const Case& c, SessionFactory open, const RunRecord* first) : first(first) {
    try {
      std::unique_ptr<Session> session(open(c, first));
      bool goes_on = true;
      while (goes_on && steps_taken < c.steps.size()) {
        const Step& step = c.steps[steps_taken++];
        if (!step.label)
          session->launch(step.launch);
        else if (!c.fault)
          goes_on = run_checks(step.checks, step.label, *session) && !(first && first->stops_at(steps_taken));
      }
      has_stopped = !goes_on;
      session->finish();
      if (c.fault) return;
      if (goes_on) run_checks(c.at_the_end, nullptr, *session);
      for (const Check& check : c.read_only)
        append(findings, run_check(check, nullptr, *session, nullptr).findings);
      if (goes_on && c.printed) append(findings, check_printed(c.printed, session->printed));
    } catch (const Finding& fault) {
      faults.push_back(fault);
    }
  }

 private:
  const RunRecord* first;
  bool has_stopped = false;

  bool stops_at(size_t steps) const { return has_stopped && steps == steps_taken; }

  bool run_checks(const std::vector<Check>& checks, Text label, Session& session) {
    bool passes = true;
    for (const Check& check : checks) {
      results.push_back(run_check(check, label, session, first ? &first->results[results.size()] : nullptr));
      passes &= results.back().findings.empty();
    }
    return passes;
  }
};

// A kernel may rightly write a value that equals the poison. So a value counts as unwritten only if, in a
// rerun with a different poison, it equals that one too.
inline Findings run_case(const Case& c, SessionFactory open) {
  RunRecord first(c, open, nullptr);
  Findings findings = first.faults;
  append(findings, first.findings);
  bool has_suspects = false;
  for (const CheckResult& outcome : first.results) has_suspects |= !outcome.suspects.empty();
  if (!first.faults.empty() || !has_suspects) {
    for (const CheckResult& outcome : first.results)
      if (outcome.suspects.empty()) append(findings, outcome.findings);
    return findings;
  }
  RunRecord second(c, open, &first);
  append(findings, second.faults);
  if (first.findings.empty()) append(findings, second.findings);
  second.results.resize(first.results.size());
  for (size_t k = 0; k < first.results.size(); k++) {
    bool first_stands = second.results[k].suspects.empty() && !first.results[k].findings.empty();
    append(findings, (first_stands ? first : second).results[k].findings);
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

// Whether `xfail` covers these findings. After a fault, the wrong values that it caused are ignored.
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
    bool has_occurred = !findings.empty() && findings[0].kind == c.fault;
    if (has_occurred && c.fault_buffer && findings[0].buffer.empty()) {
      return report(c, "SKIPPED", NOT_RUN,
                    {{c.fault, format("a GPU cannot tell if this was in `%s`", c.fault_buffer)}});
    }
    if (has_occurred && (!c.fault_buffer || findings[0].buffer == c.fault_buffer)) {
      printf("as expected: %s\n", findings[0].message.c_str());
      findings.clear();
    } else {
      findings.push_back({"no_fault", format("the expected fault `%s` did not occur", c.fault)});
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
