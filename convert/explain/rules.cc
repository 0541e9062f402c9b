#include "convert/explain/rules.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace xplainer::explain {
namespace {

// Of findings that lose the same time. Kinds that are not listed follow, by name.
constexpr std::string_view kOrderOfTies[] = {
    "capture_problem", "input_bound",           "launch_bound",  "host_bound",     "recompilation",
    "straggler",       "exposed_communication", "blocking_copy", "slow_precision", "below_roofline",
};

std::vector<Rule>& Registered() {
  static std::vector<Rule> rules;
  return rules;
}

Findings Apply(std::vector<Rule> rules, const job::Job& job) {
  std::ranges::sort(rules, {}, [](const Rule& rule) {
    return std::pair(std::ranges::find(kOrderOfTies, rule.kind), rule.kind);
  });
  Findings findings;
  for (const Rule& rule : rules) {
    if (rule.needs_steps && job.step_ms() <= 0) continue;
    const size_t first = findings.size();
    rule.find(job, findings);
    for (Finding& finding : std::span(findings).subspan(first)) {
      finding.kind = rule.kind;
      finding.is_per_place = rule.is_per_place;
    }
  }
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.events_are_missing, finding.lost_ms_per_step);
  });
  return findings;
}

}  // namespace

RegisteredRule::RegisteredRule(Rule rule) { Registered().push_back(rule); }

Findings FindAll(const job::Job& job) { return Apply(Registered(), job); }

}  // namespace xplainer::explain
