#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "convert/views/timeline/timeline.h"
#include "xspace/base/buffer.h"

namespace xplainer::views {

// What the streaming trace looks up for each request. Get it with `capture.Cached<TraceIndex>()`.
class TraceIndex {
 public:
  explicit TraceIndex(const Capture& capture);

  const Timeline& timeline() const { return timeline_; }
  // Those that the streaming trace shows, in the timeline's order. None is empty.
  std::span<const Track* const> tracks() const { return tracks_; }
  // Of the events that are not hidden.
  TimeSpan span() const { return span_; }
  size_t event_count() const { return event_count_; }

  // The event's rank among those of the capture that start at the same time. With its start, that
  // tells a viewer which event it is.
  uint32_t Serial(const Track& track, uint32_t event) const {
    return serials_[entries_[track.index].first_serial + event];
  }

  // Visits in order the events that overlap `window`, ends included, hidden ones too. A
  // counter's sample is an instant.
  template <typename Visit>
  void ForEachIn(const Track& track, TimeSpan window, Visit visit) const {
    const std::vector<int64_t>& block_end_ps = entries_[track.index].block_end_ps;
    const size_t end =
        std::ranges::upper_bound(track.start_ps, window.end_ps) - track.start_ps.begin();
    for (size_t first = 0; first < end; first += kBlockEvents) {
      if (block_end_ps[first / kBlockEvents] < window.start_ps) continue;
      for (uint32_t event = first; event < std::min(end, first + kBlockEvents); ++event) {
        const int64_t duration_ps = track.counters ? 0 : track.drawn_duration_ps[event];
        if (track.start_ps[event] + duration_ps >= window.start_ps) visit(event);
      }
    }
  }

  size_t MemoryBytes() const;

 private:
  static constexpr size_t kBlockEvents = 256;

  struct Entry {
    size_t first_serial = 0;
    std::vector<int64_t> block_end_ps;  // The latest end in each block of events.
    TimeSpan span = TimeSpan::None();
    size_t event_count = 0;
  };

  void Measure(const Track& track);
  std::vector<int64_t> SliceBorders() const;
  void RankTies();

  const Timeline& timeline_;
  std::vector<const Track*> tracks_;
  std::vector<Entry> entries_;  // For all the timeline's tracks.
  Buffer<uint32_t> serials_;
  TimeSpan span_ = TimeSpan::None();
  size_t event_count_ = 0;
};

enum class EventForm : uint8_t {
  kSlice,  // On its thread.
  kAsync,  // Apart from any thread, tied to its other end by its flow.
  kSample,
};

EventForm FormOf(const Timeline& timeline, const Track& track, uint32_t event);

}  // namespace xplainer::views
