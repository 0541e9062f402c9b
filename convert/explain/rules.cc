#include "convert/explain/rules.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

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

using PartMs = std::array<double, StepPart_ARRAYSIZE>;

PartMs ClaimedBy(const Findings& findings) {
  PartMs claimed_ms = {};
  for (const Finding& finding : findings) {
    if (finding.part) claimed_ms[*finding.part] += finding.lost_ms_per_step;
    for (const auto& [part, ms] : finding.explained_ms) claimed_ms[part] += ms;
  }
  return claimed_ms;
}

// Adds findings for the largest idle parts, until little of the idle time is left without one.
void AccountForIdleTime(const std::vector<Rule>& rules, const job::Job& job, Findings& findings) {
  constexpr double kNotableIdleShare = 0.1;
  constexpr double kUnaccountedShareOfIdle = 0.25;
  constexpr double kLeastShareOfFinding = 0.02;
  const double idle_ms = job.step_ms() - job.PartMs(PART_COMPUTE) - OrdinaryLaunchMs(job);
  if (idle_ms <= kNotableIdleShare * job.step_ms() || !ShowsIdleTime(job)) return;
  PartMs claimed_ms = ClaimedBy(findings);
  claimed_ms[PART_LAUNCH] += OrdinaryLaunchMs(job);
  std::vector<std::pair<double, StepPart>> rests;
  double unaccounted_ms = 0;
  for (int number = PART_COMPUTE + 1; number < StepPart_ARRAYSIZE; ++number) {
    const auto part = static_cast<StepPart>(number);
    rests.emplace_back(std::max(job.PartMs(part) - claimed_ms[part], 0.0), part);
    unaccounted_ms += rests.back().first;
  }
  std::ranges::sort(rests, std::greater());
  const double allowed_ms =
      std::min(kNotableIdleShare * job.step_ms(), kUnaccountedShareOfIdle * idle_ms);
  for (const auto& [rest_ms, part] : rests) {
    if (unaccounted_ms <= allowed_ms || rest_ms < kLeastShareOfFinding * job.step_ms()) break;
    unaccounted_ms -= rest_ms;
    const auto rule = std::ranges::find(rules, part, &Rule::accounts_for);
    if (rule == rules.end()) {
      findings.push_back(UnexplainedPart(job, part, rest_ms));
    } else if (std::optional<Finding> finding = rule->find_rest(job, findings, rest_ms)) {
      finding->kind = rule->kind;
      findings.push_back(std::move(*finding));
    }
  }
}

// Hosts' figures need not agree: what a straggler costs all others can exceed what the lead waits.
void FitIntoParts(const job::Job& job, Findings& findings) {
  const PartMs claimed_ms = ClaimedBy(findings);
  for (Finding& finding : findings) {
    if (!finding.part || claimed_ms[*finding.part] <= job.PartMs(*finding.part)) continue;
    const double scale = job.PartMs(*finding.part) / claimed_ms[*finding.part];
    finding.lost_ms_per_step *= scale;
    for (Place& place : finding.places) place.ms *= scale;
  }
}

// The counted step that holds most of `span`, or null.
const StepWindow* StepAround(const job::HostRun& run, TimeSpan span) {
  const StepWindow* around = nullptr;
  int64_t most_ps = 0;
  for (const StepWindow& step : run.delays.steps()) {
    const int64_t common_ps = span.OverlapPs(job::SpanOf(step));
    if (common_ps <= most_ps) continue;
    most_ps = common_ps;
    around = &step;
  }
  return around;
}

void NameStep(const job::Job& job, Finding& finding) {
  const auto run = std::ranges::find(job.hosts(), finding.host,
                                     [](const job::HostRun& each) { return each.host->name(); });
  if (run == job.hosts().end() || run->delays.steps().empty()) return;
  if (!finding.step_count) finding.step_count = run->delays.steps_size();
  if (finding.step.empty() && finding.look_at && run->delays.step_source() != WHOLE_CAPTURE) {
    if (const StepWindow* step = StepAround(*run, *finding.look_at)) finding.step = step->name();
  }
  if (!finding.command.empty()) return;
  if (finding.step.empty()) {
    if (finding.look_at) finding.command = "xplainer serve PATH";
    return;
  }
  finding.command = absl::StrCat("xplainer explain PATH --step ", ShellWord(finding.step));
  if (&*run != &job.lead())
    absl::StrAppend(&finding.command, " --host ", ShellWord(run->short_name));
}

}  // namespace

RegisteredRule::RegisteredRule(Rule rule) { Registered().push_back(rule); }

Findings FindAll(const job::Job& job) {
  std::vector<Rule> rules = Registered();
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
  AccountForIdleTime(rules, job, findings);
  for (Finding& hidden : FindingsHiddenInKinds(job, findings))
    findings.push_back(std::move(hidden));
  FitIntoParts(job, findings);
  for (Finding& finding : findings) NameStep(job, finding);
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.events_are_missing, finding.lost_ms_per_step);
  });
  return findings;
}

}  // namespace xplainer::explain
