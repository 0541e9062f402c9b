#include "xspace/link/eagerness.h"

#include <algorithm>

#include "xspace/link/groups.h"
#include "xspace/link/labels.h"

namespace xplainer::link {

Eagerness::Eagerness(const Capture& capture) : ops_(capture.Cached<Ops>()) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr || (host->declared_keys & MaskOf(StatKey::kIsFunction)) == 0) return;
  if (capture.Cached<Groups>().pre_grouped()) return;
  const EventColumns& events = host->events;
  const std::vector<bool> is_execute =
      host->MapTypes([](const EventType& type) { return type.name == "EagerExecute"; });
  std::vector<Row> calls;
  for (Row row = 0; row < events.size(); ++row) {
    if (is_execute[events.type[row]]) calls.push_back(row);
  }
  // The nearest call above an event decides, so the latest to start claims first.
  std::ranges::stable_sort(calls, {}, [&](Row row) { return events.start_ps[row]; });
  Labels labels(capture);
  for (const Row row : std::views::reverse(calls)) {
    const bool eager = events.stats(row).Int(StatKey::kIsFunction) == 0;
    labels.Spread({host->index, row}, eager ? kEager : kInFunction, [](uint32_t) {});
  }
  labels.SpreadToDevices();
  labels_ = std::move(labels).TakeColumns();
}

size_t Eagerness::MemoryBytes() const {
  size_t bytes = 0;
  for (const Buffer<uint32_t>& column : labels_) bytes += column.MemoryBytes();
  return bytes;
}

}  // namespace xplainer::link
