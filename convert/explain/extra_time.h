#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "convert/explain/slow_steps.h"
#include "convert/job/job.h"

namespace xplainer::explain {

// Says where one of the lead's steps spends more time than another.
class ExtraTimeFinder {
 public:
  explicit ExtraTimeFinder(const job::Job& job) : job_(job) {}

  // If the step `is_larger`, its extra computing is expected, and so passed over.
  ExtraTime Find(const StepWindow& step, const StepWindow& usual, bool is_larger);

 private:
  ExtraTime InPart(const job::HostRun& run, const StepWindow& step, const StepWindow& usual,
                   StepPart part);
  std::optional<ExtraTime> OnLateHost(const StepWindow& step, const StepWindow& usual);

  const job::Job& job_;
  // Made on first use, by the start of the lead's step.
  std::map<int64_t, job::PairedStep> paired_;
  // Many steps may share a group, so each two groups are compared once.
  std::map<std::pair<const StepGroup*, const StepGroup*>, std::optional<ExtraTime>> in_groups_;
};

}  // namespace xplainer::explain
