#include "convert/explain/overview_verdict.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "convert/explain/rules.h"
#include "convert/summary/summarize_delays.h"
#include "convert/xprof/verdicts.h"
#include "xspace/base/text.h"

namespace xplainer::explain {
namespace {

// A finding is named from this share of the step on, and overrules the verdict by this margin.
constexpr double kNotablePercent = 10;

}  // namespace

tensorflow::profiler::BottleneckAnalysis ReviseVerdict(
    std::shared_ptr<const Summary> summary,
    tensorflow::profiler::InputPipelineAnalysisResult& result) {
  tensorflow::profiler::BottleneckAnalysis verdict;
  result.recommendation().bottleneck_analysis().UnpackTo(&verdict);
  const auto is_open = [](const Host& host) {
    return summary::LeavesMuchUnexplained(host.steps());
  };
  if (!std::ranges::all_of(summary->hosts(), is_open)) return verdict;
  const job::Job job(std::move(summary));
  if (job.step_ms() == 0) return verdict;
  const Findings findings = FindForOverview(job);
  const auto percent = [&](double ms) { return 100 * ms / job.step_ms(); };
  if (const double input = percent(job.PartMs(PART_INPUT));
      input >= verdict.input_percent() + kNotablePercent) {
    const auto revised = xprof::Judge({.has_steps = true, .input = input}, false);
    verdict.set_input_classification(revised.input_classification());
    verdict.set_input_statement(revised.input_statement());
    result.mutable_recommendation()->set_summary_next_step(xprof::NextStep(verdict, false));
  }
  if (!findings.empty() && percent(findings[0].lost_ms_per_step) >= kNotablePercent) {
    const Finding& largest = findings[0];
    absl::StrAppendFormat(verdict.mutable_input_statement(),
                          " xplainer explain finds %s at %s, which costs %s a step.", largest.kind,
                          HtmlEscaped(largest.where), FormatMs(largest.lost_ms_per_step));
  }
  result.mutable_recommendation()->mutable_bottleneck_analysis()->PackFrom(verdict);
  return verdict;
}

}  // namespace xplainer::explain
