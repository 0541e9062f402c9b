#include "convert/export/lanes.h"

namespace xplainer::exports {

bool Lanes::Fits(uint32_t lane, int64_t start, int64_t end) {
  std::vector<int64_t>& ends = open_ends_[lane];
  for (; !ends.empty() && ends.back() <= start; ends.pop_back()) close_(lane, ends.back());
  return ends.empty() || end <= ends.back();
}

uint32_t Lanes::Open(int64_t start, int64_t end, bool aside) {
  uint32_t lane = 0;
  if (aside || !Fits(0, start, end)) {
    lane = latest_side_lane_;
    if (lane == 0 || !Fits(lane, start, end) || open_ends_[lane].empty()) {
      if (!side_lanes_.empty() && side_lanes_.top().first <= start) {
        lane = side_lanes_.top().second;
        side_lanes_.pop();
        Fits(lane, start, end);
      } else {
        lane = open_ends_.size();
        open_ends_.emplace_back();
      }
      side_lanes_.emplace(end, lane);
    }
    latest_side_lane_ = lane;
  }
  open_ends_[lane].push_back(end);
  return lane;
}

void Lanes::CloseAll() {
  for (uint32_t lane = 0; lane < open_ends_.size(); ++lane) Fits(lane, INT64_MAX, INT64_MAX);
}

}  // namespace xplainer::exports
