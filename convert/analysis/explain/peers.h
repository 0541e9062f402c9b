#pragma once

#include <optional>
#include <span>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/base/time_span.h"

namespace xplainer {

// How one participant of a job's collectives fares against the others. Times are totals.
struct Peer {
  // What the others lost where it was the last to arrive.
  int64_t held_up_ps = 0;
  int64_t times_last = 0;
  // What it lost itself by arriving before the last.
  int64_t waited_ps = 0;
  int64_t collectives = 0;
  // Its worst lateness, on its own clock.
  TimeSpan worst;
  // How far its clock is ahead of the first participant's; absent if they share no collective.
  std::optional<int64_t> clock_offset_ps;
};

// A collective ends at the same moment everywhere. That aligns the clocks, and shows that whoever
// spent the least time in it came last. A wait counts only as far as no computation overlaps it. A
// participant may be null.
std::vector<Peer> ComparePeers(std::span<const DeviceCollectives* const> participants);

}  // namespace xplainer
