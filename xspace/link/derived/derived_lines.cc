#include "xspace/link/derived/derived_lines.h"

#include <algorithm>

#include "xspace/base/parallel.h"
#include "xspace/link/derived/device_lines.h"
#include "xspace/link/groups.h"

namespace xplainer::link {

uint32_t DerivedLine::Append(TypeIndex event_type, TimeSpan span, int64_t event_group) {
  start_ps.push_back(span.start_ps);
  duration_ps.push_back(span.duration_ps());
  drawn_duration_ps.push_back(span.duration_ps());
  type.push_back(event_type);
  group.push_back(event_group);
  return size() - 1;
}

void DerivedLine::SetStat(uint32_t event, const Stat& stat) {
  // The event is one of the latest, so its stats are sought from the back.
  auto last = stat_event.end();
  while (last != stat_event.begin() && *std::prev(last) > event) --last;
  auto first = last;
  while (first != stat_event.begin() && *std::prev(first) == event) --first;
  const auto end = stats.begin() + (last - stat_event.begin());
  const auto same = std::ranges::find(end - (last - first), end, stat.name, &Stat::name);
  if (same != end) {
    *same = stat;
    return;
  }
  stats.insert(end, stat);
  stat_event.insert(last, event);
}

std::span<const Stat> DerivedLine::StatsOf(uint32_t event) const {
  const auto [first, last] = std::ranges::equal_range(stat_event, event);
  return std::span(stats).subspan(first - stat_event.begin(), last - first);
}

size_t DerivedLine::MemoryBytes() const {
  return type.capacity() * (4 * sizeof(int64_t) + sizeof(TypeIndex)) +
         origin.capacity() * sizeof(Row) + stats.capacity() * (sizeof(Stat) + sizeof(uint32_t));
}

DerivedLines::DerivedLines(const Capture& capture) : planes_(capture.plane_count()) {
  if (capture.Cached<Groups>().pre_grouped()) return;
  std::vector<const Plane*> devices = capture.EventPlanes();
  std::erase_if(devices, [](const Plane* plane) {
    const bool derivable = plane->kind == PlaneKind::kGpu || plane->is_tpu();
    return !derivable || std::ranges::any_of(plane->lines, &Line::is_derived);
  });
  const GpuSources gpu_sources(capture);
  ParallelFor(devices.size(), [&](size_t i) {
    const Plane& plane = *devices[i];
    auto derived = std::make_unique<DerivedPlane>();
    if (plane.is_tpu()) {
      DeriveTpuLines(capture, plane, *derived);
    } else {
      DeriveGpuLines(gpu_sources, plane, *derived);
    }
    std::erase_if(derived->lines, [](const DerivedLine& line) { return line.size() == 0; });
    planes_[plane.index] = std::move(derived);
  });
  notes_ = gpu_sources.Notes();
}

size_t DerivedLines::MemoryBytes() const {
  size_t bytes = 0;
  for (const std::unique_ptr<DerivedPlane>& plane : planes_) {
    if (!plane) continue;
    bytes += plane->texts.MemoryBytes() + plane->types.capacity() * sizeof(EventType);
    for (const DerivedLine& line : plane->lines) bytes += line.MemoryBytes();
  }
  return bytes;
}

}  // namespace xplainer::link
