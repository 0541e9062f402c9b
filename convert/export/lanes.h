#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

namespace xplainer::exports {

// Spreads a track's slices over lanes within which they nest, for formats that know only begins and
// ends. Slices come in order of start, the enclosing one first.
class Lanes {
 public:
  // Called for each slice, inner ones first, and before a later slice is put in its lane.
  using Close = std::function<void(uint32_t lane, int64_t end)>;

  explicit Lanes(Close close) : close_(std::move(close)) {}

  // Returns the lane: 0 if the slice nests there and is not `aside`.
  uint32_t Open(int64_t start, int64_t end, bool aside);
  void CloseAll();

 private:
  bool Fits(uint32_t lane, int64_t start, int64_t end);

  Close close_;
  std::vector<std::vector<int64_t>> open_ends_ = {{}};  // By lane, outermost first.
  uint32_t latest_side_lane_ = 0;
  // The side lanes by when they become free, earliest first.
  using FreeLane = std::pair<int64_t, uint32_t>;
  std::priority_queue<FreeLane, std::vector<FreeLane>, std::greater<>> side_lanes_;
};

}  // namespace xplainer::exports
