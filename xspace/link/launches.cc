#include "xspace/link/launches.h"

#include <algorithm>
#include <array>
#include <optional>

#include "xspace/base/parallel.h"
#include "xspace/model/id_map.h"

namespace xplainer::link {
namespace {

// Finds a host row by correlation id. Tracers count ids up from some base, with gaps where they
// paused, so neighbouring ids share a block.
class LaunchIndex {
 public:
  explicit LaunchIndex(const Plane& host) {
    size_t count = 0;
    ForEachLaunch(host, [&](Row, int64_t id) {
      ++count;
      lowest_ = std::min(lowest_, id);
    });
    positions_ = IdMap<uint32_t>(count / kBlockSize);
    blocks_.reserve(count / 4);  // Not every id has a launch.
    ForEachLaunch(host, [&](Row row, int64_t id) { BlockToFill(id)[Slot(id) % kBlockSize] = row; });
  }

  Row Find(int64_t id) const {
    const uint32_t* position = positions_.Find(Slot(id) / kBlockSize);
    return position != nullptr ? blocks_[*position][Slot(id) % kBlockSize] : kNoRow;
  }

 private:
  static constexpr uint64_t kBlockSize = 16;
  using Block = std::array<Row, kBlockSize>;

  template <typename Visit>
  static void ForEachLaunch(const Plane& host, Visit visit) {
    host.ForEachWith(MaskOf(StatKey::kCorrelationId), [&](Row row, KeyStats stats) {
      visit(row, stats.IntOr(StatKey::kCorrelationId, 0));
    });
  }

  uint64_t Slot(int64_t id) const {
    return static_cast<uint64_t>(id) - static_cast<uint64_t>(lowest_);
  }

  Block& BlockToFill(int64_t id) {
    if (const uint32_t* position = positions_.Find(Slot(id) / kBlockSize))
      return blocks_[*position];
    positions_.Set(Slot(id) / kBlockSize, blocks_.size());
    blocks_.emplace_back().fill(kNoRow);
    return blocks_.back();
  }

  int64_t lowest_ = INT64_MAX;
  LargeVector<Block> blocks_;
  IdMap<uint32_t> positions_;  // Of each block in `blocks_`.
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
    constexpr size_t kRowsPerTask = 1 << 15;
    Buffer<Row> launches(devices[i]->events.size());
    ParallelStretches(launches.size(), kRowsPerTask, [&](Row begin, Row end) {
      for (Row row = begin; row < end; ++row) {
        const std::optional<int64_t> id =
            devices[i]->events.stats(row).Int(StatKey::kCorrelationId);
        launches[row] = id ? index.Find(*id) : kNoRow;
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
