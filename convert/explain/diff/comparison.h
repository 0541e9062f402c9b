#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include <string>
#include <vector>
#include "convert/explain/costs.h"
#include "convert/explain/diff/change.h"
#include "convert/explain/explanation.h"

namespace xplainer::explain {

struct ScopePair {
  ScopeCost base;
  ScopeCost now;
};

// The deepest scopes that account for changes of at least `least_ms`, in no order. A scope is named
// if it changed as a whole; if only some of it did, those parts are.
Changes DeepestChanges(const std::map<std::string, ScopePair>& scopes, double least_ms);

// Why the two runs' step times say nothing about each other, a sentence for each reason: events are
// missing from either, or one has hosts, kernels or steps that the other lacks.
std::vector<std::string> ObstaclesToComparing(const Explanation& base, const Explanation& now);

// Whether the step time changed by more than its noise.
struct Verdict {
  // `limit_percent` is how much slower the new run may be.
  static Verdict Of(const StepSpread& base, const StepSpread& now,
                    std::optional<double> limit_percent);
  // It keeps no limit, since it cannot be shown to.
  static Verdict Incomparable(std::optional<double> limit_percent);

  // "slower", "faster", "unchanged", "too_few_steps" or "incomparable".
  std::string_view word;
  std::optional<double> change_percent;  // Absent if the runs are incomparable.
  // The half-width of the change's 95% interval; absent with too few steps.
  std::optional<double> noise_ms;
  bool regressed = false;
  bool over_limit = false;
};

// What changed between two runs, per step.
struct Comparison {
  Comparison(std::shared_ptr<const Summary> base_summary,
             std::shared_ptr<const Summary> new_summary, std::optional<double> limit);

  bool BothHaveWork() const { return !base.steps.times_ms.empty() && !now.steps.times_ms.empty(); }

  Explanation base;
  Explanation now;
  std::optional<double> limit_percent;
  std::vector<std::string> obstacles;  // Why the runs are incomparable, if they are.
  Verdict verdict;
  std::map<std::string, ScopePair> scopes;

  // Each of these has the notable changes, largest first.
  Changes changes;  // Scopes, and the places that keep the device idle.
  Changes ops;
  Changes kernels;
  Changes functions;

  std::optional<int64_t> base_peak_bytes;
  std::optional<int64_t> new_peak_bytes;
  std::vector<const Finding*> findings_come;
  std::vector<const Finding*> findings_gone;
  std::vector<std::string> warnings;
};

}  // namespace xplainer::explain
