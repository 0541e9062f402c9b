#pragma once

// The steps that are slower than their kind's median, and where their extra time goes.

#include <optional>
#include <string>
#include <vector>

#include "convert/explain/finding.h"
#include "convert/job/job.h"

namespace xplainer::explain {

// Where most of a step's time beyond the median goes.
struct ExtraTime {
  StepPart part = PART_OTHER;
  double ms = 0;  // Of that place alone.
  // A place in the program or, if none holds most of the part's extra time, the part's label.
  std::string where;
  bool is_place = false;
  std::string source;
  std::string inside;
  std::string host;  // Only if the step waits for that one, which has the place.
  bool is_optimizer = false;
};

// One step against the median of its kind.
struct ComparedStep {
  std::string name;
  std::string kind;
  TimeSpan window;
  double ms = 0;
  double median_ms = 0;
  double extra_compute_ms = 0;
  ExtraTime extra;

  bool is_outlier = false;
  // It runs more ops than the median step or, on an accelerator, much longer ones.
  bool works_more = false;
  bool runs_more_ops = false;
  std::optional<int> period;  // If it is one of slow steps that come at even distances.

  double extra_ms() const { return ms - median_ms; }
};

// Slow steps that come at even distances and for one reason.
struct PeriodicSteps {
  int period = 0;
  std::vector<std::string> names;
  ComparedStep typical;
};

struct SlowSteps {
  explicit SlowSteps(const job::Job& job);

  // The lead's outliers, periodic steps and steps that work more; worst first.
  std::vector<ComparedStep> steps;
  std::vector<PeriodicSteps> periodic;
};

// For any of the lead's steps, counted or not. Empty if its kind has too few for a median.
std::optional<ComparedStep> CompareWithMedian(const job::Job& job, const StepWindow& step);

// "17" for "ProfilerStep#17"; the whole name if it ends in no number.
std::string_view NumberInName(std::string_view step_name);

}  // namespace xplainer::explain
