#include "convert/views/timeline/trace_index.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "xspace/base/parallel.h"

namespace xplainer::views {
namespace {

// Lines of raw hardware counters, which have a tool of their own.
constexpr std::string_view kRawCountersPrefix = "counters_";

// Ties are found in slices of time that fit a processor's cache.
constexpr size_t kSliceEvents = 4096;
constexpr size_t kSampleStride = 64;

// Finds the events of one slice of time that start together.
class TieFinder {
 public:
  // Makes room for that many events.
  void Reset(size_t count) {
    links_.assign(1, {});
    slots_.assign(std::bit_ceil(2 * count + 2), {});
    shift_ = 64 - std::countr_zero(slots_.size());
    tied_slots_.clear();
  }

  void Add(TrackEvent event, int64_t start_ps) {
    size_t index = (static_cast<uint64_t>(start_ps) * 0x9e3779b97f4a7c15) >> shift_;
    while (slots_[index].last != 0 && slots_[index].start_ps != start_ps) {
      index = (index + 1) & (slots_.size() - 1);
    }
    Slot& slot = slots_[index];
    if (++slot.count == 2) tied_slots_.push_back(index);
    links_.push_back({event, slot.last});
    slot.start_ps = start_ps;
    slot.last = links_.size() - 1;
  }

  // Visits each set of several events with one start, in the order in which they were added.
  template <typename Visit>
  void ForEachTie(Visit visit) {
    for (const size_t index : tied_slots_) {
      tie_.resize(slots_[index].count);
      uint32_t link = slots_[index].last;
      for (TrackEvent& event : std::views::reverse(tie_)) {
        event = links_[link].event;
        link = links_[link].previous;
      }
      visit(std::span(tie_));
    }
  }

 private:
  struct Slot {
    int64_t start_ps = 0;
    uint32_t last = 0;  // In links_, which count from 1.
    uint32_t count = 0;
  };
  struct Link {
    TrackEvent event;
    uint32_t previous = 0;
  };

  std::vector<Slot> slots_;
  int shift_ = 0;
  std::vector<Link> links_;
  std::vector<size_t> tied_slots_;
  std::vector<TrackEvent> tie_;
};

// XProf's order, so that both give an event one serial.
bool RanksBefore(const Timeline& timeline, TrackEvent a, TrackEvent b) {
  const int64_t a_ps = a.track->drawn_duration_ps[a.event];
  const int64_t b_ps = b.track->drawn_duration_ps[b.event];
  if (a_ps != b_ps) return a_ps > b_ps;
  const auto place = [&](TrackEvent event) {
    const bool on_thread = FormOf(timeline, *event.track, event.event) == EventForm::kSlice;
    return std::tuple(event.track->process, !on_thread, event.track->index, event.event);
  };
  return place(a) < place(b);
}

}  // namespace

EventForm FormOf(const Timeline& timeline, const Track& track, uint32_t event) {
  if (track.counters) return EventForm::kSample;
  if (track.stored == nullptr) return EventForm::kSlice;
  const bool marked = track.label(event).async ||
                      ((track.keys() & MaskOf(StatKey::kAsync)) != 0 &&
                       track.plane->events.stats(track.row(event)).Has(StatKey::kAsync));
  return marked && !timeline.FlowsOf(track, event).empty() ? EventForm::kAsync : EventForm::kSlice;
}

TraceIndex::TraceIndex(const Capture& capture)
    : timeline_(capture.Cached<Timeline>()), entries_(timeline_.tracks().size()) {
  size_t total = 0;
  for (const Track& track : timeline_.tracks()) {
    if (track.size() == 0 || track.name.starts_with(kRawCountersPrefix)) continue;
    tracks_.push_back(&track);
    entries_[track.index].first_serial = total;
    total += track.size();
  }
  serials_.Resize(total);
  ParallelFor(tracks_.size(), [&](size_t i) { Measure(*tracks_[i]); });
  for (const Entry& entry : entries_) {
    span_.Enclose(entry.span);
    event_count_ += entry.event_count;
  }
  RankTies();
}

void TraceIndex::Measure(const Track& track) {
  TimeSpan span = TimeSpan::None();
  size_t count = 0;
  Entry& entry = entries_[track.index];
  for (size_t first = 0; first < track.size(); first += kBlockEvents) {
    TimeSpan block = TimeSpan::None();
    for (size_t event = first; event < std::min<size_t>(track.size(), first + kBlockEvents);
         ++event) {
      if (track.label(event).hidden) continue;
      block.Enclose(
          {track.start_ps[event], track.start_ps[event] + track.drawn_duration_ps[event]});
      ++count;
    }
    entry.block_end_ps.push_back(block.end_ps);
    span.Enclose(block);
  }
  entry.span = span;
  entry.event_count = count;
}

// Ascending times that cut all events into slices of about one size.
std::vector<int64_t> TraceIndex::SliceBorders() const {
  std::vector<int64_t> samples;
  size_t skip = 0;
  for (const Track* track : tracks_) {
    for (; skip < track->size(); skip += kSampleStride) samples.push_back(track->start_ps[skip]);
    skip -= track->size();
  }
  std::ranges::sort(samples);
  // Each slice searches every track, which must not outweigh its events.
  const size_t stride = std::max(kSliceEvents, 16 * tracks_.size()) / kSampleStride;
  std::vector<int64_t> borders = {INT64_MIN};
  for (size_t i = stride; i < samples.size(); i += stride) borders.push_back(samples[i]);
  borders.push_back(INT64_MAX);
  return borders;
}

void TraceIndex::RankTies() {
  const std::vector<int64_t> borders = SliceBorders();
  ParallelWorkers(borders.size() - 1, [&](IndexQueue& queue) {
    TieFinder finder;
    std::vector<std::pair<uint32_t, uint32_t>> ranges;
    while (const std::optional<size_t> slice = queue.Next()) {
      ranges.clear();
      size_t count = 0;
      for (const Track* track : tracks_) {
        const auto first_from = [&](int64_t time_ps) {
          return std::ranges::lower_bound(track->start_ps, time_ps) - track->start_ps.begin();
        };
        ranges.emplace_back(first_from(borders[*slice]), first_from(borders[*slice + 1]));
        count += ranges.back().second - ranges.back().first;
      }
      finder.Reset(count);
      for (size_t i = 0; i < tracks_.size(); ++i) {
        const Track& track = *tracks_[i];
        for (uint32_t event = ranges[i].first; event < ranges[i].second; ++event) {
          if (!track.label(event).hidden) finder.Add({&track, event}, track.start_ps[event]);
        }
      }
      finder.ForEachTie([&](std::span<TrackEvent> tie) {
        std::ranges::sort(tie,
                          [&](TrackEvent a, TrackEvent b) { return RanksBefore(timeline_, a, b); });
        for (uint32_t rank = 1; rank < tie.size(); ++rank) {
          serials_[entries_[tie[rank].track->index].first_serial + tie[rank].event] = rank;
        }
      });
    }
  });
}

size_t TraceIndex::MemoryBytes() const {
  return serials_.MemoryBytes() + serials_.size() / kBlockEvents * sizeof(int64_t) +
         entries_.size() * sizeof(Entry);
}

}  // namespace xplainer::views
