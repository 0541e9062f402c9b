#pragma once

#include <optional>
#include <string_view>

#include "convert/analysis/explain/costs.h"

namespace xplainer {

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

}  // namespace xplainer
