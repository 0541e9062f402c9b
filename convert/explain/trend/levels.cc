#include "convert/explain/trend/levels.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace xplainer::explain {
namespace {

constexpr size_t kFewestRunsForNoise = 4;
// A few runs may agree by chance far better than a machine does.
constexpr double kLeastNoise = 0.005;
// In standard deviations.
constexpr double kRareDeviation = 3;
// One run alone is an outlier, and two are no level to hold others to.
constexpr size_t kShortestStretch = 2;
constexpr size_t kShortestLevel = 3;
constexpr double kLeastMovementPercent = 3;

double PercentOfLog(double log_ratio) { return 100 * std::expm1(log_ratio); }

// Of two in the middle the larger, so that the noise of a few runs is not taken for less than it
// is.
double UpperMedian(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Levels::Levels(std::span<const double> step_ms) {
  for (const double ms : step_ms) measured_.push_back(std::log(ms));
  smoothed_ = measured_;
  EstimateNoise();
  FlattenLoneOutliers();
  SplitIntoStretches();
}

// From the differences between neighbours, which a drift shifts and a step changes only once.
void Levels::EstimateNoise() {
  constexpr double kDeviationsPerMedianDistance = 1.4826;
  // Farther from the usual than this many rough deviations, a difference is a step or an outlier.
  constexpr double kNoNoise = 5;
  if (measured_.size() < kFewestRunsForNoise) return;
  std::vector<double> distances;
  for (size_t i = 1; i < measured_.size(); ++i)
    distances.push_back(measured_[i] - measured_[i - 1]);
  const double usual = UpperMedian(distances);
  for (double& distance : distances) distance = std::abs(distance - usual);
  const double rough = kDeviationsPerMedianDistance * UpperMedian(distances);
  std::erase_if(distances, [&](double distance) { return distance > kNoNoise * rough; });
  const double squares =
      std::inner_product(distances.begin(), distances.end(), distances.begin(), 0.0);
  const double of_difference = std::sqrt(squares / static_cast<double>(distances.size() - 1));
  noise_ = std::max(kLeastNoise, of_difference / std::numbers::sqrt2);
}

void Levels::FlattenLoneOutliers() {
  if (!noise_) return;
  for (size_t i = 0; i < measured_.size(); ++i) {
    const auto first = measured_.begin() + std::clamp<size_t>(i, 1, measured_.size() - 2) - 1;
    const double around = UpperMedian({first, first + 3});
    if (std::abs(measured_[i] - around) > kRareDeviation * *noise_) smoothed_[i] = around;
  }
}

void Levels::SplitIntoStretches() {
  std::vector<Stretch> open = {{0, measured_.size()}};
  while (!open.empty()) {
    const Stretch runs = open.back();
    open.pop_back();
    if (const std::optional<size_t> split = BestSplit(runs)) {
      open.push_back({*split, runs.end});
      open.push_back({runs.first, *split});
    } else {
      stretches_.push_back(runs);
    }
  }
}

// Where the means before and after differ most, if chance cannot explain that.
std::optional<size_t> Levels::BestSplit(Stretch runs) const {
  // In standard errors. It exceeds a single test's, since every place is tried.
  constexpr double kClearDifference = 4;
  // With few runs the noise itself is uncertain.
  constexpr double kDoubtRuns = 6;
  if (!noise_) return std::nullopt;
  double best = kClearDifference * (1 + kDoubtRuns / static_cast<double>(measured_.size()));
  std::optional<size_t> split;
  const auto count = static_cast<double>(runs.size());
  const double mean = Mean(runs);
  double excess = 0;
  for (size_t next = runs.first + 1; next + kShortestStretch <= runs.end; ++next) {
    excess += smoothed_[next - 1] - mean;
    const auto before = static_cast<double>(next - runs.first);
    const double errors = std::abs(excess) / (*noise_ * std::sqrt(before * (1 - before / count)));
    if (before < kShortestStretch || errors <= best) continue;
    best = errors;
    split = next;
  }
  return split;
}

double Levels::Mean(Stretch runs) const {
  const double sum = std::reduce(smoothed_.begin() + runs.first, smoothed_.begin() + runs.end);
  return sum / static_cast<double>(runs.size());
}

// Of two in the middle the slower, so that a lucky run sets no record.
size_t Levels::MedianRun(Stretch runs) const {
  std::vector<size_t> order(runs.size());
  std::iota(order.begin(), order.end(), runs.first);
  std::ranges::stable_sort(order, {}, [&](size_t run) { return measured_[run]; });
  return order[order.size() / 2];
}

// Stretches that all rise, or all fall, are a drift if a straight line fits them as well.
std::optional<Movement> Levels::AsDrift(std::span<const Stretch> stairs) const {
  // What choosing one more place and height gains by chance, in variances.
  constexpr double kGainOfAStair = 6;
  std::vector<Stretch> fitted(stairs.begin(), stairs.end());
  if (stairs.size() > 2) {
    // The series may have been level long before the drift, and after it.
    const size_t longest =
        2 * std::ranges::max(stairs.subspan(1, stairs.size() - 2), {}, &Stretch::size).size();
    fitted.front().first = fitted.front().end - std::min(longest, fitted.front().size());
    fitted.back().end = fitted.back().first + std::min(longest, fitted.back().size());
  }
  const Stretch all = {fitted.front().first, fitted.back().end};
  const double mean = Mean(all);
  const double middle = static_cast<double>(all.first + all.end - 1) / 2;
  double stairs_misfit = 0;
  double variation = 0;
  double spread = 0;
  double covariation = 0;
  for (const Stretch stair : fitted) {
    const double height = Mean(stair);
    for (size_t run = stair.first; run < stair.end; ++run) {
      const double place = static_cast<double>(run) - middle;
      stairs_misfit += std::pow(smoothed_[run] - height, 2);
      variation += std::pow(smoothed_[run] - mean, 2);
      spread += place * place;
      covariation += place * (smoothed_[run] - mean);
    }
  }
  const double slope = covariation / spread;
  const double allowance =
      kGainOfAStair * *noise_ * *noise_ * static_cast<double>(stairs.size() - 2);
  if (variation - slope * covariation > stairs_misfit + allowance) return std::nullopt;
  return Movement{.is_drift = true,
                  .at = all.end - 1,
                  .before = all.first,
                  .after = all.end - 1,
                  .percent = PercentOfLog(slope * static_cast<double>(all.size() - 1))};
}

std::vector<Movement> Levels::Movements() const {
  const auto rises_into = [&](size_t i) { return Mean(stretches_[i]) > Mean(stretches_[i - 1]); };
  std::vector<Movement> movements;
  for (size_t first = 1, end = 1; first < stretches_.size(); first = end) {
    const bool rises = rises_into(first);
    while (end < stretches_.size() && rises_into(end) == rises) ++end;
    if (const auto drift = AsDrift(std::span(stretches_).subspan(first - 1, end - first + 1))) {
      movements.push_back(*drift);
      continue;
    }
    for (size_t i = first; i < end; ++i) {
      const size_t before = MedianRun(stretches_[i - 1]);
      const size_t after = MedianRun(stretches_[i]);
      movements.push_back({.at = stretches_[i].first,
                           .before = before,
                           .after = after,
                           .percent = PercentOfLog(measured_[after] - measured_[before])});
    }
  }
  std::erase_if(movements, [](const Movement& movement) {
    return std::abs(movement.percent) < kLeastMovementPercent;
  });
  return movements;
}

size_t Levels::Established() const {
  // A steady drift holds no level, and is judged by where it began.
  std::vector<size_t> candidates = {MedianRun({0, measured_.size()})};
  for (Stretch stretch : stretches_) {
    if (stretch.first == 0) stretch.end = std::clamp(kShortestLevel, stretch.end, measured_.size());
    if (stretch.size() >= kShortestLevel) candidates.push_back(MedianRun(stretch));
  }
  return std::ranges::min(candidates, {}, [&](size_t run) { return measured_[run]; });
}

std::optional<double> Levels::chance_percent() const {
  return noise_ ? std::optional(PercentOfLog(kRareDeviation * *noise_)) : std::nullopt;
}

}  // namespace xplainer::explain
