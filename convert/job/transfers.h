#pragma once

// Which sends go to which receives, and what their times say.

#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "convert/job/meetings.h"
#include "convert/job/tracks.h"

namespace xplainer::job {

// The sends of one rank to another, and that one's receives. Either may have no runs.
struct Route {
  Track sends;
  Track receives;
};

// By the ranks of sender and receiver, of which an unknown one is kNoRank.
using Routes = std::map<std::pair<int64_t, int64_t>, Route>;
constexpr int64_t kNoRank = -1;

// `runs` are of one type and size, and `empty_tracks` has one for each participant. Where peers are
// positions in an unstated group, it takes the one of `layouts` under which most runs pair.
Routes RoutesOf(std::span<const Attendance> runs, std::span<const Track> empty_tracks,
                std::span<const Layout> layouts);

// A receive ends at least one transfer after its send starts. If data goes both ways, the two
// transfers cancel out.
void AlignByTransfers(const Meetings& meetings, Clocks& clocks);

// Sets a pair's transfer time and who came last, once the clocks are aligned. A send may stay open
// long after its data has gone, so only the receive's end tells.
void TimeTransfer(const Meetings& meetings, Meeting& meeting);

}  // namespace xplainer::job
