#include "convert/explain/diff/comparison.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "convert/explain/diff/moved_lines.h"
#include "convert/explain/passes.h"
#include "convert/explain/scope_paths.h"
#include "convert/job/step_subsets.h"
#include "convert/summary/hardware.h"
#include "xspace/vocabulary/collective_names.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::explain {
namespace {

// Changes below this share of the faster run's step are not listed.
constexpr double kNotableShare = 0.01;

using Times = std::map<std::string, double>;

void SortBySize(Changes& changes) {
  std::ranges::stable_sort(changes, std::greater(),
                           [](const Change& change) { return std::abs(change.delta_ms()); });
}

// Two runs' steps that can be compared in detail.
struct ShownRuns {
  const Explanation& base;
  const Explanation& now;
  const StepMatch& match;

  Change Scaled(std::string name, double base_ms, double new_ms) const {
    return {std::move(name), base_ms * match.base_scale, new_ms * match.new_scale};
  }

  Changes Compare(absl::FunctionRef<Times(const Explanation&)> times_of, double least_ms) const {
    std::map<std::string, std::pair<double, double>> by_name;
    for (const auto& [name, ms] : times_of(base)) by_name[name].first = ms;
    for (const auto& [name, ms] : times_of(now)) by_name[name].second = ms;
    Changes changes;
    for (const auto& [name, times_ms] : by_name) {
      Change change = Scaled(name, times_ms.first, times_ms.second);
      if (std::abs(change.delta_ms()) >= least_ms) changes.push_back(std::move(change));
    }
    SortBySize(changes);
    return changes;
  }
};

Times OpTimes(const Explanation& run) {
  Times times;
  for (const OpCost& op : run.ops) {
    times[NameInScope(op.scope, op.op)] += op.ms;
  }
  return times;
}

Times KernelTimes(const Explanation& run) {
  Times times;
  for (const WorkTotal& op : run.job.lead().delays.work()) {
    if (!op.kernel().empty()) times[op.kernel()] += run.job.lead().PerStepMs(op.time_ps());
  }
  return times;
}

Times FunctionTimes(const Explanation& run) {
  Times times;
  for (const FunctionTotal& function : run.job.lead().delays.functions()) {
    times[function.name()] += run.job.lead().PerStepMs(function.time_ps());
  }
  return times;
}

Times KindTimes(const Explanation& run) {
  Times times;
  for (const auto& [kind, ms] : run.utilization.Kinds()) {
    times[std::string(vocabulary::KindName(kind))] = ms;
  }
  return times;
}

Times PassTimes(const Explanation& run) {
  Times times;
  for (const PassCost& cost : PassCosts(run.job)) {
    if (cost.ms > 0) times[std::string(PassName(cost.pass))] = cost.ms;
  }
  return times;
}

// Without their sizes, so that one that grew is still itself.
Times CollectiveTimes(const Explanation& run) {
  Times times;
  for (const job::CollectiveUse& use : run.job.communication().uses) {
    const Collective& collective = *use.collective;
    const std::string& place =
        collective.tensor().empty() ? collective.scope() : collective.tensor();
    const char* link = collective.tensor().empty() ? " in " : " of ";
    times[absl::StrCat(vocabulary::NameOfKind(collective.kind()), place.empty() ? "" : link,
                       place)] += use.transfer_ms;
  }
  return times;
}

Times HostCodeTimes(const Explanation& run) {
  Times times;
  for (const Delay& delay : run.job.lead().DelaysOf(PART_HOST)) {
    times[delay.where()] = run.job.lead().PerStepMs(delay.time_ps());
  }
  return times;
}

// What is no computing: by place for host code, and otherwise as a whole part.
Changes IdleChanges(const ShownRuns& runs, const Changes& parts, double least_ms) {
  Changes changes = runs.Compare(HostCodeTimes, least_ms);
  for (const StepPart part : {PART_COMMUNICATION, PART_COPY, PART_INPUT, PART_COMPILE, PART_LAUNCH,
                              PART_PROFILER, PART_OTHER, PART_WAITING_FOR_PEERS}) {
    Change change = parts[part];
    if (std::abs(change.delta_ms()) < least_ms) continue;
    const job::Job& slower = change.delta_ms() > 0 ? runs.now.job : runs.base.job;
    if (const std::vector<Delay> delays = slower.lead().DelaysOf(part); !delays.empty()) {
      absl::StrAppend(&change.name, ": ", delays[0].where());
    } else if (part == PART_WAITING_FOR_PEERS && !slower.stragglers().empty()) {
      absl::StrAppend(&change.name, ": ", slower.stragglers()[0].run->label);
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

ScopeCost ScaledCost(ScopeCost cost, double scale) {
  cost.ms *= scale;
  cost.self_ms *= scale;
  return cost;
}

void AddDetails(const ShownRuns& runs, Comparison& result) {
  const StepMatch& match = runs.match;
  for (int number = 0; number < StepPart_ARRAYSIZE; ++number) {
    const auto part = static_cast<StepPart>(number);
    result.parts.push_back(runs.Scaled(std::string(job::NameOf(part).label),
                                       runs.base.job.PartMs(part), runs.now.job.PartMs(part)));
  }
  result.program = ProgramFigures::Of(runs.base, match.base_scale, runs.now, match.new_scale);
  if (!result.BothHaveWork()) return;
  for (const auto& [path, cost] : runs.base.scopes) {
    result.scopes[path].base = ScaledCost(cost, match.base_scale);
  }
  for (const auto& [path, cost] : runs.now.scopes) {
    result.scopes[path].now = ScaledCost(cost, match.new_scale);
  }
  const Change step = runs.Scaled("", runs.base.steps.mean_ms, runs.now.steps.mean_ms);
  const double least_ms = kNotableShare * std::min(step.base_ms, step.new_ms);
  result.changes = DeepestChanges(result.scopes, least_ms);
  std::ranges::move(IdleChanges(runs, result.parts, least_ms), std::back_inserter(result.changes));
  SortBySize(result.changes);
  result.kinds_of_work = runs.Compare(KindTimes, 0);
  result.passes = runs.Compare(PassTimes, 0);
  result.ops = runs.Compare(OpTimes, least_ms);
  result.kernels = runs.Compare(KernelTimes, least_ms);
  result.functions = runs.Compare(FunctionTimes, least_ms);
  result.collectives = runs.Compare(CollectiveTimes, least_ms);
}

Explanation OfSteps(const Explanation& run, const std::vector<int>& positions) {
  absl::flat_hash_set<int64_t> starts_ps;
  for (const int position : positions) {
    starts_ps.insert(run.job.lead().delays.steps(position).start_ps());
  }
  const auto is_chosen = [&](const StepWindow& step) {
    return starts_ps.contains(step.start_ps());
  };
  return Explanation(job::SummaryOfSteps(run.job, is_chosen), run.job.whole());
}

// Means over different mixes of steps would differ in everything. So the details are of the kind
// that regressed or else takes most time, at the size that both runs have most of.
void AddDetailsOfLikeSteps(Comparison& result) {
  const auto chosen = std::ranges::max_element(result.kinds, {}, [](const Verdict& kind) {
    return std::pair(kind.regressed, kind.step.new_ms * std::min(kind.base_count, kind.new_count));
  });
  const LikeKind& kind = result.match.kinds[chosen - result.kinds.begin()];
  const LikeSteps& like = *std::ranges::max_element(kind.sizes, {}, [](const LikeSteps& each) {
    return std::min(each.base.size(), each.now.size());
  });
  result.details_of = absl::StrCat(kind.name == "step" ? "" : kind.name + " ", "steps",
                                   like.size.empty() ? "" : " with ", like.size);
  AddDetails({OfSteps(result.base, like.base), OfSteps(result.now, like.now), result.match},
             result);
}

// The loss of the findings that are the same problem, if there are any.
std::optional<double> LossOfSame(const Finding& finding, const Findings& others) {
  std::optional<double> lost_ms;
  for (const Finding& other : others) {
    if (other.kind != finding.kind || (finding.is_per_place && other.where != finding.where))
      continue;
    lost_ms = lost_ms.value_or(0) + other.lost_ms_per_step;
  }
  return lost_ms;
}

void CompareFindings(Comparison& result) {
  // A finding has grown if its loss has by this factor, and by this share of the step.
  constexpr double kGrownLoss = 1.5;
  constexpr double kGrownShare = 0.05;
  const ShownRuns runs = {result.base, result.now, result.match};
  const double step_ms = result.base.steps.mean_ms * result.match.base_scale;
  for (const Finding& finding : result.now.findings) {
    const std::optional<double> before_ms = LossOfSame(finding, result.base.findings);
    const Change loss = runs.Scaled("", before_ms.value_or(0), finding.lost_ms_per_step);
    double added_ms = loss.delta_ms();
    if (finding.part) {
      const Change part = runs.Scaled("", result.base.job.PartMs(*finding.part),
                                      result.now.job.PartMs(*finding.part));
      added_ms = std::min(added_ms, part.delta_ms());
    }
    if (!before_ms) {
      result.findings_worse.push_back({&finding, std::nullopt, added_ms});
    } else if (loss.new_ms > kGrownLoss * loss.base_ms && added_ms > kGrownShare * step_ms) {
      result.findings_worse.push_back({&finding, loss.base_ms, added_ms});
    }
  }
  for (const Finding& finding : result.base.findings) {
    if (!LossOfSame(finding, result.now.findings)) result.findings_gone.push_back(&finding);
  }
}

std::string HardwareOf(const job::Job& job) {
  const Hardware hardware = summary::CombinedHardware(job.summary());
  std::string text = hardware.device_type();
  if (hardware.core_count() > 1) text = absl::StrCat(hardware.core_count(), " x ", text);
  if (hardware.has_peak_hbm_gb_per_s()) {
    absl::StrAppend(&text, " with ", std::round(hardware.peak_hbm_gb_per_s()), " GB/s");
  }
  if (job.hosts().size() > 1) absl::StrAppend(&text, " on ", job.hosts().size(), " hosts");
  return text;
}

// A CPU that is shared with other programs varies between runs by more than within one.
bool MayBeTheMachine(const Comparison& runs) {
  return runs.verdict.regressed && !runs.verdict.uneven_cause && Setup(runs.now.job).on_cpu() &&
         runs.program.flops.is_known() && !runs.program.HasChanged() &&
         runs.parts[PART_COMPUTE].delta_ms() > runs.verdict.step.delta_ms() / 2;
}

std::vector<std::string> Warnings(const Comparison& runs) {
  std::vector<std::string> warnings = runs.obstacles;
  const std::string base_hardware = HardwareOf(runs.base.job);
  const std::string new_hardware = HardwareOf(runs.now.job);
  if (base_hardware != new_hardware) {
    warnings.push_back(
        absl::StrCat("The hardware differs: ", base_hardware, " against ", new_hardware, "."));
  }
  if (runs.verdict.word == "too_few_steps") {
    warnings.emplace_back(
        "There are too few steps to tell noise from change. Record at least three in each run.");
  }
  if (runs.obstacles.empty() && !runs.match.left_out.empty())
    warnings.push_back(runs.match.left_out);
  if (runs.match.is_per_batch()) {
    warnings.push_back(absl::StrCat("Batches a step: ", 1 / runs.match.base_scale,
                                    " in the base run and ", 1 / runs.match.new_scale,
                                    " in the new one. So all figures are for one batch."));
  }
  if (MayBeTheMachine(runs)) {
    warnings.emplace_back("Both runs do the same work, so the machine may have been busier.");
  }
  if (runs.base.steps.source != runs.now.steps.source) {
    warnings.emplace_back(
        "The runs' steps were found in different ways, so they may not mean the same.");
  }
  if ((runs.base.job.lead().delays.python_calls() > 0) !=
      (runs.now.job.lead().delays.python_calls() > 0)) {
    warnings.emplace_back("Only one run traced Python calls, which slows host code.");
  }
  return warnings;
}

}  // namespace

Comparison::Comparison(const ComparedRun& base_run, const ComparedRun& new_run,
                       std::optional<double> limit, const Limits& other_limits)
    : base(WithLinesOf(*new_run.summary, base_run.summary), base_run.whole),
      now(new_run.summary, new_run.whole),
      match(base.job.lead(), now.job.lead()),
      limit_percent(limit),
      obstacles(ObstaclesToComparing(base, now, match)),
      verdict(Verdict::Incomparable(limit)) {
  if (obstacles.empty()) {
    for (const LikeKind& kind : match.kinds) {
      kinds.push_back(Verdict::Of(base.job.lead(), now.job.lead(), match, kind, limit));
    }
    verdict = Verdict::OfAll(kinds);
  }
  if (kinds.empty() || match.is_uniform) {
    AddDetails({base, now, match}, *this);
  } else {
    AddDetailsOfLikeSteps(*this);
  }
  CompareFindings(*this);
  checks = CheckLimits(*this, other_limits);
  warnings = Warnings(*this);
}

}  // namespace xplainer::explain
