// Steps from the groups of events: a mark, or a call of the runtime, and all that it causes.

#include <algorithm>
#include <map>

#include "xspace/link/groups.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/host_events.h"
#include "xspace/run/steps.h"
#include "xspace/run/work.h"
#include "xspace/vocabulary/call_names.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::run {
namespace {

// A first or last step with less than this share of the others' ops was cut by the TPU's tracer.
constexpr double kWholeTpuStepShare = 0.5;
// The same for the last step before a tracer's buffers filled.
constexpr double kWholeLastStepShare = 0.9;

// What the capture holds of one group.
struct Traces {
  std::string_view name;
  bool is_marked = false;
  TimeSpan mark = TimeSpan::None();  // On the host.
  // On the accelerators. Copies are apart, since they may serve another step.
  TimeSpan work = TimeSpan::None();
  TimeSpan copies = TimeSpan::None();
  int64_t run_count = 0;
  size_t tpu_core_count = 0;

  TimeSpan Extent() const {
    // A TPU times its steps itself.
    if (tpu_core_count > 0) return work;
    TimeSpan extent = mark;
    extent.Enclose(work.is_none() ? copies : work);
    return extent;
  }
};
using TracesByGroup = std::map<int64_t, Traces>;

// Finds a group's entry, quickly when the same one is asked for many times running.
class TracesCursor {
 public:
  explicit TracesCursor(TracesByGroup& groups) : groups_(groups) {}

  Traces& operator[](int64_t group) {
    if (traces_ == nullptr || group != group_) traces_ = &groups_[group];
    group_ = group;
    return *traces_;
  }

 private:
  TracesByGroup& groups_;
  int64_t group_ = link::kNoGroup;
  Traces* traces_ = nullptr;
};

void AddHostMarks(const Capture& capture, const link::Groups& groups, TracesByGroup& found) {
  for (const link::Group& group : groups.all()) {
    if (group.implicit && !groups.pre_grouped()) continue;
    const Plane& plane = capture.plane(group.root.plane);
    Traces& traces = found[group.id];
    traces.name = group.name;
    traces.is_marked = !group.implicit;
    if (plane.is_host()) traces.mark = plane.events.span(group.root.row);
  }
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr) return;
  const std::vector<bool> spans_step = host->MapTypes(vocabulary::SpansStep);
  if (std::ranges::count(spans_step, true) == 0) return;
  const link::GroupColumn group_of = groups.Of(*host);
  for (Row row = 0; row < host->events.size(); ++row) {
    if (!spans_step[host->events.type[row]] || group_of[row] == link::kNoGroup) continue;
    TimeSpan& mark = found[group_of[row]].mark;
    if (host->events.duration_ps[row] > mark.duration_ps()) mark = host->events.span(row);
  }
}

void AddGpuWork(const DeviceWork& gpu, const link::Groups& groups, TracesByGroup& found) {
  const link::GroupColumn group_of = groups.Of(*gpu.plane);
  TracesByGroup own;
  TracesCursor cursor(own);
  for (const WorkRun& run : gpu.runs) {
    if (group_of[run.row] == link::kNoGroup) continue;
    Traces& traces = cursor[group_of[run.row]];
    (gpu.types[run.type].part() == PART_COPY ? traces.copies : traces.work).Enclose(run.span);
    ++traces.run_count;
  }
  for (const auto& [group, on_gpu] : own) {
    Traces& traces = found[group];
    traces.run_count += on_gpu.run_count;
    if (traces.is_marked) {
      traces.work.Enclose(on_gpu.work);
      traces.copies.Enclose(on_gpu.copies);
    } else if (on_gpu.Extent().duration_ps() > traces.work.duration_ps()) {
      // Without a mark, nothing shows that two GPUs' work is of the same call.
      traces.work = on_gpu.Extent();
    }
  }
}

// Returns whether the core has any step.
bool AddTpuWork(const Plane& core, const link::Groups& groups, TracesByGroup& found) {
  const vocabulary::TpuLines lines(core);
  if (lines.grouping() == nullptr) return false;
  const link::GroupColumn group_of = groups.Of(core);
  absl::flat_hash_map<int64_t, Traces*> own;
  for (const Row row : lines.grouping()->rows()) {
    if (group_of[row] == link::kNoGroup) continue;
    // A module alone is not a step, unless a mark on the host says so.
    const link::Group* group = groups.Find(group_of[row]);
    if (lines.grouping() != lines.steps && (group == nullptr || group->implicit)) continue;
    Traces& traces = found[group_of[row]];
    traces.is_marked = true;
    traces.work.Enclose(core.events.span(row));
    if (own.try_emplace(group_of[row], &traces).second) ++traces.tpu_core_count;
  }
  if (lines.ops == nullptr) return !own.empty();
  for (const Row row : lines.ops->rows()) {
    if (const auto entry = own.find(group_of[row]); entry != own.end()) ++entry->second->run_count;
  }
  return !own.empty();
}

class GroupSteps {
 public:
  explicit GroupSteps(const Capture& capture) : capture_(capture) {
    const auto& groups = capture.Cached<link::Groups>();
    AddHostMarks(capture, groups, found_);
    for (const DeviceWork& device : capture.Cached<Work>().devices()) {
      if (!device.is_accelerator()) continue;
      if (device.plane->is_tpu()) {
        stepping_cores_ += AddTpuWork(*device.plane, groups, found_) ? 1 : 0;
      } else {
        AddGpuWork(device, groups, found_);
      }
    }
  }

  std::vector<Step> Marked() {
    std::vector<Step> steps = StepsWhere(true);
    if (steps.empty()) return steps;
    if (stepping_cores_ > 0) SetCutTpuStepsAside(steps);
    SetUnrecordedStepsAside(steps);
    if (!capture_.Cached<Work>().is_on_accelerator()) ExtendToXlaRuns(capture_, steps);
    return WithCallsOutside(std::move(steps));
  }

  std::vector<Step> OfRuntimeCalls() {
    const Plane* host = capture_.FindPlane(PlaneKind::kHost);
    const auto& groups = capture_.Cached<link::Groups>();
    if (found_.empty() && host != nullptr && !groups.all().empty() &&
        !capture_.Has(PlaneKind::kTensorCore)) {
      // A call only hands its work to other threads, so the step is all of that work.
      const link::GroupColumn group_of = groups.Of(*host);
      TracesCursor cursor(found_);
      for (Row row = 0; row < host->events.size(); ++row) {
        if (group_of[row] != link::kNoGroup)
          cursor[group_of[row]].mark.Enclose(host->events.span(row));
      }
    }
    return StepsWhere(false);
  }

 private:
  std::vector<Step> StepsWhere(bool is_marked) const {
    std::vector<Step> steps;
    for (const auto& [group, traces] : found_) {
      if (traces.is_marked != is_marked || traces.Extent().duration_ps() == 0) continue;
      steps.push_back({group, std::string(traces.name), traces.Extent()});
    }
    std::ranges::stable_sort(steps, {}, [](const Step& step) { return step.extent.end_ps; });
    return steps;
  }

  const Traces& Of(const Step& step) const { return found_.at(step.number); }

  // The device's tracer starts and stops in mid step. That shows as an outer step with far fewer
  // ops than its neighbours, or as a step that some cores lack.
  void SetCutTpuStepsAside(std::vector<Step>& steps) const {
    // The host's marks of steps that the TPU did not record only say that those are missing.
    const auto on_tpu = [&](const Step& step) { return Of(step).tpu_core_count > 0; };
    const int64_t end_ps =
        std::ranges::find_if(steps.rbegin(), steps.rend(), on_tpu)->extent.end_ps;
    std::erase_if(steps,
                  [&](const Step& step) { return !on_tpu(step) && step.extent.end_ps <= end_ps; });
    const std::span<Step> recorded(steps.begin(), std::ranges::find_if_not(steps, on_tpu));
    for (Step& step : steps) {
      if (Of(step).tpu_core_count < stepping_cores_) step.set_aside = CUT_OFF;
    }
    if (recorded.size() < 3) return;
    int64_t fewest_inner = INT64_MAX;
    for (const Step& step : recorded.subspan(1, recorded.size() - 2)) {
      fewest_inner = std::min(fewest_inner, Of(step).run_count);
    }
    for (Step* outer : {&recorded.front(), &recorded.back()}) {
      if (fewest_inner > 0 && Share(Of(*outer).run_count, fewest_inner) < kWholeTpuStepShare) {
        outer->set_aside = CUT_OFF;
      }
    }
  }

  bool HandsOverWork(TimeSpan mark) const {
    const std::span<const Call> calls = capture_.Cached<HostCalls>().main_calls();
    auto call = std::ranges::lower_bound(calls, mark.start_ps, {},
                                         [](const Call& each) { return each.span.start_ps; });
    for (; call != calls.end() && call->span.start_ps < mark.end_ps; ++call) {
      if (call->role == vocabulary::CallRole::kDispatch) return true;
    }
    return !StartingIn(capture_.Cached<HostEvents>().lost_launches, mark).empty();
  }

  // Once a tracer's buffers are full, the host goes on handing over work and none is recorded.
  void SetUnrecordedStepsAside(std::span<Step> steps) const {
    const Work& work = capture_.Cached<Work>();
    if (!work.is_on_accelerator()) return;
    int64_t last_work_ps = INT64_MIN;
    for (const DeviceWork& device : work.devices()) {
      for (const auto* runs : {&device.runs, &device.programs}) {
        if (!runs->empty()) last_work_ps = std::max(last_work_ps, runs->back().span.start_ps);
      }
    }
    size_t recorded = steps.size();
    while (recorded > 0 && steps[recorded - 1].extent.start_ps > last_work_ps) --recorded;
    const std::span<Step> later = steps.subspan(recorded);
    const auto hands_over = [&](const Step& step) { return HandsOverWork(step.extent); };
    if (recorded == 0 || std::ranges::none_of(later, hands_over)) return;
    for (Step& step : later) step.set_aside = NOT_RECORDED;
    if (recorded < 2) return;
    const int64_t usual_count = Of(steps[recorded - 2]).run_count;
    if (usual_count > 0 &&
        Share(Of(steps[recorded - 1]).run_count, usual_count) < kWholeLastStepShare) {
      steps[recorded - 1].set_aside = NOT_RECORDED;
    }
  }

  // A tracer drops a mark that began before it or ended after it, and keeps the calls inside.
  // Calls between two marks are in the later one's window.
  std::vector<Step> WithCallsOutside(std::vector<Step> marked) const {
    if (stepping_cores_ > 0) return marked;
    std::vector<Step> before;
    std::vector<Step> after;
    for (Step& call : StepsWhere(false)) {
      call.set_aside = OUTSIDE_MARKS;
      const TimeSpan first_work = Of(marked.front()).work;
      const int64_t first_ps =
          first_work.is_none() ? marked.front().extent.start_ps : first_work.start_ps;
      if (call.extent.end_ps <= first_ps && call.number < marked.front().number)
        before.push_back(call);
      if (call.extent.end_ps > marked.back().extent.end_ps) after.push_back(call);
    }
    marked.insert(marked.begin(), before.begin(), before.end());
    marked.insert(marked.end(), after.begin(), after.end());
    return marked;
  }

  const Capture& capture_;
  TracesByGroup found_;
  size_t stepping_cores_ = 0;
};

}  // namespace

bool HasMarks(const Capture& capture) {
  const auto has_own_steps = [](const Plane* core) {
    const Line* steps = vocabulary::TpuLines(*core).steps;
    return steps != nullptr && !steps->empty();
  };
  return !std::ranges::all_of(capture.Cached<link::Groups>().all(), &link::Group::implicit) ||
         std::ranges::any_of(capture.Planes(PlaneKind::kTensorCore), has_own_steps);
}

std::vector<Step> MarkedSteps(const Capture& capture) {
  return HasMarks(capture) ? GroupSteps(capture).Marked() : std::vector<Step>();
}

std::vector<Step> StepsOfRuntimeCalls(const Capture& capture) {
  return GroupSteps(capture).OfRuntimeCalls();
}

}  // namespace xplainer::run
