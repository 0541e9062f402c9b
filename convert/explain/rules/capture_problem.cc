#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "xspace/model/devices.h"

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

constexpr std::string_view kRecordLess = "Record fewer steps, or give the tracer larger buffers.";

std::string HowToRecordDevice(const HostDelays& host) {
  if (host.unrecorded_device() == "TPU") {
    return "Record in the process that drives the TPU, with device tracing on and a libtpu that "
           "matches the framework.";
  }
  return absl::StrCat(host.framework() == HostDelays::PYTORCH
                          ? "Add ProfilerActivity.CUDA to the profiler's activities"
                          : "Turn device tracing on",
                      ", and check that the GPU's tracing library (CUPTI, or ROCm's tracer) loads "
                      "and may read the device's counters.");
}

// Without a `whole_file`, the work may be in the part that is missing.
void FindMissingEvents(const job::HostRun& run, bool whole_file, Findings& findings) {
  const std::string& name = run.label;
  const auto& errors = run.host->recorder_errors();
  const std::string reported = errors.empty() ? "" : " The recorder reports: " + errors[0];
  int64_t kernels = 0;
  for (const WorkTotal& op : run.delays.work()) AddSaturating(kernels, op.occurrences());
  const int64_t lost = run.delays.lost_launches();
  if (run.delays.traced_from_outside() &&
      (run.delays.steps().empty() || run.delays.device_unrecorded())) {
    if (!whole_file) return;
    return Add(run, name, "The capture holds none of the GPU's work.",
               "Record the process that drives the GPU, with `nsys profile --trace=cuda,nvtx` or "
               "`rocprofv3 --kernel-trace`.",
               findings);
  }
  for (const std::string& problem : run.delays.problems()) {
    Add(run, name, problem,
        "Record again: fewer steps, with the profiler's default settings and larger buffers.",
        findings);
  }
  if (!run.delays.problems().empty()) return;
  if (run.delays.steps().empty()) {
    if (!whole_file) return;
    Add(run, name, "The capture holds no kernel, op or step." + reported,
        run.delays.framework() == HostDelays::MINDSPORE
            ? "Give the profiler's whole output folder, with its step trace and the files that "
              "time the ops."
            : "Run the work between starting and stopping the profiler, and wait for its result "
              "there.",
        findings);
  } else if (run.delays.unknown_device_events() > 0) {
    Add(run, name,
        absl::StrCat("The device has ", run.delays.unknown_device_events(),
                     " events of a kind that this version does not know, such as ",
                     run.delays.unknown_device_event(),
                     ". They are not counted as its work, so it may be busier than it looks."),
        "Look at them in the timeline, and judge the device with "
        "its vendor's profiler.",
        findings);
  } else if (run.delays.unrecorded_device() == kAppleGpu) {
    Add(run, name,
        "The ops run on Apple's GPU (MPS), and PyTorch's trace holds none of its work. An op's "
        "time is only that of queueing its work, or of waiting for earlier work.",
        "To see the GPU, run under torch.mps.profiler.profile() and record with Instruments' Metal "
        "System Trace.",
        findings);
  } else if (run.delays.device_unrecorded()) {
    const std::string& kind = run.delays.unrecorded_device();
    Add(run, name,
        absl::StrCat("The host uses ", kind.empty() ? "an accelerator" : "a " + kind,
                     ", but none of its kernels was recorded, so the time that it computes cannot "
                     "be judged.",
                     reported),
        HowToRecordDevice(run.delays), findings);
  } else if (lost > 0 && (kernels == 0 || Share(lost, kernels) >= kLeastLostShare)) {
    Add(run, name,
        absl::StrCat(lost,
                     " kernels were launched but are missing from the capture, so the device "
                     "computes for longer than is shown."),
        std::string(kRecordLess), findings);
    findings.back().facts.emplace_back("lost_launches", lost);
  } else {
    for (const auto* messages : {&errors, &run.host->recorder_warnings()}) {
      for (const std::string& message : *messages) {
        const std::string lower = absl::AsciiStrToLower(message);
        if (!absl::StrContains(lower, "dropped") && !absl::StrContains(lower, "too many")) continue;
        return Add(run, name, "Events are missing. The recorder reports: " + message,
                   std::string(kRecordLess), findings);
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
  FindMissingEvents(lead, job.summary().losses().empty(), findings);
  for (const job::HostRun& run : job.hosts()) {
    // A coordinator may rightly have no work.
    if (&run == &lead || run.delays.steps().empty()) continue;
    if (findings.size() < before + kMostHosts) FindMissingEvents(run, true, findings);
  }
  return findings;
}

std::optional<Finding> ProfilersOwnWork(const job::Job& job, const Findings&, double lost_ms) {
  return Finding{
      .lost_ms_per_step = lost_ms,
      .part = PART_PROFILER,
      .where = "the profiler",
      .summary =
          "The profiler's own work falls inside the steps. A run without it does not "
          "lose this time.",
      .advice = "Start recording a step earlier, and stop it outside the step's mark.",
      .host = job.lead().host->name(),
      .fix = {"the profiler works outside the steps", {Edit::ScalePart(PART_PROFILER, 0)}}};
}

void FindCaptureProblems(const job::Job& job, Findings& findings) {
  for (Finding& gap : FindGaps(job))
    findings.emplace_back(std::move(gap)).events_are_missing = true;
  if (job.step_ms() == 0) return;
  const job::HostRun& lead = job.lead();
  if (job.PartMs(PART_PROFILER) >= kLeastShare * job.step_ms())
    findings.push_back(*ProfilersOwnWork(job, findings, job.PartMs(PART_PROFILER)));
  const double calls = Share(lead.delays.python_calls(), lead.delays.steps_size());
  const double host_ms = job.PartMs(PART_LAUNCH) + job.PartMs(PART_HOST) + job.PartMs(PART_INPUT);
  if (std::min(calls * kTracedCallMs, host_ms) >= kLeastTracingShare * job.step_ms()) {
    Add(lead, "the Python tracer",
        absl::StrCat("It records ", static_cast<int64_t>(calls),
                     " Python calls a step and slows each down, so host code and launching look "
                     "slower than they are."),
        absl::StrCat("For true times, record again with ",
                     Setup(job).is_pytorch() ? "with_stack=False." : "python_tracer_level=0."),
        findings);
  }
}

const RegisteredRule kRule({
    .kind = "capture_problem",
    .find = FindCaptureProblems,
    .needs_steps = false,
    .accounts_for = PART_PROFILER,
    .find_rest = ProfilersOwnWork,
});

}  // namespace
}  // namespace xplainer::explain::capture_problem
