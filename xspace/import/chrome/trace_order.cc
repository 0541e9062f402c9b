#include "xspace/import/chrome/trace_order.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/base/time_span.h"
#include "xspace/import/chrome/roles.h"
#include "xspace/model/text_classes.h"

namespace xplainer::chrome {
namespace {

// Events further than this from the typical one cannot share its origin.
constexpr int64_t kFarthestNs = kLongestTimePs / 1000 / 2 - 1;
constexpr size_t kTimeSamples = 1001;
constexpr size_t kEventsPerBucket = 8;
constexpr size_t kBucketsPerTask = 1024;

void NoteCount(Trace& trace, size_t count, std::string_view what) {
  if (count > 0) trace.notes.push_back(absl::StrCat(what, ": ", count));
}

template <typename Predicate>
size_t EraseEvents(Trace& trace, Predicate unwanted) {
  const size_t erased = std::ranges::remove_if(trace.events, unwanted).size();
  trace.events.Resize(trace.events.size() - erased);
  return erased;
}

// Kineto uses a GPU's number as its pid, and in a container the program's own pid may be the same.
// Such a pid stands for two processes here.
class ThreadDirectory {
 public:
  explicit ThreadDirectory(Trace& trace) : trace_(trace), sides_(trace.texts, SideOfCategory) {
    absl::flat_hash_set<std::pair<TextId, Side>> seen;
    std::pair<TextId, Side> last;
    for (const TraceEvent& event : trace.events) {
      const std::pair current(event.process, sides_[event.category]);
      if (std::exchange(last, current) != current) seen.insert(current);
    }
    for (const auto& [pid, side] : seen) {
      if (side == Side::kDevice && seen.contains({pid, Side::kHost})) shared_pids_.insert(pid);
    }
  }

  uint32_t ThreadOf(const TraceEvent& event) {
    const bool is_on_device =
        event.phase == Phase::kSlice && sides_[event.category] == Side::kDevice;
    const ThreadKey key = {KeyOf(event.process, is_on_device), event.thread};
    if (key != last_key_) last_thread_ = ThreadIndex(key);
    last_key_ = key;
    return last_thread_;
  }

  void ApplyMetadata(const TraceEvent& event) {
    const std::string_view kind = trace_.texts[event.name];
    const TextId name = event.args().Text(kArgName);
    if (kind == "thread_name") {
      const bool is_stream = trace_.texts[name].starts_with("stream ");
      const uint32_t thread = ThreadIndex({KeyOf(event.process, is_stream), event.thread});
      trace_.threads[thread].name = name;
      return;
    }
    const TextId labels = event.args().Text(kArgLabels);
    const uint32_t process =
        ProcessIndex(KeyOf(event.process, trace_.texts[labels].starts_with("GPU ")));
    if (kind == "process_name") trace_.processes[process].name = name;
    if (kind == "process_labels") trace_.processes[process].labels = labels;
  }

 private:
  using ProcessKey = std::pair<TextId, bool>;  // The pid, and whether it is a shared one's device.
  using ThreadKey = std::pair<ProcessKey, TextId>;

  ProcessKey KeyOf(TextId pid, bool is_on_device) const {
    return {pid, is_on_device && shared_pids_.contains(pid)};
  }

  uint32_t ProcessIndex(ProcessKey key) {
    const auto [entry, added] = processes_.try_emplace(key, trace_.processes.size());
    if (added) trace_.processes.push_back({.pid = key.first});
    return entry->second;
  }

  uint32_t ThreadIndex(ThreadKey key) {
    const auto [entry, added] = threads_.try_emplace(key, trace_.threads.size());
    if (added) trace_.threads.push_back({.process = ProcessIndex(key.first), .tid = key.second});
    return entry->second;
  }

  Trace& trace_;
  TextClasses<Side> sides_;  // By category.
  absl::flat_hash_set<TextId> shared_pids_;
  absl::flat_hash_map<ProcessKey, uint32_t> processes_;
  absl::flat_hash_map<ThreadKey, uint32_t> threads_;
  // Most events follow one of the same thread.
  std::optional<ThreadKey> last_key_;
  uint32_t last_thread_ = 0;
};

// Spares the passes that a trace does not need.
struct EventCensus {
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
  bool has_halves = false;
  bool has_counters = false;

  void Add(const TraceEvent& event) {
    first_ns = std::min(first_ns, event.start - (event.start_fraction_ps < 0 ? 1 : 0));
    last_ns = std::max(last_ns, event.start);
    has_halves |= event.phase >= Phase::kBegin;
    has_counters |= event.phase == Phase::kCounter;
  }
};

// Leaves only events that have a time.
EventCensus CollectThreads(Trace& trace) {
  EventCensus census;
  const TextId instant_category = trace.texts.Intern("cpu_instant_event");
  ThreadDirectory directory(trace);
  size_t unsupported = 0;
  size_t timeless = 0;
  size_t kept = 0;
  for (TraceEvent event : trace.events) {
    if (event.phase == Phase::kMetadata) {
      directory.ApplyMetadata(event);
    } else if (event.phase == Phase::kUnsupported) {
      ++unsupported;
    } else if (!event.has_start) {
      ++timeless;
    } else {
      // PyTorch's `use_python_export` writes these as slices that last until the recording ends.
      if (event.category == instant_category && event.phase == Phase::kSlice)
        event.phase = Phase::kInstant;
      event.thread = directory.ThreadOf(event);
      event.process = kept;
      census.Add(event);
      trace.events[kept++] = event;
    }
  }
  trace.events.Resize(kept);
  NoteCount(trace, unsupported, "events skipped because their phase is not a span, point or flow");
  NoteCount(trace, timeless, "events skipped because they have no valid ts");
  return census;
}

int64_t TypicalStartNs(const Trace& trace) {
  std::vector<int64_t> samples;
  const size_t stride = trace.events.size() / kTimeSamples + 1;
  for (size_t i = 0; i < trace.events.size(); i += stride) samples.push_back(trace.events[i].start);
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

// Returns the census of those that stay.
EventCensus DropFarEvents(Trace& trace) {
  const int64_t typical_ns = TypicalStartNs(trace);
  const auto is_far = [&](const TraceEvent& event) {
    return std::abs(event.start - typical_ns) > kFarthestNs;
  };
  NoteCount(trace, EraseEvents(trace, is_far), "events skipped that lie weeks from the others");
  EventCensus census;
  for (const TraceEvent& event : trace.events) census.Add(event);
  return census;
}

void CountFromOrigin(int64_t first_ns, Trace& trace) {
  size_t without_duration = 0;
  for (TraceEvent& event : trace.events) {
    event.start = (event.start - first_ns) * 1000 + event.start_fraction_ps;
    if (event.phase == Phase::kSlice && event.duration_ps < 0) ++without_duration;
    if (event.phase != Phase::kSlice || event.duration_ps < 0) event.duration_ps = 0;
  }
  NoteCount(trace, without_duration, "events given no length because their dur is not valid");
  trace.origin_ns = first_ns;
  AddSaturating(trace.origin_ns, trace.header.base_time_ns);
}

// The halves of slices, in time order.
std::vector<TraceEvent*> BeginsAndEnds(Trace& trace) {
  std::vector<TraceEvent*> halves;
  for (TraceEvent& event : trace.events) {
    if (event.phase >= Phase::kBegin) halves.push_back(&event);
  }
  std::ranges::stable_sort(halves, {}, [](const TraceEvent* event) { return event->start; });
  return halves;
}

void CloseSlice(Trace& trace, TraceEvent& begin, const TraceEvent& end) {
  begin.duration_ps = end.start - begin.start;
  if (end.packed_args_bytes == 0) return;
  std::string& args = trace.arg_blocks.emplace_back();
  args.append(begin.packed_args, begin.packed_args_bytes);
  args.append(end.packed_args, end.packed_args_bytes);
  begin.packed_args = args.data();
  begin.packed_args_bytes = args.size();
}

void PairBeginsWithEnds(Trace& trace) {
  const std::vector<TraceEvent*> halves = BeginsAndEnds(trace);

  int64_t last_ps = 0;
  for (const TraceEvent& event : trace.events) last_ps = std::max(last_ps, event.end_ps());

  // A thread's slices nest. Asynchronous ones are told apart by category, name and id.
  using Track = std::tuple<uint32_t, TextId, TextId, uint64_t>;
  absl::flat_hash_map<Track, std::vector<TraceEvent*>> open;
  size_t open_count = 0;
  size_t unopened = 0;
  for (TraceEvent* half : halves) {
    const bool is_async = half->phase >= Phase::kAsyncBegin;
    std::vector<TraceEvent*>& stack =
        open[is_async ? Track(UINT32_MAX, half->category, half->name, half->id)
                      : Track(half->thread, 0, 0, 0)];
    if (half->phase == Phase::kBegin || half->phase == Phase::kAsyncBegin) {
      half->phase = is_async ? Phase::kAsyncSlice : Phase::kSlice;
      half->duration_ps = std::min(last_ps - half->start, kLongestTimePs);
      stack.push_back(half);
      ++open_count;
    } else if (stack.empty()) {
      ++unopened;
    } else {
      CloseSlice(trace, *stack.back(), *half);
      stack.pop_back();
      --open_count;
    }
  }
  EraseEvents(trace, [](const TraceEvent& event) { return event.phase >= Phase::kBegin; });
  NoteCount(trace, open_count, "events that never end, shown to the end of the trace");
  NoteCount(trace, unopened, "ends skipped because their event never began");
}

bool ComesFirst(const TraceEvent& a, const TraceEvent& b) {
  if (a.start != b.start) return a.start < b.start;
  return std::tie(b.duration_ps, a.phase, a.process) < std::tie(a.duration_ps, b.phase, b.process);
}

// Deals the events into short stretches of time, and sorts each. A recorder writes a few long runs
// that are each nearly in order, so the dealing moves through memory in few places at a time.
void SortEvents(int64_t latest_start_ps, Buffer<TraceEvent>& events) {
  const auto latest = static_cast<uint64_t>(latest_start_ps);
  const int shift = std::bit_width(latest / (events.size() / kEventsPerBucket + 1));
  const auto bucket_of = [&](const TraceEvent& event) { return event.start >> shift; };
  // A bucket's entry moves from its first position to its end as it is filled.
  std::vector<EventIndex> next((latest >> shift) + 2);
  for (const TraceEvent& event : events) ++next[bucket_of(event) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  Buffer<TraceEvent> dealt(events.size());
  for (const TraceEvent& event : events) dealt[next[bucket_of(event)]++] = event;
  events = std::move(dealt);
  ParallelFor((next.size() + kBucketsPerTask - 1) / kBucketsPerTask, [&](size_t task) {
    const size_t end = std::min((task + 1) * kBucketsPerTask, next.size());
    for (size_t bucket = task * kBucketsPerTask; bucket < end; ++bucket) {
      std::sort(events.begin() + (bucket > 0 ? next[bucket - 1] : 0), events.begin() + next[bucket],
                [](const auto& a, const auto& b) { return ComesFirst(a, b); });
    }
  });
}

// Each argument of a counter is a series, and gets an event of its own.
void SplitCounters(Trace& trace) {
  const auto is_counter = [](const TraceEvent& event) { return event.phase == Phase::kCounter; };

  size_t count = 0;
  size_t arg_bytes = 0;
  for (const TraceEvent& event : trace.events) {
    if (!is_counter(event)) {
      ++count;
      continue;
    }
    event.args().ForEach([&](const Arg&) { ++count; });
    arg_bytes += event.packed_args_bytes;
  }
  Buffer<TraceEvent> split(count);
  TraceEvent* next = split.begin();
  std::string& packed = trace.arg_blocks.emplace_back();
  packed.reserve(arg_bytes);  // So that it never moves.
  absl::flat_hash_map<std::pair<TextId, TextId>, TextId> names;
  std::vector<Arg> series;
  for (const TraceEvent& event : trace.events) {
    if (!is_counter(event)) {
      *next++ = event;
      continue;
    }
    series.clear();
    event.args().ForEach([&](const Arg& arg) { series.push_back(arg); });
    std::ranges::sort(series, {}, [&](const Arg& arg) { return trace.texts[arg.key]; });
    for (const Arg& arg : series) {
      TraceEvent& sample = *next++ = event;
      const size_t first_byte = packed.size();
      Args::Append(packed, arg);
      sample.packed_args = packed.data() + first_byte;
      sample.packed_args_bytes = packed.size() - first_byte;
      if (series.size() == 1) continue;
      const auto [name, added] = names.try_emplace({event.name, arg.key});
      if (added) {
        name->second =
            trace.texts.Intern(absl::StrCat(trace.texts[event.name], " ", trace.texts[arg.key]));
      }
      sample.name = name->second;
    }
  }
  trace.events = std::move(split);
}

}  // namespace

void PutInOrder(Trace& trace) {
  EventCensus census = CollectThreads(trace);
  if (trace.events.empty()) return;
  if (__int128{census.last_ns} - census.first_ns > kFarthestNs) census = DropFarEvents(trace);
  CountFromOrigin(census.first_ns, trace);
  if (census.has_halves) PairBeginsWithEnds(trace);
  // A start may have up to a nanosecond more in picoseconds.
  SortEvents((census.last_ns - census.first_ns + 1) * 1000, trace.events);
  if (census.has_counters) SplitCounters(trace);
}

}  // namespace xplainer::chrome
