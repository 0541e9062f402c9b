#include "convert/explain/costs.h"

#include <algorithm>

#include "convert/explain/scope_paths.h"
#include "convert/explain/step_kinds.h"
#include "convert/job/job.h"

namespace xplainer::explain {
namespace {

std::string_view SourceOf(const job::HostRun& run) {
  constexpr std::string_view kNames[] = {"marked", "runtime_calls", "repeats", "whole_capture"};
  return kNames[run.delays.step_source()];
}

}  // namespace

StepSpread::StepSpread(const job::Job& job) : source(SourceOf(job.lead())) {
  for (const StepWindow& step : job.lead().delays.steps()) {
    times_ms.push_back(PsToMs(step.duration_ps()));
  }
  std::ranges::sort(times_ms);
  mean_ms = job.step_ms();
  outside_marks_ms = job.lead().OutsideMarksMs();
  deviation_ms = job::Describe(times_ms).standard_deviation();
}

double StepSpread::Quantile(double share) const { return QuantileOf(times_ms, share); }

std::map<std::string, ScopeCost> ScopeCosts(const job::Job& job) {
  std::map<std::string_view, double> own_ms;
  for (const WorkTotal& op : job.lead().delays.work()) {
    if (op.part() != PART_COMPUTE) continue;
    own_ms[op.scope().empty() ? kNoScope : op.scope()] += job.lead().PerStepMs(op.time_ps());
  }
  std::map<std::string, ScopeCost> scopes;
  for (const auto& [path, ms] : own_ms) {
    size_t end = 0;
    for (int depth = 1;; ++depth) {
      end = path.find('/', end + 1);
      ScopeCost& cost = scopes[std::string(path.substr(0, end))];
      cost.ms += ms;
      if (end != std::string_view::npos && depth < kDeepestScope) continue;
      cost.self_ms += ms;
      break;
    }
  }
  return scopes;
}

std::vector<OpCost> OpCosts(const job::Job& job) {
  const HostDelays& delays = job.lead().delays;
  std::vector<const WorkTotal*> work(delays.work().pointer_begin(), delays.work().pointer_end());
  std::ranges::stable_sort(work, std::greater(), &WorkTotal::time_ps);
  std::map<std::pair<std::string_view, std::string_view>, size_t> positions;
  std::vector<OpCost> ops;
  for (const WorkTotal* op : work) {
    const auto [entry, added] = positions.try_emplace({op->scope(), op->op()}, ops.size());
    if (added) ops.push_back({op->scope(), op->op(), op->name(), op->source()});
    ops[entry->second].ms += job.lead().PerStepMs(op->time_ps());
    ops[entry->second].runs += Share(op->occurrences(), delays.steps_size());
  }
  std::ranges::stable_sort(ops, std::greater(), &OpCost::ms);
  return ops;
}

}  // namespace xplainer::explain
