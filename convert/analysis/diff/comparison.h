#pragma once

#include <memory>
#include <optional>

#include "convert/analysis/diff/change.h"
#include "convert/analysis/diff/scope_changes.h"
#include "convert/analysis/diff/verdict.h"
#include "convert/analysis/explain/explanation.h"

namespace xplainer {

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

}  // namespace xplainer
