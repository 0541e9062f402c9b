#include "xspace/link/launches.h"

#include "absl/container/flat_hash_map.h"
#include "xspace/base/parallel.h"

namespace xplainer::link {
namespace {

// Finds a host row by correlation id. Tracers count ids up from some base, so a plain array nearly
// always serves.
class LaunchIndex {
 public:
  explicit LaunchIndex(const Plane& host) {
    uint64_t count = 0;
    int64_t highest = INT64_MIN;
    ForEachLaunch(host, [&](Row, int64_t id) {
      ++count;
      lowest_ = std::min(lowest_, id);
      highest = std::max(highest, id);
    });
    if (count > 0 && Slot(highest) < 16 * count) {
      dense_ = Buffer<Row>(Slot(highest) + 1, kNoRow);
    } else {
      sparse_.reserve(count);
    }
    ForEachLaunch(host, [&](Row row, int64_t id) {
      (dense_.empty() ? sparse_[id] : dense_[Slot(id)]) = row;
    });
  }

  Row Find(int64_t id) const {
    if (Slot(id) < dense_.size()) return dense_[Slot(id)];
    const auto found = sparse_.find(id);
    return found != sparse_.end() ? found->second : kNoRow;
  }

 private:
  template <typename Visit>
  static void ForEachLaunch(const Plane& host, Visit visit) {
    host.ForEachWith(MaskOf(StatKey::kCorrelationId), [&](Row row, KeyStats stats) {
      visit(row, stats.IntOr(StatKey::kCorrelationId, 0));
    });
  }

  uint64_t Slot(int64_t id) const {
    return static_cast<uint64_t>(id) - static_cast<uint64_t>(lowest_);
  }

  int64_t lowest_ = INT64_MAX;
  Buffer<Row> dense_;
  absl::flat_hash_map<int64_t, Row> sparse_;
};

}  // namespace

Launches::Launches(const Capture& capture) : launches_by_plane_(capture.plane_count()) {
  std::vector<const Plane*> devices = capture.EventPlanes();
  std::erase_if(devices, [](const Plane* plane) {
    return plane->is_host() || (plane->declared_keys & MaskOf(StatKey::kCorrelationId)) == 0;
  });
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr || devices.empty()) return;
  host_plane_ = host->index;
  const LaunchIndex index(*host);
  ParallelFor(devices.size(), [&](size_t i) {
    Buffer<Row> launches(devices[i]->events.size(), kNoRow);
    constexpr size_t kRowsPerTask = 1 << 15;
    ParallelFor(launches.size() / kRowsPerTask + 1, [&](size_t task) {
      const size_t end = std::min(launches.size(), (task + 1) * kRowsPerTask);
      for (size_t row = task * kRowsPerTask; row < end; ++row) {
        const KeyStats stats = devices[i]->events.stats(static_cast<Row>(row));
        if (!stats.HasAny(MaskOf(StatKey::kCorrelationId))) continue;
        launches[row] = index.Find(stats.IntOr(StatKey::kCorrelationId, 0));
      }
    });
    launches_by_plane_[devices[i]->index] = std::move(launches);
  });
}

size_t Launches::MemoryBytes() const {
  size_t bytes = 0;
  for (const Buffer<Row>& launches : launches_by_plane_) bytes += launches.MemoryBytes();
  return bytes;
}

}  // namespace xplainer::link
