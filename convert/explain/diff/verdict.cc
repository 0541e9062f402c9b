#include <algorithm>
#include <cmath>

#include "convert/explain/diff/comparison.h"

namespace xplainer::explain {
namespace {

// Two runs of one program differ by a few percent, which the spread inside a run does not show.
constexpr double kLeastPercent = 5;
constexpr size_t kFewestSteps = 3;
// With fewer steps the noise is unknown, and only a change this large is believed.
constexpr double kLeastPercentWithFewSteps = 50;

// Student's t for a two-sided 95% interval, within 3% from two degrees of freedom on.
double CriticalT(double freedom) { return 1.96 + 2.4 / freedom + 4.5 / (freedom * freedom); }

// Welch's interval for the difference of the means.
double NoiseMs(const StepSpread& base, const StepSpread& now) {
  double variance = 0;
  double weighted = 0;
  for (const StepSpread* run : {&base, &now}) {
    const double of_mean = Share(run->deviation_ms * run->deviation_ms, run->times_ms.size());
    variance += of_mean;
    weighted += Share(of_mean * of_mean, run->times_ms.size() - 1);
  }
  return weighted > 0 ? CriticalT(variance * variance / weighted) * std::sqrt(variance) : 0;
}

// One stalled step widens the interval a lot, yet leaves it plain that the others moved.
bool LiesAbove(const StepSpread& slow, const StepSpread& fast, double least_percent) {
  return slow.mean_ms > fast.mean_ms && slow.Quantile(0.1) > fast.Quantile(0.75) &&
         slow.Quantile(0.5) > fast.Quantile(0.5) * (1 + 2 * least_percent / 100);
}

}  // namespace

Verdict Verdict::Of(const StepSpread& base, const StepSpread& now,
                    std::optional<double> limit_percent) {
  const double percent = 100 * Share(now.mean_ms - base.mean_ms, base.mean_ms);
  const bool is_over = limit_percent && percent > *limit_percent;
  if (std::min(base.times_ms.size(), now.times_ms.size()) < kFewestSteps) {
    return {.word = "too_few_steps",
            .change_percent = percent,
            .regressed = is_over || percent > kLeastPercentWithFewSteps,
            .over_limit = is_over};
  }
  const double noise_ms = NoiseMs(base, now);
  const double least_percent = std::min(limit_percent.value_or(kLeastPercent), kLeastPercent);
  const bool is_clear = std::abs(now.mean_ms - base.mean_ms) > noise_ms ||
                        LiesAbove(now, base, kLeastPercent) || LiesAbove(base, now, kLeastPercent);
  const bool regressed = is_clear && percent > least_percent;
  std::string_view word = regressed ? "slower" : "unchanged";
  if (is_clear && percent < -least_percent) word = "faster";
  return {.word = word,
          .change_percent = percent,
          .noise_ms = noise_ms,
          .regressed = regressed,
          .over_limit = regressed && is_over};
}

Verdict Verdict::Incomparable(std::optional<double> limit_percent) {
  return {.word = "incomparable", .over_limit = limit_percent.has_value()};
}

}  // namespace xplainer::explain
