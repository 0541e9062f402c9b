#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "convert/views/timeline/timeline.h"

namespace xplainer::views {

// The keys by which rows of tables refer to a host's events. An event may have several.
struct EventKeys {
  struct Member {
    EventRef event;
    uint32_t group = 0;
  };

  std::vector<std::vector<std::string>> groups;  // The keys that some events share.
  std::vector<Member> members;                   // In the order of their events.

  std::span<const Member> Of(const Track& track, uint32_t event) const {
    const EventRef stored = {track.plane->index, track.row(event)};
    return std::ranges::equal_range(members, stored, {}, &Member::event);
  }
};

}  // namespace xplainer::views
