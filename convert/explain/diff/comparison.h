#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/explain/costs.h"
#include "convert/explain/diff/change.h"
#include "convert/explain/diff/like_steps.h"
#include "convert/explain/diff/limits.h"
#include "convert/explain/diff/program_figures.h"
#include "convert/explain/diff/verdict.h"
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
std::vector<std::string> ObstaclesToComparing(const Explanation& base, const Explanation& now,
                                              const StepMatch& match);

// A finding of the new run that the base run lacks, or has with a much smaller loss.
struct WorseFinding {
  const Finding* finding = nullptr;
  std::optional<double> base_ms;  // Absent if it is new.
  // What it adds to a step. A new one may have been there before, just below its rule's threshold.
  double added_ms = 0;
};

// As for an Explanation.
struct ComparedRun {
  std::shared_ptr<const Summary> summary;
  std::shared_ptr<const Summary> whole;
};

// What changed between two runs, per step.
struct Comparison {
  // `limit` is how many percent slower a step may be.
  Comparison(const ComparedRun& base_run, const ComparedRun& new_run, std::optional<double> limit,
             const Limits& other_limits = {});

  bool BothHaveWork() const { return !base.steps.times_ms.empty() && !now.steps.times_ms.empty(); }

  Explanation base;
  Explanation now;
  StepMatch match;
  std::optional<double> limit_percent;
  std::vector<std::string> obstacles;  // Why the runs are incomparable, if they are.
  std::vector<Verdict> kinds;          // In the order of the match's. Empty if incomparable.
  Verdict verdict;

  // Where steps are not all alike, all from here to the program's figures is of one kind and size,
  // which this names: "decode steps with batch size 8".
  std::string details_of;
  Changes parts;  // By StepPart.
  std::map<std::string, ScopePair> scopes;
  // These two have every entry that either run has.
  Changes kinds_of_work;
  Changes passes;
  // Each of these has the notable changes, largest first.
  Changes changes;  // Scopes, and the places that keep the device idle.
  Changes ops;
  Changes kernels;
  Changes functions;
  Changes collectives;
  ProgramFigures program;

  std::vector<WorseFinding> findings_worse;
  std::vector<const Finding*> findings_gone;
  std::vector<LimitCheck> checks;  // Of all limits, the step's first.
  std::vector<std::string> warnings;
};

}  // namespace xplainer::explain
