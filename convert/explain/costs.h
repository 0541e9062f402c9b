#pragma once

// The lead host's work per step, added up in the ways that `explain` lists and `diff` compares.

#include <map>
#include <string>
#include <vector>

#include "convert/job/job.h"

namespace xplainer::explain {

struct StepSpread {
  std::vector<double> times_ms;  // Ascending.
  double mean_ms = 0;
  double deviation_ms = 0;
  double outside_marks_ms = 0;
  // "marked", "repeats", "runtime_calls" or "whole_capture".
  std::string_view source;

  explicit StepSpread(const job::Job& job);

  bool inferred() const { return source != "marked"; }
  // 0 without steps.
  double Quantile(double share) const;
};

struct ScopeCost {
  double ms = 0;
  double self_ms = 0;  // Of the ops directly in it.
};

// Where work has no scope.
constexpr std::string_view kNoScope = "(no scope)";

// Every scope and those around it, by path.
std::map<std::string, ScopeCost> ScopeCosts(const job::Job& job);

// The scopes that divide the time best, none inside another; largest first.
std::vector<std::pair<std::string, double>> MainScopes(
    const std::map<std::string, ScopeCost>& scopes, size_t most);

struct OpCost {
  std::string scope;
  std::string op;
  std::string name;    // Of its largest instruction or kernel.
  std::string source;  // The same.
  double ms = 0;
  double runs = 0;
};

// One for each scope and type of op, largest first.
std::vector<OpCost> OpCosts(const job::Job& job);

}  // namespace xplainer::explain
