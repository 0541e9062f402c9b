// A serving engine records a graph for each of some batch sizes. A decode that fits none launches
// its kernels one by one.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/explain/step_kinds.h"
#include "xspace/vocabulary/step_names.h"

namespace xplainer::explain::missed_graph {
namespace {

constexpr std::string_view kKind = "missed_graph";
// Large batches keep the device busy without a graph, and then missing it costs nothing.
constexpr double kLeastShare = 0.01;

// The host's code between the launches belongs to launching one by one too, but other rules charge
// that.
double LaunchMs(const StepWindow* step) { return job::PartMs(*step, PART_LAUNCH); }

int64_t BatchSize(const StepWindow* step) { return step->batch_size(); }

// "33" or "33 to 48".
std::string RangeOfBatches(const StepList& steps) {
  const auto [least, most] = std::ranges::minmax(steps, {}, BatchSize);
  if (BatchSize(least) == BatchSize(most)) return absl::StrCat(BatchSize(most));
  return absl::StrCat(BatchSize(least), " to ", BatchSize(most));
}

void FindMissedGraphs(const job::Job& job, Findings& findings) {
  const HostDelays& delays = job.lead().delays;
  StepList missed;
  StepList replayed;
  for (const StepWindow& step : delays.steps()) {
    if (step.kind() != vocabulary::kDecode) continue;
    (step.details().graph_launches() > 0 ? replayed : missed).push_back(&step);
  }
  if (missed.empty() || replayed.empty()) return;
  const StepFigures without(missed);
  const StepFigures with(replayed);
  const double each_ms = without.part_ms[PART_LAUNCH] - with.part_ms[PART_LAUNCH];
  const double lost_ms = each_ms * without.count / delays.steps_size();
  if (lost_ms < kLeastShare * job.step_ms()) return;

  const StepWindow& worst = *std::ranges::max(missed, {}, LaunchMs);
  Finding finding = {.kind = kKind,
                     .lost_ms_per_step = lost_ms,
                     .part = PART_LAUNCH,
                     .where = "decode steps that miss their graph",
                     .host = job.lead().host->name(),
                     .look_at = job::SpanOf(worst),
                     .step_count = without.count};
  finding.summary = absl::StrCat(
      without.count, " of ", without.count + with.count,
      " decode steps launch their kernels one by one instead of replaying a recorded graph. They "
      "take ",
      FormatMs(without.median_ms), " against ", FormatMs(with.median_ms), ", and ", Worker(job),
      " waits ", FormatMs(each_ms), " longer for launches in each.");
  const bool has_sizes = without.batch_size && with.batch_size;
  if (has_sizes) {
    absl::StrAppend(&finding.summary, " Their batches have ", RangeOfBatches(missed),
                    " requests, and those with a graph ", RangeOfBatches(replayed), ".");
  }
  const bool are_larger = has_sizes && BatchSize(std::ranges::min(missed, {}, BatchSize)) >
                                           BatchSize(std::ranges::max(replayed, {}, BatchSize));
  finding.advice =
      are_larger ? "Record graphs for larger batches (cudagraph_capture_sizes in vLLM, "
                   "--cuda-graph-max-bs in SGLang), or admit fewer requests at a time."
                 : "Batches of such sizes have a graph in other steps, so look for what these "
                   "requests ask for that the engine cannot replay, and at its list of recorded "
                   "batch sizes.";
  std::map<int64_t, double> gains_ms;
  for (const StepWindow* step : missed)
    gains_ms[step->start_ps()] = LaunchMs(step) - with.part_ms[PART_LAUNCH];
  finding.fix = {"these steps launch as quickly as those with a graph",
                 {Edit::ShortenSteps(PART_LAUNCH, std::move(gains_ms))}};
  // The general rule may have charged this time already. Whichever explains most of it keeps it.
  const auto general = std::ranges::find(findings, PART_LAUNCH, &Finding::part);
  if (general != findings.end() && 2 * lost_ms >= general->lost_ms_per_step) {
    *general = std::move(finding);
    return;
  }
  if (general != findings.end()) finding.lost_ms_per_step = 0;
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = kKind, .find = FindMissedGraphs});

}  // namespace
}  // namespace xplainer::explain::missed_graph
