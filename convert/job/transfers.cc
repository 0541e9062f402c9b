#include "convert/job/transfers.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace xplainer::job {
namespace {

Routes RoutesUnder(const Layout& layout, std::span<const Attendance> runs,
                   std::span<const Track> empty_tracks) {
  Routes routes;
  for (const Attendance& run : runs) {
    const Collective& collective = run.collective();
    const int64_t own = empty_tracks[run.participant].rank;
    int64_t peer = collective.has_peer() ? collective.peer() : kNoRank;
    if (collective.peer_is_in_group()) peer = layout.FirstOf(own) + peer * layout.stride;
    Track& track = collective.kind() == Collective::SEND ? routes[{own, peer}].sends
                                                         : routes[{peer, own}].receives;
    if (track.runs.empty()) track = empty_tracks[run.participant];
    track.runs.push_back(run);
  }
  return routes;
}

}  // namespace

Routes RoutesOf(std::span<const Attendance> runs, std::span<const Track> empty_tracks,
                std::span<const Layout> layouts) {
  Routes best;
  size_t most_pairs = 0;
  for (const Layout& layout : layouts) {
    Routes routes = RoutesUnder(layout, runs, empty_tracks);
    size_t pairs = 0;
    for (const auto& [ranks, route] : routes) {
      pairs += std::min(route.sends.runs.size(), route.receives.runs.size());
    }
    if (best.empty() || pairs > most_pairs) {
      best = std::move(routes);
      most_pairs = pairs;
    }
    if (!runs[0].collective().peer_is_in_group() || 2 * pairs == runs.size()) break;
  }
  return best;
}

void AlignByTransfers(const Meetings& meetings, Clocks& clocks) {
  struct Least {
    double delay_ps = std::numeric_limits<double>::infinity();
    int64_t duration_ps = INT64_MAX;
  };
  std::map<std::pair<int, int>, Least> routes;
  for (const Meeting& meeting : meetings.all()) {
    if (!meetings.groups()[meeting.group].is_pair || meeting.count != 2) continue;
    const Attendance& send = meetings.attendances()[meeting.first];
    const Attendance& receive = meetings.attendances()[meeting.first + 1];
    Least& least = routes[{send.participant, receive.participant}];
    least.delay_ps = std::min(least.delay_ps, static_cast<double>(receive.end_ps()) -
                                                  static_cast<double>(send.start_ps()));
    least.duration_ps = std::min({least.duration_ps, send.duration_ps(), receive.duration_ps()});
  }
  for (const auto& [ends, least] : routes) {
    const auto back = routes.find({ends.second, ends.first});
    clocks.Link(ends.first, ends.second,
                back != routes.end() ? (least.delay_ps - back->second.delay_ps) / 2
                                     : least.delay_ps - static_cast<double>(least.duration_ps));
  }
}

void TimeTransfer(const Meetings& meetings, Meeting& meeting) {
  const Attendance& send = meetings.attendances()[meeting.first];
  const Attendance& receive = meetings.attendances()[meeting.first + 1];
  const double sent_ps = meetings.AlignedPs(send.participant, send.start_ps());
  const double asked_ps = meetings.AlignedPs(receive.participant, receive.start_ps());
  const double moving_ps =
      meetings.AlignedPs(receive.participant, receive.end_ps()) - std::max(sent_ps, asked_ps);
  meeting.last_to_arrive = meeting.first + (sent_ps > asked_ps ? 0 : 1);
  if (moving_ps > 0 && moving_ps < static_cast<double>(meeting.transfer_ps)) {
    meeting.transfer_ps = std::llround(moving_ps);
  }
}

}  // namespace xplainer::job
