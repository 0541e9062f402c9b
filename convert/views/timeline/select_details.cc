#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "convert/views/timeline/trace_view.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::views {
namespace {

constexpr size_t kMostLinks = 1000;

// How far a time may be off after a viewer has held it as a double and printed it.
int64_t TolerancePs(int64_t start_ps) { return 1000 + (std::abs(start_ps) >> 48); }

// How far the event's start and duration are from the query's, if it can be the one that is meant.
std::optional<std::pair<int64_t, int64_t>> Distance(const DetailsQuery& query,
                                                    const TraceHost& host, TrackEvent candidate) {
  const Track& track = *candidate.track;
  const uint32_t event = candidate.event;
  if (track.label(event).hidden || (query.name && track.label(event).name != *query.name))
    return std::nullopt;
  if (query.serial && *query.serial != host.index->Serial(track, event)) return std::nullopt;
  int64_t duration_off_ps = 0;
  if (query.duration_ps) {
    duration_off_ps = std::min(std::abs(*query.duration_ps - track.drawn_duration_ps[event]),
                               std::abs(*query.duration_ps - track.duration_ps[event]));
  }
  if (duration_off_ps > TolerancePs(track.start_ps[event] + track.duration_ps[event])) {
    return std::nullopt;
  }
  return std::pair(std::abs(query.start_ps - host.StartPs(track, event)), duration_off_ps);
}

Series FindEvent(const DetailsQuery& query, const TraceView& view) {
  const int64_t tolerance_ps = TolerancePs(query.start_ps);
  std::optional<Series> best;
  std::pair<int64_t, int64_t> best_distance;
  for (size_t position = 0; position < view.hosts.size(); ++position) {
    const TraceHost& host = view.hosts[position];
    const TimeSpan near =
        host.OnOwnClock({query.start_ps - tolerance_ps, query.start_ps + tolerance_ps});
    for (const Track* track : host.index->tracks()) {
      if (query.pid && std::cmp_not_equal(*query.pid, host.Pid(*track))) continue;
      if (query.tid && *query.tid != track->tid) continue;
      const std::span<const int64_t> starts = track->start_ps;
      uint32_t event = std::ranges::lower_bound(starts, near.start_ps) - starts.begin();
      for (; event < starts.size() && starts[event] <= near.end_ps; ++event) {
        const auto distance = Distance(query, host, {track, event});
        if (!distance || (best && best_distance <= *distance)) continue;
        best = {position, track, view.FormOf(position, *track, event), {event}};
        best_distance = *distance;
      }
    }
  }
  if (best) return *best;
  throw NotFoundError(
      absl::StrFormat("no event%s starts at %s ms with that duration and unique_id",
                      query.name ? absl::StrFormat(" named '%s'", TerminalSafe(*query.name)) : "",
                      ShortestDecimal(PsToMs(query.start_ps))));
}

void FollowFlows(const Series& found, TraceView& view) {
  const TraceHost& host = view.hosts[found.host];
  const Track& track = *found.track;
  const EventRef event = {track.plane->index, track.row(found.events[0])};
  for (const link::Flow& flow : host.timeline().FlowsOf(track, found.events[0])) {
    for (const EventRef other : host.capture->Cached<link::Flows>().OtherEnds(event, flow)) {
      ++view.found_count;
      if (view.links.size() == kMostLinks) continue;
      const std::optional<TrackEvent> end = host.timeline().Find(other);
      if (end && std::ranges::binary_search(host.index->tracks(), end->track)) {
        view.links.push_back({found.host, *end, flow});
      } else {
        --view.found_count;
      }
    }
  }
}

}  // namespace

EventPlace PlaceOf(const DetailsQuery& query, const TraceView& view) {
  const Series found = FindEvent(query, view);
  const TraceHost& host = view.hosts[found.host];
  return {host.StartPs(*found.track, found.events[0]), static_cast<int64_t>(found.host),
          host.index->Serial(*found.track, found.events[0])};
}

void SelectDetails(const DetailsQuery& query, TraceView& view) {
  view.series = {FindEvent(query, view)};
  view.kind = TraceView::Kind::kDetails;
  view.full_args = true;
  FollowFlows(view.series[0], view);
}

}  // namespace xplainer::views
