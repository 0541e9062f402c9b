#pragma once

#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::link {

// Pairs work on a device with the host's call that launched it, by correlation id. Get it with
// `capture.Cached<Launches>()`.
class Launches {
 public:
  explicit Launches(const Capture& capture);

  // Does not exist if the event was not launched, or its launch was not recorded. Of several host
  // events with one id, the last is the launch.
  EventRef LaunchOf(EventRef work) const {
    const Buffer<Row>& launches = launches_by_plane_[work.plane];
    return {host_plane_, launches.empty() ? kNoRow : launches[work.row]};
  }

  size_t MemoryBytes() const;

 private:
  uint32_t host_plane_ = 0;
  std::vector<Buffer<Row>> launches_by_plane_;
};

}  // namespace xplainer::link
