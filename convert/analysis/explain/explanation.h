#pragma once

#include <memory>
#include <string>
#include <vector>

#include "convert/analysis/explain/costs.h"
#include "convert/analysis/explain/finding.h"
#include "convert/analysis/summary/summary_parts.h"

namespace xplainer {

// Where a job's time goes and what slows it.
struct Explanation {
  static constexpr SummaryParts kNeededParts = kStepsPart | kDelaysPart;

  explicit Explanation(std::shared_ptr<const Summary> summary);

  Job job;
  StepSpread steps;
  std::map<std::string, ScopeCost> scopes;
  std::vector<OpCost> ops;
  Findings findings;
  // What was skipped or guessed, one line each.
  std::vector<std::string> notes;
};

}  // namespace xplainer
