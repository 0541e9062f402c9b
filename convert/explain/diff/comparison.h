#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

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

// Whether the step time changed by more than its noise.
struct Verdict {
  // `limit_percent` is how much slower the new run may be.
  Verdict(const StepSpread& base, const StepSpread& now, std::optional<double> limit_percent);

  // "slower", "faster", "unchanged" or "too_few_steps".
  std::string_view word;
  double change_percent = 0;
  // The half-width of the change's 95% interval; absent with too few steps.
  std::optional<double> noise_ms;
  bool regressed = false;
  bool over_limit = false;
};

// What changed between two runs, per step.
struct Comparison {
  // Throws if either run has no work at all.
  Comparison(std::shared_ptr<const Summary> base_summary,
             std::shared_ptr<const Summary> new_summary, std::optional<double> limit);

  Explanation base;
  Explanation now;
  std::optional<double> limit_percent;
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
