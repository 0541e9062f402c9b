#include "convert/summary/summarize_delays.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/summary/matrix_precision.h"
#include "convert/summary/sections.h"
#include "protos/summary.pb.h"
#include "xspace/base/parallel.h"
#include "xspace/run/call_sites.h"
#include "xspace/run/critical_path.h"
#include "xspace/run/inferred_steps.h"
#include "xspace/run/stated_figures.h"
#include "xspace/run/step_windows.h"

namespace xplainer::summary {
namespace {

TimeSpan SpanOf(const Step& step) {
  return {step.start_ps(), step.start_ps() + step.duration_ps()};
}

void AddWindow(const std::string& name, TimeSpan window, TimeSpan mark, HostDelays& delays) {
  if (window.duration_ps() == 0) return;
  StepWindow& step = *delays.add_steps();
  step.set_name(name);
  step.set_start_ps(window.start_ps);
  step.set_duration_ps(window.duration_ps());
  step.set_outside_mark_ps(window.duration_ps() - window.OverlapPs(mark));
}

void AddSteps(const Capture& capture, const StepTable& table, HostDelays& delays) {
  std::vector<const Step*> steps(table.steps().pointer_begin(), table.steps().pointer_end());
  std::ranges::stable_sort(steps, {}, [](const Step* step) { return SpanOf(*step).end_ps; });
  std::vector<TimeSpan> spans(steps.size());
  std::ranges::transform(steps, spans.begin(), [](const Step* step) { return SpanOf(*step); });
  const bool has_device = capture.Has(PlaneKind::kGpu) || capture.Has(PlaneKind::kTensorCore);
  if (table.source() == StepTable::MARKED && !has_device) run::ExtendToXlaRuns(capture, spans);
  const std::vector<TimeSpan> windows = run::StepWindows(capture, spans);
  const bool none_whole = std::ranges::all_of(steps, &Step::truncated);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i]->truncated() && !none_whole) continue;
    const std::string& name = steps[i]->name();
    AddWindow(name.empty() ? absl::StrCat(steps[i]->number()) : name, windows[i], spans[i], delays);
  }
  delays.set_steps_set_aside(table.steps_size() - delays.steps_size());
}

// From the first call or work to the last, which leaves out starting and stopping the profiler.
TimeSpan ActiveSpan(const run::HostCalls& calls, const std::vector<run::DeviceWork>& devices) {
  TimeSpan span = TimeSpan::None();
  for (const run::Call& call : calls.main_calls()) {
    if (call.role != vocabulary::CallRole::kProfiler) span.Enclose(call.span);
  }
  for (const run::DeviceWork& device : devices) {
    for (const run::WorkRun& run : device.runs) span.Enclose(run.span);
  }
  return span;
}

int64_t TotalPs(const run::Pieces& pieces, TimeSpan within) {
  int64_t time_ps = 0;
  for (const run::Piece& piece : run::Overlapping(pieces, within))
    time_ps += piece.span.OverlapPs(within);
  return time_ps;
}

DeviceCollectives CollectivesOf(const run::DeviceWork& device, run::Pieces idle) {
  DeviceCollectives collectives;
  collectives.set_device(device.name);
  std::map<std::string_view, DeviceCollectives::Series*> by_name;
  std::vector<DeviceCollectives::Series*> by_type(device.types.size());
  struct Member {
    TimeSpan span;
    DeviceCollectives::Series* series;
    int position;
  };
  std::vector<Member> members;
  for (const run::WorkRun& run : device.runs) {
    const run::WorkType& type = device.types[run.type];
    if (type.part != PART_COMMUNICATION) continue;
    if (by_type[run.type] == nullptr) {
      DeviceCollectives::Series*& named = by_name[type.name];
      if (named == nullptr) named = collectives.add_series();
      named->set_name(std::string(type.name));
      by_type[run.type] = named;
    }
    DeviceCollectives::Series& series = *by_type[run.type];
    members.push_back({run.span, &series, series.end_ps_size()});
    series.add_end_ps(run.span.end_ps);
    series.add_duration_ps(run.span.duration_ps());
    series.add_exposed_ps(0);
  }
  run::Carve(idle, members, [](const Member& member, run::Piece piece) {
    (*member.series->mutable_exposed_ps())[member.position] += piece.span.duration_ps();
  });
  return collectives;
}

// Adds every device's collectives, and returns the device that computes longest: the others wait
// for it.
const run::DeviceWork& CompareDevices(const std::vector<run::DeviceWork>& devices,
                                      const run::Pieces& steps, HostDelays& delays) {
  std::vector<int64_t> idle_ps(devices.size());
  std::vector<DeviceCollectives> collectives(devices.size());
  ParallelFor(devices.size(), [&](size_t i) {
    const bool communicates =
        std::ranges::count(devices[i].types, PART_COMMUNICATION, &run::WorkType::part) > 0;
    if (devices.size() == 1 && !communicates) return;
    run::Pieces idle = run::WithoutComputing(steps, devices[i]);
    idle_ps[i] = TotalPs(idle, {steps.front().span.start_ps, steps.back().span.end_ps});
    collectives[i] = CollectivesOf(devices[i], std::move(idle));
  });
  for (DeviceCollectives& of_device : collectives) {
    if (!of_device.series().empty()) *delays.add_collectives() = std::move(of_device);
  }
  return devices[std::ranges::min_element(idle_ps) - idle_ps.begin()];
}

HostDelays::Framework FrameworkOf(const Plane& host) {
  for (const EventType& type : host.types) {
    if (type.name.starts_with("aten::")) return HostDelays::PYTORCH;
    if (type.name.starts_with("PjitFunction")) return HostDelays::JAX;
    if (type.name.starts_with("ExecutorState::") || type.name.starts_with("EagerExecute")) {
      return HostDelays::TENSORFLOW;
    }
  }
  return HostDelays::UNKNOWN_FRAMEWORK;
}

void AddMainThread(const Capture& capture, const run::Pieces& steps, HostDelays& delays) {
  const auto& calls = capture.Cached<run::HostCalls>();
  if (calls.main_thread() == nullptr) return;
  const Plane& host = *calls.plane();
  const run::CallSites sites(capture);
  const TimeSpan counted = {steps.front().span.start_ps, steps.back().span.end_ps};
  const std::vector<bool> is_python = host.MapTypes(
      [](const EventType& type) { return vocabulary::PythonFunctionOf(type).has_value(); });
  std::vector<int64_t> time_ps(host.types.size());
  std::vector<int64_t> until_ps(host.types.size(), counted.start_ps);
  auto call = calls.main_calls().begin();
  for (Row row = calls.main_thread()->begin; row < calls.main_thread()->end;) {
    const TimeSpan span = host.events.span(row);
    const TypeIndex type = host.events.type[row];
    const bool is_call = call != calls.main_calls().end() && call->row == row;
    if (is_call && call->role == vocabulary::CallRole::kDispatch && counted.OverlapPs(span) > 0) {
      delays.set_dispatches(delays.dispatches() + 1);
    }
    if (counted.Contains(span)) {
      if (is_python[type]) delays.set_python_calls(delays.python_calls() + 1);

      // A recursive call is in its caller's time already.
      if (!is_call && span.start_ps >= until_ps[type] && sites.IsOwn(row)) {
        time_ps[type] += span.duration_ps();
        until_ps[type] = span.end_ps;
      }
    }
    row = is_call ? calls.nesting().subtree_end((call++)->row) : row + 1;
  }
  std::map<std::string, int64_t> by_name;
  for (TypeIndex type = 0; type < time_ps.size(); ++type) {
    if (time_ps[type] == 0) continue;
    int64_t& named_ps = by_name[vocabulary::ReadableCallName(host.types[type])];
    named_ps = std::max(named_ps, time_ps[type]);
  }
  for (const auto& [name, named_ps] : by_name) {
    FunctionTotal& function = *delays.add_functions();
    function.set_name(name);
    function.set_time_ps(named_ps);
  }
}

// Where the recorder measured a step's parts itself, they stand.
void ChargeStatedParts(const StepTable& table, HostDelays& delays) {
  std::map<std::string_view, const Step*> by_name;
  for (const Step& step : table.steps()) by_name[step.name()] = &step;
  run::Ledger ledger(delays);
  const auto open = [&](StepPart part, const char* where) {
    Delay delay;
    delay.set_part(part);
    delay.set_where(where);
    return ledger.Open(std::move(delay));
  };
  const run::Ledger::Account input = open(PART_INPUT, "the gap before the forward pass");
  const run::Ledger::Account collectives =
      open(PART_COMMUNICATION, "collectives after the backward pass");
  for (run::Piece rest : ledger.Steps()) {
    const auto take = [&](int64_t time_ps) {
      const int64_t start_ps = rest.span.start_ps;
      rest.span.start_ps += std::min(time_ps, rest.span.duration_ps());
      return run::Piece{{start_ps, rest.span.start_ps}, rest.step};
    };
    if (const auto found = by_name.find(delays.steps(rest.step).name()); found != by_name.end()) {
      const StepParts& parts = found->second->parts();
      if (parts.input_wait_ps() > 0) ledger.ChargeAccount(input, take(parts.input_wait_ps()));
      ledger.Charge(PART_COMPUTE, take(parts.device_compute_ps()));
      if (parts.collectives_ps() > 0)
        ledger.ChargeAccount(collectives, take(parts.collectives_ps()));
    }
    ledger.Charge(PART_OTHER, rest);
  }
  for (const run::Ledger::Account account : {collectives, input}) {
    if (ledger.delay(account).occurrences() == 0)
      delays.mutable_delays()->DeleteSubrange(account, 1);
  }
}

bool WorksInEveryStep(const run::DeviceWork& device, const run::Pieces& steps) {
  std::vector<bool> works(steps.size());
  for (const run::WorkRun& run : device.runs) {
    for (const run::Piece& step : run::Overlapping(steps, run.span)) works[step.step] = true;
  }
  return std::ranges::count(works, false) == 0;
}

HostDelays SummarizeDelays(const Capture& capture, const StepTable& table, bool with_totals) {
  const auto& calls = capture.Cached<run::HostCalls>();
  std::vector<run::DeviceWork> devices;
  run::HostEvents events;
  ParallelInvoke([&] { devices = run::CollectWork(capture); },
                 [&] { events = run::CollectHostEvents(capture); });
  HostDelays delays;
  AddSteps(capture, table, delays);
  if (delays.steps().empty()) {
    const TimeSpan span = ActiveSpan(calls, devices);
    AddWindow("capture", span, span, delays);
    delays.set_is_whole_capture(true);
  }
  if (delays.steps().empty()) return delays;
  if (calls.plane() != nullptr) delays.set_framework(FrameworkOf(*calls.plane()));
  if (devices.empty()) devices.push_back({"CPU", calls.plane()});

  const run::Pieces steps = run::Ledger(delays).Steps();
  const run::DeviceWork& device = CompareDevices(devices, steps, delays);
  delays.set_device(device.name);
  const bool expects_device = capture.Has(PlaneKind::kGpu) || capture.Has(PlaneKind::kTensorCore) ||
                              !events.lost_launches.empty();
  delays.set_device_unrecorded(device.plane == calls.plane() && expects_device);
  for (const run::WorkRun& launch : events.lost_launches) {
    if (!run::Overlapping(steps, launch.span).empty())
      delays.set_lost_launches(delays.lost_launches() + 1);
  }
  if (run::StatedSteps(capture)) {
    ChargeStatedParts(table, delays);
    if (delays.device_unrecorded()) delays.set_device("its accelerator");
    delays.set_device_unrecorded(false);
    // Such a recorder may stop logging ops early, and their time for each step would be too low.
    if (WorksInEveryStep(device, steps)) AddWorkTotals(capture, device, steps, delays);
    return delays;
  }
  HostDelays totals;
  ParallelInvoke([&] { run::FollowCriticalPath(capture, device, events, delays); },
                 [&] {
                   if (!with_totals) return;
                   if (!device.runs.empty()) AddWorkTotals(capture, device, steps, totals);
                   AddMainThread(capture, steps, totals);
                   AddMemoryTrends(capture, steps, totals);
                 });
  delays.MergeFrom(totals);
  delays.set_has_matrix_cores(device.plane != nullptr && HasMatrixCores(*device.plane));
  return delays;
}

}  // namespace

bool LeavesMuchUnexplained(const StepTable& table) {
  constexpr double kMuch = 0.2;
  TimeSpan extent = TimeSpan::None();
  int64_t explained_ps = 0;
  for (const Step& step : table.steps()) {
    extent.Enclose(SpanOf(step));
    if (step.cores().empty()) {
      AddSaturating(explained_ps,
                    step.duration_ps() - step.parts().host_compute_ps() - step.parts().other_ps());
      continue;
    }
    for (const auto& [category, time_ps] : step.cores(0).category_ps())
      AddSaturating(explained_ps, time_ps);
  }
  return !table.steps().empty() && Share(explained_ps, extent.duration_ps()) < 1 - kMuch;
}

void AddDelays(const Capture& capture, SummaryParts parts, Host& host) {
  const bool in_full = (parts & kDelaysPart) != 0;
  if (in_full || ((parts & kVerdictPart) != 0 && LeavesMuchUnexplained(host.steps()))) {
    host.set_delays(SummarizeDelays(capture, host.steps(), in_full).SerializeAsString());
  }
}

}  // namespace xplainer::summary
