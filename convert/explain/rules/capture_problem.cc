#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::capture_problem {
namespace {

// The profiler's own work is worth naming from this share on.
constexpr double kLeastShare = 0.05;
// The tracer drops a few kernels as it stops.
constexpr double kLeastLostShare = 0.05;
// About what Python's tracer adds to a call. It matters only where the host sets the pace.
constexpr double kTracedCallMs = 0.001;
constexpr double kLeastTracingShare = 0.2;

void Add(const job::HostRun& run, std::string where, std::string summary, std::string advice,
         Findings& findings) {
  findings.push_back({.where = std::move(where),
                      .summary = std::move(summary),
                      .advice = std::move(advice),
                      .host = run.host->name()});
}

void FindMissingEvents(const job::HostRun& run, Findings& findings) {
  const std::string& name = run.host->name();
  const auto& errors = run.host->recorder_errors();
  const std::string reported = errors.empty() ? "" : " The recorder reports: " + errors[0];
  int64_t kernels = 0;
  for (const WorkTotal& op : run.delays.work()) AddSaturating(kernels, op.occurrences());
  const int64_t lost = run.delays.lost_launches();
  for (const std::string& problem : run.delays.problems()) {
    Add(run, name, problem,
        "Record again: fewer steps, with the profiler's default settings and larger buffers.",
        findings);
  }
  if (!run.delays.problems().empty()) return;
  if (run.delays.steps().empty()) {
    Add(run, name, "The capture holds no work." + reported,
        "Run the work between starting and stopping the profiler, and wait for its result there.",
        findings);
  } else if (run.delays.device_unrecorded()) {
    const std::string& kind = run.delays.unrecorded_device();
    Add(run, name,
        absl::StrCat("The host uses ", kind.empty() ? "an accelerator" : "a " + kind,
                     ", but none of its kernels was recorded, so the time that it computes cannot "
                     "be judged.",
                     reported),
        kind == "TPU" ? "Record in the process that drives the TPU, with device tracing on and a "
                        "libtpu that matches the framework."
                      : "Turn device tracing on, and check that CUPTI or the ROCm tracer loads and "
                        "may read the device's counters.",
        findings);
  } else if (lost > 0 && (kernels == 0 || Share(lost, kernels) >= kLeastLostShare)) {
    Add(run, name,
        absl::StrCat(lost,
                     " launches have no kernel in the capture, so the device's time is too low."),
        "Record fewer steps, or give the tracer larger buffers.", findings);
    findings.back().facts.emplace_back("lost_launches", lost);
  } else {
    for (const auto* messages : {&errors, &run.host->recorder_warnings()}) {
      for (const std::string& message : *messages) {
        const std::string lower = absl::AsciiStrToLower(message);
        if (!absl::StrContains(lower, "dropped") && !absl::StrContains(lower, "too many")) continue;
        return Add(run, name, "Events are missing. The recorder reports: " + message,
                   "Record fewer steps, or give the tracer larger buffers.", findings);
      }
    }
  }
}

Findings FindGaps(const job::Job& job) {
  constexpr size_t kMostHosts = 3;
  Findings findings;
  const job::HostRun& lead = job.lead();
  if (const auto& losses = job.summary().losses(); !losses.empty()) {
    const std::string more =
        losses.size() > 1 ? absl::StrCat(" The notes name ", losses.size() - 1, " more.") : "";
    findings.push_back(
        {.where = "the capture's files",
         .summary = absl::StrCat("Part of the run is missing: ", losses[0], ".", more),
         .advice = "Copy the file again, or record again with room on the disk and let the "
                   "profiler finish."});
  }
  const size_t before = findings.size();
  FindMissingEvents(lead, findings);
  for (const job::HostRun& run : job.hosts()) {
    // A coordinator may rightly have no work.
    if (&run == &lead || run.delays.steps().empty()) continue;
    if (findings.size() < before + kMostHosts) FindMissingEvents(run, findings);
  }
  return findings;
}

void FindCaptureProblems(const job::Job& job, Findings& findings) {
  for (Finding& gap : FindGaps(job))
    findings.emplace_back(std::move(gap)).events_are_missing = true;
  if (job.step_ms() == 0) return;
  const job::HostRun& lead = job.lead();
  if (job.PartMs(PART_PROFILER) >= kLeastShare * job.step_ms()) {
    Add(lead, "the profiler", "The profiler's own work falls inside the steps.",
        "Start recording a step earlier, and stop it outside the step's mark.", findings);
    findings.back().lost_ms_per_step = job.PartMs(PART_PROFILER);
  }
  const double calls = Share(lead.delays.python_calls(), lead.delays.steps_size());
  const double host_ms = job.PartMs(PART_LAUNCH) + job.PartMs(PART_HOST) + job.PartMs(PART_INPUT);
  if (std::min(calls * kTracedCallMs, host_ms) >= kLeastTracingShare * job.step_ms()) {
    Add(lead, "the Python tracer",
        absl::StrCat("It recorded ", static_cast<int64_t>(calls),
                     " calls a step, so host code looks slower than it is."),
        "Record again without it (python_tracer_level=0, or with_stack=False) for true times.",
        findings);
  }
}

const RegisteredRule kRule({
    .kind = "capture_problem",
    .find = FindCaptureProblems,
    .needs_steps = false,
});

}  // namespace
}  // namespace xplainer::explain::capture_problem
