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
    LastBlock last;
    ForEachLaunch(host, [&](Row row, int64_t id) {
      if (!MoveTo(id, last)) {
        last.position = blocks_.size();
        positions_.Set(last.number, blocks_.size());
        blocks_.emplace_back().fill(kNoRow);
      }
      blocks_[*last.position][Slot(id) % kBlockSize] = row;
    });
  }

  // Fills in the launch of each of these rows of a device.
  void FindAll(const EventColumns& work, Row begin, Row end, Buffer<Row>& launches) const {
    LastBlock last;
    for (Row row = begin; row < end; ++row) {
      const std::optional<int64_t> id = work.stats(row).Int(StatKey::kCorrelationId);
      launches[row] =
          id && MoveTo(*id, last) ? blocks_[*last.position][Slot(*id) % kBlockSize] : kNoRow;
    }
  }

 private:
  static constexpr uint64_t kBlockSize = 16;
  using Block = std::array<Row, kBlockSize>;

  // Spares most ids the look into `positions_`.
  struct LastBlock {
    uint64_t number = UINT64_MAX;
    std::optional<uint32_t> position;
  };

  template <typename Visit>
  static void ForEachLaunch(const Plane& host, Visit visit) {
    host.ForEachWith(MaskOf(StatKey::kCorrelationId), [&](Row row, KeyStats stats) {
      visit(row, stats.IntOr(StatKey::kCorrelationId, 0));
    });
  }

  uint64_t Slot(int64_t id) const {
    return static_cast<uint64_t>(id) - static_cast<uint64_t>(lowest_);
  }

  // Returns whether the id has a block.
  bool MoveTo(int64_t id, LastBlock& last) const {
    if (const uint64_t number = Slot(id) / kBlockSize; number != last.number) {
      const uint32_t* position = positions_.Find(number);
      last = {number, position != nullptr ? std::optional(*position) : std::nullopt};
    }
    return last.position.has_value();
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
      index.FindAll(devices[i]->events, begin, end, launches);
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
