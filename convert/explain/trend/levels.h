#pragma once

// Where a series of step times, one for each run, moved by more than its noise.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace xplainer::explain {

// Runs go by their positions in the series.
struct Movement {
  bool is_drift = false;  // Otherwise it came at once.
  // The run at which a step first shows, or at which a drift ends.
  size_t at = 0;
  // Runs that stand for the times before and after.
  size_t before = 0;
  size_t after = 0;
  double percent = 0;
};

class Levels {
 public:
  // The times are above 0, oldest first. There is at least one.
  explicit Levels(std::span<const double> step_ms);

  // How much slower than the level a further run may be by chance alone. Absent with too few runs.
  std::optional<double> chance_percent() const;

  // In order.
  std::vector<Movement> Movements() const;

  // The run that stands for the fastest level that the series has held for some runs.
  size_t Established() const;

 private:
  // Consecutive runs of about one time.
  struct Stretch {
    size_t first = 0;
    size_t end = 0;

    size_t size() const { return end - first; }
  };

  void EstimateNoise();
  void FlattenLoneOutliers();
  void SplitIntoStretches();
  std::optional<size_t> BestSplit(Stretch runs) const;
  size_t MedianRun(Stretch runs) const;
  double Mean(Stretch runs) const;
  std::optional<Movement> AsDrift(std::span<const Stretch> stairs) const;

  // Logarithms, so that noise and changes are relative.
  std::vector<double> measured_;
  std::vector<double> smoothed_;  // Without lone outliers.
  std::optional<double> noise_;
  std::vector<Stretch> stretches_;
};

}  // namespace xplainer::explain
