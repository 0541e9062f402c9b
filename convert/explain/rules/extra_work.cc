#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/explain/slow_steps.h"

namespace xplainer::explain {
namespace extra_work {
namespace {

// An evaluation that costs less than this share of the run is not worth moving.
constexpr double kLeastShare = 0.03;
constexpr size_t kMostFindings = 3;

// "Steps 5 and 10 compute", or "Every fifth step computes".
std::string WhichStepsCompute(std::vector<ComparedStep> steps) {
  constexpr size_t kMostNamed = 5;
  const std::optional<int> period = steps[0].period;
  const auto keeps_period = [&](const ComparedStep& step) { return step.period == period; };
  if (period && std::ranges::all_of(steps, keeps_period)) {
    return absl::StrCat("Every ", Ordinal(*period), " step computes");
  }
  if (steps.size() > kMostNamed) return absl::StrCat(steps.size(), " steps compute");
  std::ranges::sort(steps, {}, [](const ComparedStep& step) { return step.window.start_ps; });
  std::vector<std::string> numbers;
  numbers.reserve(steps.size());
  for (const ComparedStep& step : steps) numbers.emplace_back(NumberInName(step.name));
  return steps.size() == 1 ? absl::StrCat("Step ", numbers[0], " computes")
                           : absl::StrCat("Steps ", Listed(numbers), " compute");
}

void FindStepsThatWorkMore(const job::Job& job, Findings& findings) {
  std::map<std::string, std::vector<ComparedStep>> by_place;
  for (ComparedStep& step : SlowSteps(job).steps) {
    // With gradient accumulation, only some steps update the weights. That saves work.
    if (!step.works_more || step.extra.is_optimizer) continue;
    if (step.extra.part != PART_COMPUTE || !step.extra.host.empty()) step.extra = {};
    by_place[step.extra.is_place ? step.extra.where : ""].push_back(std::move(step));
  }
  Findings found;
  for (const auto& [where, steps] : by_place) {
    Finding finding = ExtraWorkIn(job, steps);
    if (finding.lost_ms_per_step >= kLeastShare * job.step_ms())
      found.push_back(std::move(finding));
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::lost_ms_per_step);
  found.resize(std::min(found.size(), kMostFindings));
  findings.insert(findings.end(), found.begin(), found.end());
}

// How much of a decode would remain with a cache is not recorded, so no loss is given.
void FindDecodesWithoutCache(const job::Job& job, Findings& findings) {
  const StepWindow* last = nullptr;
  int count = 0;
  for (const StepWindow& step : job.lead().delays.steps()) {
    if (!step.details().repeats_context()) continue;
    last = &step;
    ++count;
  }
  if (last == nullptr) return;
  const double length = Share(last->details().context_tokens(), last->batch_size());
  findings.push_back(
      {.where = "decoding without a key-value cache",
       .summary = absl::StrCat("To get one new token, each of ", Counted(count, "decode step"),
                               " runs the model on the whole text again, which has grown to ",
                               Counted(length, "token"), " in the last."),
       .advice = "Keep the attention's keys and values from step to step, and feed the model only "
                 "the newest token (use_cache=True in Hugging Face's generate).",
       .host = job.lead().host->name(),
       .look_at = job::SpanOf(*last),
       .step_count = count,
       .fix = {"the capture cannot show how much of a decode would remain with a cache"}});
}

void FindExtraWork(const job::Job& job, Findings& findings) {
  FindStepsThatWorkMore(job, findings);
  FindDecodesWithoutCache(job, findings);
}

const RegisteredRule kRule({.kind = "extra_work", .find = FindExtraWork, .is_per_place = true});

}  // namespace
}  // namespace extra_work

Finding ExtraWorkIn(const job::Job& job, const std::vector<ComparedStep>& steps) {
  const ComparedStep& worst = steps[0];
  double total_ms = 0;
  std::map<int64_t, double> gains_ms;
  for (const ComparedStep& step : steps) {
    gains_ms[step.window.start_ps] = step.extra.is_place ? step.extra.ms : step.extra_compute_ms;
    total_ms += gains_ms[step.window.start_ps];
  }
  return {.kind = "extra_work",
          .is_per_place = true,
          .lost_ms_per_step = total_ms / job.lead().delays.steps_size(),
          .part = PART_COMPUTE,
          .where = worst.extra.is_place ? worst.extra.where : "ops throughout the step",
          .source = worst.extra.source,
          .summary = absl::StrCat(
              extra_work::WhichStepsCompute(steps), " ", FormatMs(Share(total_ms, steps.size())),
              steps.size() > 1 ? " on average" : "", " longer than the median step, which takes ",
              FormatMs(worst.median_ms),
              worst.runs_more_ops ? ". The time goes to ops that the median step does not run."
                                  : ". It runs no more ops, but they take longer."),
          .advice =
              worst.runs_more_ops
                  ? "If this is an evaluation or a statistic, run it less often, on less data, or "
                    "on another machine from a checkpoint."
                  : "Check whether those steps get larger inputs, and even the batches out by "
                    "length. If the inputs are equal, look for another process on the device or "
                    "a throttled clock.",
          .host = job.lead().host->name(),
          .look_at = worst.window,
          .step_count = static_cast<int>(steps.size()),
          .fix = {"no step does this extra work",
                  {Edit::ShortenSteps(PART_COMPUTE, std::move(gains_ms))}}};
}

}  // namespace xplainer::explain
