#pragma once

// The events of one answer of the streaming trace.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convert/views/timeline/event_keys.h"
#include "convert/views/timeline/trace_index.h"
#include "protos/delays.pb.h"

namespace xplainer::views {

struct TraceHost {
  std::shared_ptr<const Capture> capture;
  const TraceIndex* index = nullptr;
  // Among all the run's hosts, so that no id depends on which of them are shown.
  size_t position = 0;
  size_t hosts_in_run = 1;
  // Added to its times, to put it on one clock with the other hosts shown.
  int64_t shift_ps = 0;
  // Null unless events are sought by a key, or shown with theirs.
  std::shared_ptr<const EventKeys> keys;

  const Timeline& timeline() const { return index->timeline(); }
  int64_t StartPs(const Track& track, uint32_t event) const {
    return track.start_ps[event] + shift_ps;
  }
  TimeSpan Span() const;
  TimeSpan OnOwnClock(TimeSpan span) const {
    return {span.start_ps - shift_ps, span.end_ps - shift_ps};
  }
  uint64_t Pid(const Process& process) const;
  uint64_t Pid(const Track& track) const { return Pid(timeline().processes()[track.process]); }
  std::string NameOf(const Process& process) const;
  // The device whose work a process only annotates, or null.
  const Process* AnnotatedDevice(const Process& process) const;
  // One track for each of the process's threads, by tid.
  std::vector<const Track*> Threads(const Process& process) const;
};

// Captures that store wall-clock times, as PyTorch's do, count from their own first event once
// imported. This shifts them back onto one clock, unless they were not recorded at the same time.
void AlignClocks(std::vector<TraceHost>& hosts);

// Events of one track and form, ascending. Those that are no slices also have one name.
struct Series {
  size_t host = 0;  // A position in TraceView::hosts.
  const Track* track = nullptr;
  EventForm form = EventForm::kSlice;
  std::vector<uint32_t> events;
};

// The far end of one of an event's flows.
struct LinkedEvent {
  size_t host = 0;
  TrackEvent end;
  link::Flow flow;  // As the near end has it.
};

// What a window of one device's time went to.
struct LedgerRow {
  struct Stretch {
    TimeSpan span;
    StepPart part = PART_OTHER;
    std::string place;
    std::string source;
    // It stands for several that are too short to tell apart, and has their largest part.
    bool is_mixed = false;
  };

  size_t host = 0;
  const Process* process = nullptr;
  std::vector<Stretch> stretches;
};

struct TraceView {
  enum class Kind : uint8_t { kWindow, kSearch, kDetails };

  std::vector<TraceHost> hosts;
  // Whether a TPU's transfers, which are many, are shown.
  bool full_dma = false;
  bool full_args = false;
  // Transfers and other asynchronous events are slices of their own track, and thinned as such.
  bool all_on_tracks = false;

  Kind kind = Kind::kWindow;
  std::vector<Series> series;  // By host and process; slices last. None is empty.
  bool thinned = false;
  int64_t step_ps = 0;  // Of the thinning.
  std::vector<LedgerRow> ledgers;
  std::vector<LinkedEvent> links;    // For details.
  size_t found_count = 0;            // A search's matches or an event's links, before any limit.
  std::optional<size_t> match_rank;  // Of a neighbouring match among all, from 0.

  EventForm FormOf(size_t host, const Track& track, uint32_t event) const;

  // Of all the hosts' events; none if they have no events.
  TimeSpan FullSpan() const;
  bool HasTpu() const;
  size_t EventCount() const;
};

struct WindowQuery {
  TimeSpan span = {-kLongestTimePs, 2 * kLongestTimePs};
  // Into how many steps the window is divided for thinning; 0 for none.
  double resolution = 8000;
  // Hosts that together have fewer events are not thinned.
  size_t thin_from = 500'000;
};

// An event matches if it meets all that is set, and has a key where its host has any.
struct SearchQuery {
  std::string prefix;
  std::string text;  // Anywhere in the name, in any case.
  std::optional<int64_t> pid;
  std::optional<int64_t> tid;
  std::optional<size_t> limit;  // Only that many of the earliest.
};

struct DetailsQuery {
  std::optional<std::string> name;
  int64_t start_ps = 0;
  std::optional<int64_t> duration_ps;
  std::optional<int64_t> serial;
  std::optional<int64_t> pid;
  std::optional<int64_t> tid;
};

// A place in the order of all events.
struct EventPlace {
  int64_t start_ps = 0;
  int64_t host = -1;  // With the default, it lies before the events that start then.
  uint32_t serial = 0;

  auto operator<=>(const EventPlace&) const = default;
};

// Throws if there is no such event.
EventPlace PlaceOf(const DetailsQuery& query, const TraceView& view);

// Each fills a view whose hosts and options are set.
void SelectWindow(const WindowQuery& query, TraceView& view);
void SelectMatches(const SearchQuery& query, TraceView& view);
// Those in the window, thinned.
void SelectMatchesIn(const SearchQuery& query, const WindowQuery& window, TraceView& view);
// The first match after a place, or the last before it. Past an end it starts over from the other.
void SelectNeighbouringMatch(const SearchQuery& query, EventPlace from, bool backwards,
                             TraceView& view);
// Throws if there is no such event.
void SelectDetails(const DetailsQuery& query, TraceView& view);

}  // namespace xplainer::views
