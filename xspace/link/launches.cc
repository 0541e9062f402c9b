#include "xspace/link/launches.h"

#include <array>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/parallel.h"

namespace xplainer::link {
namespace {

// Finds a host row by correlation id. Tracers count ids up, so neighbouring ids share a block, and
// few of them need a look into the table.
class LaunchIndex {
 public:
  explicit LaunchIndex(const Plane& host) {
    Block* block = nullptr;
    uint64_t block_id = 0;
    host.ForEachWith(MaskOf(StatKey::kCorrelationId), [&](Row row, KeyStats stats) {
      const uint64_t id = stats.IntOr(StatKey::kCorrelationId, 0);
      if (block == nullptr || id / kBlockSize != block_id) {
        block_id = id / kBlockSize;
        block = &BlockToFill(block_id);
      }
      (*block)[id % kBlockSize] = row;
    });
  }

  // Fills in the launch of each of these rows of a device that has one.
  void FindAll(const EventColumns& work, Row begin, Row end, Buffer<Row>& launches) const {
    std::optional<uint64_t> block_id;
    auto position = positions_.end();
    for (Row row = begin; row < end; ++row) {
      launches[row] = kNoRow;
      const KeyStats stats = work.stats(row);
      if (!stats.Has(StatKey::kCorrelationId)) continue;
      const uint64_t id = stats.IntOr(StatKey::kCorrelationId, 0);
      if (id / kBlockSize != block_id) {
        block_id = id / kBlockSize;
        position = positions_.find(id / kBlockSize);
      }
      if (position != positions_.end()) launches[row] = blocks_[position->second][id % kBlockSize];
    }
  }

 private:
  static constexpr uint64_t kBlockSize = 16;
  using Block = std::array<Row, kBlockSize>;

  // Valid until the next call.
  Block& BlockToFill(uint64_t block_id) {
    const auto [position, added] = positions_.try_emplace(block_id, blocks_.size());
    if (added) blocks_.emplace_back().fill(kNoRow);
    return blocks_[position->second];
  }

  LargeVector<Block> blocks_;
  absl::flat_hash_map<uint64_t, uint32_t> positions_;  // Of each block in `blocks_`.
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
