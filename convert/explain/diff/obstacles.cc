
#include "absl/strings/str_cat.h"
#include "convert/explain/diff/comparison.h"

namespace xplainer::explain {
namespace {

// How many of a run's hosts got how far. A host that was killed leaves a valid file that stops
// short of one of these.
struct HostCounts {
  int64_t with_work = 0;
  int64_t with_steps = 0;
  int64_t with_device = 0;

  explicit HostCounts(const job::Job& job) {
    for (const job::HostRun& run : job.hosts()) {
      if (run.delays.steps().empty()) continue;
      ++with_work;
      if (run.delays.step_source() != WHOLE_CAPTURE) ++with_steps;
      if (run.delays.device() != "CPU") ++with_device;
    }
  }
};

void AddGaps(std::string_view which, const Explanation& run, std::vector<std::string>& obstacles) {
  for (const Finding& finding : run.findings) {
    if (!finding.events_are_missing) continue;
    const std::string host =
        finding.host.empty() ? "" : absl::StrCat(", on host ", run.job.LabelOf(finding.host));
    obstacles.push_back(absl::StrCat("In the ", which, " run", host, ": ", finding.summary));
  }
}

}  // namespace

std::vector<std::string> ObstaclesToComparing(const Explanation& base, const Explanation& now,
                                              const StepMatch& match) {
  std::vector<std::string> obstacles;
  AddGaps("base", base, obstacles);
  AddGaps("new", now, obstacles);
  if (!obstacles.empty()) return obstacles;

  const HostCounts before(base.job);
  const HostCounts after(now.job);
  const auto unequal = [](std::string_view what, int64_t base_count, int64_t new_count) {
    return std::vector{absl::StrCat(what, ": ", base_count, " in the base run, and ", new_count,
                                    " in the new one.")};
  };
  if (before.with_work != after.with_work) {
    return unequal("A host is missing, perhaps the slowest. Hosts with work", before.with_work,
                   after.with_work);
  }
  if (before.with_device != after.with_device) {
    return unequal("Kernels are missing. Hosts with recorded work on an accelerator",
                   before.with_device, after.with_device);
  }
  if (before.with_steps != after.with_steps) {
    return unequal("Steps are missing. Hosts on which steps were found", before.with_steps,
                   after.with_steps);
  }
  if (match.is_too_sparse) return {"The runs have too few steps that are alike. " + match.left_out};
  return {};
}

}  // namespace xplainer::explain
