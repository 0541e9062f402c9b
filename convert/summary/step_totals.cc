// What `explain` and `diff` need beyond the ledger: totals over a host's counted steps.

#include <algorithm>
#include <map>
#include <set>

#include "convert/summary/matrix_precision.h"
#include "convert/summary/sections.h"
#include "convert/summary/step_groups.h"
#include "xspace/base/parallel.h"
#include "xspace/run/call_sites.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/tpu_events.h"
#include "xspace/vocabulary/call_names.h"
#include "xspace/vocabulary/habit_names.h"

namespace xplainer::summary {
namespace {

void AddMainThread(const Capture& capture, const run::Pieces& steps, HostDelays& delays) {
  const auto& calls = capture.Cached<run::HostCalls>();
  if (calls.main_thread() == nullptr) return;
  const Plane& host = *calls.plane();
  const run::CallSites sites(capture);
  const TimeSpan counted = {steps.front().span.start_ps, steps.back().span.end_ps};
  const std::vector<bool> is_python = host.MapTypes(
      [](const EventType& type) { return vocabulary::PythonFunctionOf(type).has_value(); });
  const auto& groups = capture.Cached<StepGroups>();
  GroupTally by_group(groups, host.types.size());
  std::vector<int64_t> time_ps(host.types.size());
  std::vector<int64_t> until_ps(host.types.size(), counted.start_ps);
  auto call = calls.main_calls().begin();
  auto step = steps.begin();
  for (Row row = calls.main_thread()->begin; row < calls.main_thread()->end;) {
    const TimeSpan span = host.events.span(row);
    const TypeIndex type = host.events.type[row];
    const bool is_call = call != calls.main_calls().end() && call->row == row;
    while (step + 1 != steps.end() && step->span.end_ps <= span.start_ps) ++step;
    const bool is_in_step = span.end_ps > step->span.start_ps;
    StepGroup& group = *delays.mutable_step_groups(groups.GroupOf(step->step));
    if (is_call && call->role == vocabulary::CallRole::kDispatch && is_in_step &&
        counted.OverlapPs(span) > 0) {
      delays.set_dispatches(delays.dispatches() + 1);
      group.set_dispatches(group.dispatches() + 1);
    }
    if (is_in_step && counted.Contains(span)) {
      if (is_python[type]) {
        delays.set_python_calls(delays.python_calls() + 1);
        group.set_python_calls(group.python_calls() + 1);
      }
      // A recursive call is in its caller's time already.
      if (!is_call && span.start_ps >= until_ps[type] && sites.IsOwn(row)) {
        until_ps[type] = span.end_ps;
        for (auto during = step; during != steps.end() && during->span.start_ps < span.end_ps;
             ++during) {
          time_ps[type] += span.OverlapPs(during->span);
          by_group.Add(during->step, type, span.OverlapPs(during->span), 1);
        }
      }
    }
    row = is_call ? calls.nesting().subtree_end((call++)->row) : row + 1;
  }
  // Of the types that share a name, the longest stands for it.
  std::map<std::string, TypeIndex> by_name;
  for (TypeIndex type = 0; type < time_ps.size(); ++type) {
    if (time_ps[type] == 0) continue;
    const auto entry =
        by_name.try_emplace(vocabulary::ReadableCallName(host.types[type]), type).first;
    if (time_ps[type] > time_ps[entry->second]) entry->second = type;
  }
  std::vector<int> positions(host.types.size(), -1);
  for (const auto& [name, type] : by_name) {
    positions[type] = delays.functions_size();
    FunctionTotal& function = *delays.add_functions();
    function.set_name(name);
    function.set_time_ps(time_ps[type]);
  }
  std::move(by_group).WriteFunctions(positions, delays);
}

int TpuChips(const Capture& capture) {
  std::set<int64_t> chips;
  for (const Plane* core : capture.Planes(PlaneKind::kTensorCore)) {
    const std::optional<run::CoreDetails> details = run::CoreDetails::Of(*core);
    if (!details) return 0;
    chips.insert(details->local_chip_id);
  }
  return static_cast<int>(chips.size());
}

bool WorksInEveryStep(const run::DeviceWork& device, const run::Pieces& steps) {
  std::vector<bool> works(steps.size());
  for (const run::WorkRun& run : device.runs) {
    for (const run::Piece& step : run::Overlapping(steps, run.span)) works[step.step] = true;
  }
  return std::ranges::count(works, false) == 0;
}

}  // namespace

HostDelays SummarizeStepTotals(const run::Run& run) {
  HostDelays totals;
  const run::Pieces& steps = run.counted();
  if (steps.empty()) return totals;
  *totals.mutable_habits() = vocabulary::HabitsOf(run.capture());
  totals.set_tpu_chips(TpuChips(run.capture()));
  run.capture().Cached<StepGroups>().AddTo(totals);
  const run::DeviceWork& device = run.busiest();
  if (run.steps().are_stated()) {
    // Such a recorder may stop logging ops early, and their time for each step would be too low.
    if (WorksInEveryStep(device, steps)) AddWorkTotals(run.capture(), device, steps, totals);
    return totals;
  }
  HostDelays beside;
  *beside.mutable_habits() = totals.habits();
  ParallelInvoke(
      [&] {
        if (!device.runs.empty()) AddWorkTotals(run.capture(), device, steps, totals);
        AddMainThread(run.capture(), steps, totals);
      },
      [&] {
        AddMemory(run, beside);
        AddReadBacks(run, beside);
        AddBrokenGraphs(run, beside);
      });
  totals.MergeFrom(beside);
  totals.set_has_matrix_cores(device.plane != nullptr && HasMatrixCores(*device.plane));
  return totals;
}

}  // namespace xplainer::summary
