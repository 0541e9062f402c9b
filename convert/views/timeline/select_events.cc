#include <algorithm>
#include <atomic>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "convert/views/timeline/trace_view.h"
#include "xspace/base/parallel.h"

namespace xplainer::views {
namespace {

// A window with no more events than this is cheap to send whole.
constexpr size_t kFewEvents = 5000;

// Decides which of a thread's events, given in order, can be told apart at a step size: the long
// ones, and those a step or more after the last visible one at their depth. An event that overlaps
// another lies deeper, so the other never hides it.
class ThreadThinner {
 public:
  bool Admit(int64_t start_ps, int64_t duration_ps, int64_t step_ps) {
    while (depth_ > 0 && last_end_ps_[depth_ - 1] <= start_ps) --depth_;
    const bool follows_closely =
        depth_ < last_end_ps_.size() && start_ps - last_end_ps_[depth_] < step_ps;
    if (duration_ps < step_ps && follows_closely) return false;
    // Cut at the parent's end, so that a chain of overlapping events does not sink for ever.
    const int64_t parent_end_ps = depth_ > 0 ? last_end_ps_[depth_ - 1] : INT64_MAX;
    last_end_ps_.resize(depth_ + 1);
    last_end_ps_[depth_++] = std::min(start_ps + duration_ps, parent_end_ps);
    return true;
  }

 private:
  std::vector<int64_t> last_end_ps_;  // By depth.
  size_t depth_ = 0;                  // How many of those may still be open.
};

// Sorts the chosen events of one track into series, and thins them.
class TrackSelection {
 public:
  TrackSelection(const TraceView& view, size_t host, const Track& track, int64_t step_ps)
      : view_(view),
        host_(host),
        track_(track),
        step_ps_(step_ps),
        may_have_transfers_(!view.all_on_tracks && track.plane->is_tpu() &&
                            (track.keys() & MaskOf(StatKey::kFlow)) != 0),
        may_have_other_forms_(track.counters || (track.keys() & MaskOf(StatKey::kAsync)) != 0),
        series_{{.host = host, .track = &track}} {}

  // Events must ascend.
  void Add(uint32_t event) {
    const Label& label = track_.label(event);
    if (label.hidden) return;
    const bool transfer = may_have_transfers_ && IsTransfer(event);
    if (transfer && !view_.full_dma) return;
    const int64_t step_ps = transfer ? 0 : step_ps_;
    const int64_t start_ps = track_.start_ps[event];
    const EventForm form = may_have_other_forms_ || label.async ? view_.FormOf(host_, track_, event)
                                                                : EventForm::kSlice;
    std::vector<uint32_t>& events =
        form == EventForm::kSlice ? series_[0].events : NamedSeries(event, form).events;
    bool visible = step_ps == 0;
    if (form == EventForm::kSlice) {
      visible = visible || thinner_.Admit(start_ps, track_.drawn_duration_ps[event], step_ps);
    } else {
      visible = visible || events.empty() || start_ps - track_.start_ps[events.back()] >= step_ps ||
                track_.drawn_duration_ps[event] >= step_ps;
    }
    if (visible) events.push_back(event);
    thinned_ = thinned_ || !visible;
  }

  bool thinned() const { return thinned_; }
  std::vector<Series> Take() && { return std::move(series_); }

 private:
  bool IsTransfer(uint32_t event) const {
    const link::EventFlows flows = view_.hosts[host_].timeline().FlowsOf(track_, event);
    return !flows.empty() && flows[0].in && flows[0].out;
  }

  Series& NamedSeries(uint32_t event, EventForm form) {
    const auto [by_label, new_label] = by_label_.try_emplace(track_.label_index[event]);
    if (new_label) {
      const auto [by_name, new_name] =
          by_name_.try_emplace(track_.label(event).name, series_.size());
      if (new_name) series_.push_back({.host = host_, .track = &track_, .form = form});
      by_label->second = by_name->second;
    }
    return series_[by_label->second];
  }

  const TraceView& view_;
  const size_t host_;
  const Track& track_;
  const int64_t step_ps_;
  const bool may_have_transfers_;
  const bool may_have_other_forms_;
  ThreadThinner thinner_;
  bool thinned_ = false;
  std::vector<Series> series_;  // The slices come first.
  absl::flat_hash_map<uint32_t, size_t> by_label_;
  absl::flat_hash_map<std::string_view, size_t> by_name_;
};

// Fills the view with the events that `choose(host, track, selection)` adds for each track.
template <typename Choose>
void SelectFromTracks(TraceView& view, int64_t step_ps, Choose choose) {
  std::vector<std::pair<size_t, const Track*>> tracks;
  for (size_t host = 0; host < view.hosts.size(); ++host) {
    for (const Track* track : view.hosts[host].index->tracks()) tracks.emplace_back(host, track);
  }
  std::vector<std::vector<Series>> by_track(tracks.size());
  std::atomic<bool> thinned = false;
  ParallelFor(tracks.size(), [&](size_t i) {
    const auto [host, track] = tracks[i];
    TrackSelection selection(view, host, *track, step_ps);
    choose(host, *track, selection);
    if (selection.thinned()) thinned = true;
    by_track[i] = std::move(selection).Take();
  });
  view.thinned = thinned;
  view.step_ps = step_ps;
  for (std::vector<Series>& series : by_track) {
    std::ranges::move(series, std::back_inserter(view.series));
  }
  std::erase_if(view.series, [](const Series& series) { return series.events.empty(); });
  std::ranges::stable_sort(view.series, {}, [](const Series& series) {
    return std::tuple(series.host, series.track->process, series.form == EventForm::kSlice);
  });
}

bool HasFewStarts(const TraceView& view, TimeSpan window) {
  size_t count = 0;
  for (const TraceHost& host : view.hosts) {
    const TimeSpan own = host.OnOwnClock(window);
    for (const Track* track : host.index->tracks()) {
      count += std::ranges::upper_bound(track->start_ps, own.end_ps) -
               std::ranges::lower_bound(track->start_ps, own.start_ps);
    }
  }
  return count <= kFewEvents;
}

// 0 if the window is not to be thinned.
int64_t StepPs(const WindowQuery& query, const TraceView& view) {
  size_t event_count = 0;
  for (const TraceHost& host : view.hosts) event_count += host.index->event_count();
  const TimeSpan window = query.span.Intersection(view.FullSpan());
  if (query.resolution == 0 || event_count < query.thin_from || window.is_none()) return 0;
  if (HasFewStarts(view, window)) return 0;
  return std::llround(static_cast<double>(window.duration_ps()) / std::max(query.resolution, 1.0));
}

// For each label of a process.
std::vector<bool> MatchingLabels(const SearchQuery& query, const Process& process) {
  std::vector<bool> matches;
  if (process.tracks.empty()) return matches;
  const std::string text = absl::AsciiStrToLower(query.text);
  for (const Label& label : process.tracks[0].labels) {
    matches.push_back(label.name.starts_with(query.prefix) &&
                      (text.empty() || absl::StrContains(absl::AsciiStrToLower(label.name), text)));
  }
  return matches;
}

// For all threads.
class Matcher {
 public:
  Matcher(const SearchQuery& query, const TraceView& view)
      : query_(query), view_(view), labels_(view.hosts.size()) {
    ParallelFor(labels_.size(), [&](size_t host) {
      for (const Process& process : view.hosts[host].timeline().processes()) {
        labels_[host].push_back(MatchingLabels(query, process));
      }
    });
  }

  // Visits the track's matches in order.
  template <typename Visit>
  void ForEach(size_t host, const Track& track, Visit visit) const {
    const TraceHost& shown = view_.hosts[host];
    if (query_.pid && std::cmp_not_equal(*query_.pid, shown.Pid(track))) return;
    if (query_.tid && *query_.tid != track.tid) return;
    if (view_.all_on_tracks && track.counters) return;
    const std::vector<bool>& label_matches = labels_[host][track.process];
    for (uint32_t event = 0; event < track.size(); ++event) {
      if (!label_matches[track.label_index[event]] || track.label(event).hidden) continue;
      if (shown.keys == nullptr || !shown.keys->Of(track, event).empty()) visit(event);
    }
  }

 private:
  const SearchQuery& query_;
  const TraceView& view_;
  std::vector<std::vector<std::vector<bool>>> labels_;  // By host and process.
};

void KeepEarliest(size_t limit, TraceView& view) {
  std::vector<Series>& all_series = view.series;
  std::vector<std::pair<int64_t, size_t>> starts;
  for (size_t index = 0; index < all_series.size(); ++index) {
    const Series& series = all_series[index];
    for (const uint32_t event : series.events | std::views::take(limit)) {
      starts.emplace_back(view.hosts[series.host].StartPs(*series.track, event), index);
    }
  }
  if (starts.size() > limit) {
    std::ranges::nth_element(starts, starts.begin() + limit);
    starts.resize(limit);
  }
  std::vector<size_t> kept(all_series.size());
  for (const auto& [start_ps, index] : starts) ++kept[index];
  for (size_t index = 0; index < kept.size(); ++index) all_series[index].events.resize(kept[index]);
  std::erase_if(all_series, [](const Series& series) { return series.events.empty(); });
}

}  // namespace

void SelectWindow(const WindowQuery& query, TraceView& view) {
  view.kind = TraceView::Kind::kWindow;
  SelectFromTracks(view, StepPs(query, view),
                   [&](size_t host, const Track& track, TrackSelection& selection) {
                     const TraceHost& shown = view.hosts[host];
                     shown.index->ForEachIn(track, shown.OnOwnClock(query.span),
                                            [&](uint32_t event) { selection.Add(event); });
                   });
}

void SelectMatches(const SearchQuery& query, TraceView& view) {
  view.kind = TraceView::Kind::kSearch;
  const Matcher matcher(query, view);
  SelectFromTracks(view, 0, [&](size_t host, const Track& track, TrackSelection& selection) {
    matcher.ForEach(host, track, [&](uint32_t event) { selection.Add(event); });
  });
  view.found_count = view.EventCount();
  if (query.limit && *query.limit < view.found_count) KeepEarliest(*query.limit, view);
}

void SelectMatchesIn(const SearchQuery& query, const WindowQuery& window, TraceView& view) {
  view.kind = TraceView::Kind::kSearch;
  const Matcher matcher(query, view);
  std::atomic<size_t> total = 0;
  const auto choose = [&](size_t host, const Track& track, TrackSelection& selection) {
    const TimeSpan span = view.hosts[host].OnOwnClock(window.span);
    size_t count = 0;
    matcher.ForEach(host, track, [&](uint32_t event) {
      ++count;
      const int64_t start_ps = track.start_ps[event];
      if (start_ps <= span.end_ps && start_ps + track.duration_ps[event] >= span.start_ps) {
        selection.Add(event);
      }
    });
    total += count;
  };
  SelectFromTracks(view, StepPs(window, view), choose);
  view.found_count = total;
}

void SelectNeighbouringMatch(const SearchQuery& query, EventPlace from, bool backwards,
                             TraceView& view) {
  struct Match {
    EventPlace place;
    bool is_ahead = false;  // Otherwise it is reached by starting over.
    TrackEvent event;
  };
  view.kind = TraceView::Kind::kSearch;
  const Matcher matcher(query, view);
  std::optional<Match> best;
  size_t passed = 0;  // The matches that are not ahead.
  for (size_t host = 0; host < view.hosts.size(); ++host) {
    const TraceHost& shown = view.hosts[host];
    for (const Track* track : shown.index->tracks()) {
      matcher.ForEach(host, *track, [&](uint32_t event) {
        const EventPlace place = {shown.StartPs(*track, event), static_cast<int64_t>(host),
                                  shown.index->Serial(*track, event)};
        const bool is_ahead = backwards ? place < from : place > from;
        ++view.found_count;
        passed += is_ahead ? 0 : 1;
        const bool is_nearer = best && (backwards ? place > best->place : place < best->place);
        if (!best || (is_ahead == best->is_ahead ? is_nearer : is_ahead)) {
          best = {place, is_ahead, {track, event}};
        }
      });
    }
  }
  if (!best) return;
  view.series = {{.host = static_cast<size_t>(best->place.host),
                  .track = best->event.track,
                  .events = {best->event.event}}};
  const size_t skipped = passed % view.found_count;
  view.match_rank = backwards ? view.found_count - 1 - skipped : skipped;
}

}  // namespace xplainer::views
