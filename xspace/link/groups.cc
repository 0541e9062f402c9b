#include "xspace/link/groups.h"

#include <algorithm>

#include "xspace/base/parallel.h"
#include "xspace/link/labels.h"
#include "xspace/link/launches.h"
#include "xspace/link/roots.h"
#include "xspace/link/time_order.h"
#include "xspace/model/stated.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {
namespace {

bool IsPreGrouped(const std::vector<const Plane*>& planes) {
  return std::ranges::all_of(planes, [](const Plane* plane) {
    return plane->events.size() == 0 || (plane->declared_keys & MaskOf(StatKey::kGroupId)) != 0;
  });
}

// Recorders name every group on a device's steps line, but on the host only the program's marks
// and, before TensorFlow 2.5, eager calls.
bool IsStoredRootImplicit(const Capture& capture, const Plane& plane, Row row) {
  if (!plane.is_host()) {
    const Plane* host = capture.FindPlane(PlaneKind::kHost);
    return host != nullptr && host->events.size() > 0;
  }
  return IsRuntimeRoot(plane.NameOf(row)) || plane.NameOf(row) == "EagerKernelExecute";
}

// Work whose launch was not recorded, or lay outside any group, joins the latest grouped work.
// What is launched from `end_ps` on joins none.
void InheritGroups(const Capture& capture, const Plane& plane, int64_t end_ps,
                   Buffer<uint32_t>& labels) {
  const auto ungrouped = std::ranges::count(labels, Labels::kNone);
  if (ungrouped == 0 || ungrouped == plane.events.size()) return;
  const Launches& launches = capture.Cached<Launches>();
  const auto launch_ps = [&](Row row) {
    const EventRef launch = launches.LaunchOf({plane.index, row});
    return launch.exists() ? capture.plane(launch.plane).events.start_ps[launch.row]
                           : plane.events.start_ps[row];
  };
  uint32_t latest = Labels::kNone;
  ForEachInTimeOrder(plane, [&](Row row) {
    if (labels[row] == Labels::kNone && launch_ps(row) >= end_ps) return;
    if (labels[row] == Labels::kNone) labels[row] = latest;
    latest = labels[row];
  });
}

}  // namespace

Groups::Groups(const Capture& capture)
    : capture_(capture), pre_grouped_(IsPreGrouped(capture.EventPlanes())) {
  if (pre_grouped_) {
    ListStoredGroups();
    return;
  }
  const std::vector<RootEvents> candidates = FindRoots(capture);
  if (candidates.empty() && !capture.Has(PlaneKind::kTensorCore)) {
    labels_.resize(capture.plane_count());
    for (const Plane* plane : capture.EventPlanes())
      labels_[plane->index].Resize(plane->events.size());
    return;
  }
  Labels labels(capture);
  for (const RootEvents& roots : candidates) {
    if (labels.Of(roots[0]) == Labels::kNone) AddGroup(roots, labels);
  }
  GroupUnreachedTpus(labels);
  ParallelInvoke([&] { NameGroups(capture, groups_); }, [&] { labels.SpreadToDevices(); });
  labels_ = std::move(labels).TakeColumns();
  const std::vector<const Plane*> gpus = capture.Planes(PlaneKind::kGpu);
  int64_t end_ps = INT64_MAX;
  if (capture.Attachment<TracedFromOutside>() != nullptr && !groups_.empty()) {
    end_ps = capture.plane(groups_.back().root.plane).events.end_ps(groups_.back().root.row);
  }
  ParallelFor(gpus.size(),
              [&](size_t i) { InheritGroups(capture, *gpus[i], end_ps, labels_[gpus[i]->index]); });
}

void Groups::ListStoredGroups() {
  std::vector<const Plane*> planes = capture_.EventPlanes();
  std::ranges::stable_partition(planes, &Plane::is_host);
  for (const Plane* plane : planes) {
    plane->ForEachWith(MaskOf(StatKey::kStepName), [&](Row row, KeyStats stats) {
      if (!stats.Has(StatKey::kGroupId)) return;
      groups_.push_back({.id = stats.IntOr(StatKey::kGroupId, 0),
                         .name = std::string(plane->TextOf(row, StatKey::kStepName)),
                         .root = {plane->index, row},
                         .implicit = IsStoredRootImplicit(capture_, *plane, row)});
    });
  }
  std::ranges::stable_sort(groups_, {}, &Group::id);
  const auto repeats = std::ranges::unique(groups_, {}, &Group::id);
  groups_.erase(repeats.begin(), repeats.end());
}

void Groups::AddGroup(const std::vector<EventRef>& roots, Labels& labels) {
  const Plane& plane = capture_.plane(roots[0].plane);
  Group group = {.id = std::ssize(groups_), .root = roots[0]};
  group.implicit = plane.is_tpu() || IsRuntimeRoot(plane.NameOf(group.root.row));
  for (const EventRef root : roots) {
    labels.Spread(root, group.id + 1, [&](uint32_t other) { group.children.push_back(other - 1); });
  }
  std::ranges::sort(group.children);
  group.children.erase(std::ranges::unique(group.children).begin(), group.children.end());
  groups_.push_back(std::move(group));
}

// Without links from the host, the n-th step or module of every core is one group.
void Groups::GroupUnreachedTpus(Labels& labels) {
  std::vector<std::pair<uint32_t, const Line*>> lines;
  for (const Plane* plane : capture_.Planes(PlaneKind::kTensorCore)) {
    const Line* line = vocabulary::TpuLines(*plane).grouping();
    if (line == nullptr) continue;
    const auto reached = [&](Row row) { return labels.Of({plane->index, row}) != Labels::kNone; };
    if (std::ranges::any_of(line->rows(), reached)) return;
    lines.emplace_back(plane->index, line);
  }
  for (Row position = 0;; ++position) {
    std::vector<EventRef> roots;
    for (const auto& [plane, line] : lines) {
      if (position < line->end - line->begin) roots.push_back({plane, line->begin + position});
    }
    if (roots.empty()) return;
    AddGroup(roots, labels);
  }
}

const Group* Groups::Find(int64_t id) const {
  if (id >= 0 && id < std::ssize(groups_) && groups_[id].id == id) return &groups_[id];
  const auto found = std::ranges::lower_bound(groups_, id, {}, &Group::id);
  return found != groups_.end() && found->id == id ? &*found : nullptr;
}

std::string_view Groups::StepName(EventRef event) const {
  const Plane& plane = capture_.plane(event.plane);
  if (const Group* group = pre_grouped_ ? nullptr : Find(Of(event))) {
    const bool is_tpu_step =
        plane.is_tpu() && plane.LineOf(event.row).name.ends_with(vocabulary::kStepsLine);
    if (is_tpu_step || (group->root == event && !group->implicit)) return group->name;
  }
  return plane.TextOf(event.row, StatKey::kStepName);
}

size_t Groups::MemoryBytes() const {
  size_t bytes = groups_.capacity() * sizeof(Group);
  for (const Buffer<uint32_t>& column : labels_) bytes += column.MemoryBytes();
  return bytes;
}

}  // namespace xplainer::link
