#include "xspace/run/step_spans.h"

#include <algorithm>
#include <map>

#include "xspace/link/groups.h"
#include "xspace/link/runtime_names.h"
#include "xspace/run/activity.h"
#include "xspace/run/inferred_steps.h"

namespace xplainer::run {
namespace {

struct Markers {
  TimeSpan host = TimeSpan::None();
  TimeSpan device = TimeSpan::None();
  std::string_view name;
  bool by_program = false;
};

using MarkersByGroup = std::map<int64_t, Markers>;

void KeepLongest(TimeSpan span, TimeSpan& longest) {
  if (longest.is_none() || span.duration_ps() > longest.duration_ps()) longest = span;
}

void AddHostMarkers(const Capture& capture, const link::Groups& groups, MarkersByGroup& markers) {
  for (const link::Group& group : groups.all()) {
    const Plane& plane = capture.plane(group.root.plane);
    if (group.implicit && !groups.pre_grouped()) continue;
    Markers& step = markers[group.id];
    step.name = group.name;
    step.by_program = !group.implicit;
    if (plane.is_host()) step.host = plane.events.span(group.root.row);
  }
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr) return;
  const std::vector<bool> is_marker = host->MapTypes(IsMarker);
  if (std::ranges::count(is_marker, true) == 0) return;
  const link::GroupColumn group_of = groups.Of(*host);
  for (Row row = 0; row < host->events.size(); ++row) {
    if (!is_marker[host->events.type[row]] || group_of[row] == link::kNoGroup) continue;
    KeepLongest(host->events.span(row), markers[group_of[row]].host);
  }
}

// From each group's first event on the plane to its last.
absl::flat_hash_map<int64_t, TimeSpan> GroupExtents(const Plane& plane,
                                                    const link::Groups& groups) {
  const link::GroupColumn group_of = groups.Of(plane);
  absl::flat_hash_map<int64_t, TimeSpan> extents;
  for (const Line& line : plane.lines) {
    if (line.is_derived() && line.id != kFirstDerivedLineId) continue;
    int64_t group = link::kNoGroup;
    TimeSpan* extent = nullptr;
    for (const Row row : line.rows()) {
      if (group_of[row] == link::kNoGroup) continue;
      if (group_of[row] != group) {
        group = group_of[row];
        extent = &extents.try_emplace(group, TimeSpan::None()).first->second;
      }
      extent->Enclose(plane.events.span(row));
    }
  }
  return extents;
}

void AddDeviceMarkers(const Plane& gpu, const link::Groups& groups, MarkersByGroup& markers) {
  for (const auto& [group, extent] : GroupExtents(gpu, groups)) {
    KeepLongest(extent, markers[group].device);
  }
}

// A call only hands its work to other threads, so the step is all of that work.
void AddRuntimeCalls(const Capture& capture, const link::Groups& groups, MarkersByGroup& markers) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr || groups.all().empty()) return;
  for (const auto& [group, extent] : GroupExtents(*host, groups)) markers[group].host = extent;
}

// The iterations of a loop inside a TensorFlow graph are steps already.
bool LoopsInGraph(const Capture& capture, const link::Groups& groups) {
  return std::ranges::any_of(groups.all(), [&](const link::Group& group) {
    return capture.plane(group.root.plane).NameOf(group.root.row) == link::kExecutorRun;
  });
}

}  // namespace

StepIndex::StepIndex(const StepTable& table) {
  for (int i = 0; i < table.steps_size(); ++i) {
    const Step& step = table.steps(i);
    if (table.source() == StepTable::INFERRED) {
      inferred_.push_back({step.start_ps(), step.start_ps() + step.duration_ps()});
    } else {
      by_group_[step.number()] = i;
    }
  }
}

bool StepIndex::Cursor::MoveTo(int64_t time_ps) {
  const std::vector<TimeSpan>& steps = index_.inferred_;
  const auto found = std::ranges::upper_bound(steps, time_ps, {}, &TimeSpan::end_ps);
  if (found == steps.end() || time_ps < found->start_ps) return false;
  step_ = found - steps.begin();
  step_span_ = *found;
  return true;
}

StepTable FindSteps(const Capture& capture) {
  const auto& groups = capture.Cached<link::Groups>();
  MarkersByGroup markers;
  AddHostMarkers(capture, groups, markers);
  for (const Plane* gpu : capture.Planes(PlaneKind::kGpu)) AddDeviceMarkers(*gpu, groups, markers);
  if (markers.empty()) AddRuntimeCalls(capture, groups, markers);
  const bool has_marks =
      std::ranges::any_of(markers, [](const auto& entry) { return entry.second.by_program; });
  if (!has_marks && !LoopsInGraph(capture, groups)) {
    if (StepTable inferred = InferSteps(capture); !inferred.steps().empty()) return inferred;
  }

  StepTable table;
  table.set_source(has_marks ? StepTable::MARKED : StepTable::RUNTIME_CALLS);
  for (const auto& [group, found] : markers) {
    const bool host_spans_it = found.device.is_none() || found.host.Contains(found.device);
    const TimeSpan span = host_spans_it ? found.host : found.device;
    if (span.duration_ps() == 0) continue;
    Step& step = *table.add_steps();
    step.set_number(group);
    step.set_name(std::string(found.name));
    step.set_start_ps(span.start_ps);
    step.set_duration_ps(span.duration_ps());
    // A tracer drops a mark that began before it or ended after it, and keeps the calls inside.
    step.set_truncated(has_marks && !found.by_program);
  }
  return table;
}

}  // namespace xplainer::run
