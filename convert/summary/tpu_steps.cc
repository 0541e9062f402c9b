#include <algorithm>
#include <map>

#include "convert/summary/sections.h"
#include "convert/summary/tpu_step_times.h"
#include "xspace/base/parallel.h"
#include "xspace/link/groups.h"
#include "xspace/link/runtime_names.h"
#include "xspace/run/activity.h"
#include "xspace/run/inferred_steps.h"
#include "xspace/run/self_times.h"
#include "xspace/run/step_spans.h"
#include "xspace/run/tpu_events.h"

namespace xplainer::summary {
namespace {

constexpr int64_t kSparseCoreIdOffset = 1'000'000;

struct CoreRun {
  TimeSpan span = TimeSpan::None();  // On the capture's clock.
  TimeSpan device_span = TimeSpan::None();
  int64_t op_count = 0;
  std::map<std::string_view, int64_t> category_ps;
};

using RunsByGroup = std::map<int64_t, CoreRun>;

RunsByGroup MarkedRuns(const Plane& core, const link::Groups& groups) {
  RunsByGroup runs;
  const link::TpuLines lines(core);
  if (lines.grouping() == nullptr) return runs;
  const link::GroupColumn group_of = groups.Of(core);
  for (const Row row : lines.grouping()->rows()) {
    if (group_of[row] == link::kNoGroup) continue;
    // A module alone is not a step, unless a mark on the host says so.
    const link::Group* group = groups.Find(group_of[row]);
    if (lines.grouping() != lines.steps && (group == nullptr || group->implicit)) continue;
    CoreRun& run = runs[group_of[row]];
    run.span.Enclose(core.events.span(row));
    run.device_span.Enclose(run::DeviceSpan(core.events, row));
  }
  return runs;
}

RunsByGroup InferredRuns(const StepTable& inferred) {
  RunsByGroup runs;
  for (const Step& step : inferred.steps()) {
    const TimeSpan span = {step.start_ps(), step.start_ps() + step.duration_ps()};
    runs[step.number()] = {.span = span, .device_span = span};
  }
  return runs;
}

// Keyed by group, or by the number of an inferred step if there are any.
RunsByGroup CoreRuns(const Plane& core, const link::Groups& groups, const StepTable& inferred) {
  const bool is_inferred = !inferred.steps().empty() && link::TpuLines(core).modules != nullptr;
  RunsByGroup runs = is_inferred ? InferredRuns(inferred) : MarkedRuns(core, groups);
  const Line* ops = link::TpuLines(core).ops;
  if (runs.empty() || ops == nullptr) return runs;
  const std::vector<std::string_view> categories = core.MapTypes(run::TpuCategory);
  const link::GroupColumn group_of = groups.Of(core);
  const run::StepIndex index(inferred);
  run::StepIndex::Cursor cursor(index);
  std::vector<int64_t*> totals_ps;  // Where each op's self time goes.
  run::SelfTimes self_times([&](uint32_t op, int64_t ps) { *totals_ps[op] += ps; });
  // Inferred steps are on the capture's clock, and marked ones on the device's.
  const std::vector<Row> rows = is_inferred ? std::vector(ops->rows().begin(), ops->rows().end())
                                            : run::InDeviceOrder(core.events, *ops);
  auto run = runs.end();
  for (const Row row : rows) {
    const TimeSpan span = is_inferred ? core.events.span(row) : run::DeviceSpan(core.events, row);
    const int64_t key = is_inferred ? cursor.StepOf(link::kNoGroup, span) : group_of[row];
    if (run == runs.end() || run->first != key) run = runs.find(key);
    if (run == runs.end()) continue;
    ++run->second.op_count;
    // What overruns the step is no part of it.
    const TimeSpan inside = span.Intersection(run->second.device_span);
    if (inside.is_none()) continue;
    self_times.Add(inside, totals_ps.size());
    totals_ps.push_back(&run->second.category_ps[categories[core.events.type[row]]]);
  }
  self_times.Finish();
  return runs;
}

void AddCore(const Plane& plane, const CoreRun& run, Step& step) {
  CoreStep& core = *step.add_cores();
  core.set_is_sparse_core(plane.kind == PlaneKind::kSparseCore);
  core.set_core_id(plane.id);
  if (core.is_sparse_core()) core.set_core_id(plane.id % kSparseCoreIdOffset + kSparseCoreIdOffset);
  core.set_duration_ps(run.device_span.duration_ps());
  for (const auto& [category, time_ps] : run.category_ps) {
    (*core.mutable_category_ps())[std::string(category)] = time_ps;
  }
  if (core.duration_ps() <= step.duration_ps()) return;
  step.set_start_ps(run.span.start_ps);
  step.set_duration_ps(core.duration_ps());
}

// The device's tracer starts and stops in mid step. That shows as an outer step with far fewer ops
// than its neighbours, or as a step that some cores lack.
void FlagTruncated(std::vector<int64_t> op_counts, size_t core_count, StepTable& table) {
  for (Step& step : *table.mutable_steps()) {
    step.set_truncated(std::cmp_less(step.cores_size(), core_count));
  }
  if (op_counts.size() < 3) return;
  const int64_t fewest_inner = *std::min_element(op_counts.begin() + 1, op_counts.end() - 1);
  for (const size_t outer : {size_t{0}, op_counts.size() - 1}) {
    if (2 * op_counts[outer] < fewest_inner) table.mutable_steps(outer)->set_truncated(true);
  }
}

bool HasInfeedOps(const StepTable& table) {
  return std::ranges::any_of(table.steps(), [](const Step& step) {
    return std::ranges::any_of(step.cores(), [](const CoreStep& core) {
      return core.category_ps().contains("infeed") ||
             core.category_ps().contains("sparsecorev0 infeed");
    });
  });
}

// Programs without infeed ops show a wait for input only as idle time. As much of it as the host
// spent on input during the step is counted as infeed.
void InferInfeed(const Capture& capture, StepTable& table) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr || table.steps().empty() || HasInfeedOps(table)) return;
  const run::HostActivities activities(capture, *host, false);
  const link::GroupColumn group_of = capture.Cached<link::Groups>().Of(*host);
  const run::StepIndex index(table);
  run::StepIndex::Cursor cursor(index);
  std::vector<int64_t> input_ps(table.steps_size());
  for (Row row = 0; row < host->events.size(); ++row) {
    const run::Activity activity = activities.Of(row);
    if (activity != run::Activity::kInputWait && activity != run::Activity::kHostToDevice) continue;
    const uint32_t step = cursor.StepOf(group_of[row], host->events.span(row));
    if (step != run::StepIndex::kNoStep)
      AddSaturating(input_ps[step], host->events.duration_ps[row]);
  }
  for (int i = 0; i < table.steps_size(); ++i) {
    if (input_ps[i] == 0) continue;
    auto& cores = *table.mutable_steps(i)->mutable_cores();
    const auto times = TpuStepTimes::AcrossCores({cores.pointer_begin(), cores.pointer_end()});
    const double share = std::min(Share(input_ps[i], times.idle_ps), 1.0);
    for (CoreStep& core : cores) {
      if (core.is_sparse_core()) continue;
      const auto infeed_ps = static_cast<int64_t>(share * static_cast<double>(CoreIdlePs(core)));
      (*core.mutable_category_ps())["infeed"] = infeed_ps;
    }
  }
}

}  // namespace

StepTable SummarizeTpuSteps(const Capture& capture) {
  const auto& groups = capture.Cached<link::Groups>();
  const auto planes = capture.Planes([](const PlaneHeader& header) { return header.is_tpu(); });
  std::vector<RunsByGroup> runs(planes.size());
  const bool has_marks = std::ranges::any_of(
      planes, [&](const Plane* plane) { return !MarkedRuns(*plane, groups).empty(); });
  const StepTable inferred = has_marks ? StepTable() : run::InferSteps(capture);
  ParallelFor(planes.size(), [&](size_t i) { runs[i] = CoreRuns(*planes[i], groups, inferred); });

  std::map<int64_t, std::pair<Step, int64_t>> steps_and_op_counts;
  size_t stepping_cores = 0;
  for (size_t i = 0; i < planes.size(); ++i) {
    const std::optional<run::CoreDetails> details = run::CoreDetails::Of(*planes[i]);
    stepping_cores += runs[i].empty() ? 0 : 1;
    for (const auto& [group, run] : runs[i]) {
      auto& [step, op_count] = steps_and_op_counts[group];
      op_count += run.op_count;
      AddCore(*planes[i], run, step);
      if (details) step.mutable_cores()->rbegin()->set_device_ordinal(details->device_ordinal);
    }
  }

  StepTable table;
  std::vector<int64_t> op_counts;
  for (auto& [group, entry] : steps_and_op_counts) {
    Step& step = *table.add_steps() = std::move(entry.first);
    op_counts.push_back(entry.second);
    step.set_number(group);
    if (const link::Group* named = groups.Find(group);
        has_marks && named != nullptr && !named->implicit) {
      step.set_name(named->name);
    }
    for (CoreStep& core : *step.mutable_cores()) {
      if (!core.is_sparse_core()) core.set_duration_ps(step.duration_ps());
    }
  }
  FlagTruncated(std::move(op_counts), stepping_cores, table);
  table.set_source(inferred.source());
  for (const Step& step : inferred.steps()) {
    if (step.truncated()) table.mutable_steps(step.number())->set_truncated(true);
  }
  InferInfeed(capture, table);
  return table;
}

}  // namespace xplainer::summary
