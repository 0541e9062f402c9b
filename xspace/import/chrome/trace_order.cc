#include "xspace/import/chrome/trace_order.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/base/time_span.h"

namespace xplainer::chrome {
namespace {

// Events further than this from the typical one cannot share its origin.
constexpr int64_t kFarthestNs = kLongestTimePs / 1000 / 2 - 1;
constexpr size_t kTimeSamples = 1001;
constexpr size_t kSmallestParallelSort = 1 << 15;

void NoteCount(Trace& trace, size_t count, std::string_view what) {
  if (count > 0) trace.notes.push_back(absl::StrCat(what, ": ", count));
}

template <typename Predicate>
size_t EraseEvents(Trace& trace, Predicate unwanted) {
  const size_t erased = std::ranges::remove_if(trace.events, unwanted).size();
  trace.events.Resize(trace.events.size() - erased);
  return erased;
}

class ThreadDirectory {
 public:
  explicit ThreadDirectory(Trace& trace) : trace_(trace) {}

  uint32_t ProcessIndex(TextId pid) {
    const auto [entry, added] = processes_.try_emplace(pid, trace_.processes.size());
    if (added) trace_.processes.push_back({.pid = pid});
    return entry->second;
  }

  uint32_t ThreadIndex(TextId pid, TextId tid) {
    const auto [entry, added] = threads_.try_emplace({pid, tid}, trace_.threads.size());
    if (added) trace_.threads.push_back({.process = ProcessIndex(pid), .tid = tid});
    return entry->second;
  }

  void ApplyMetadata(const TraceEvent& event) {
    const std::string_view kind = trace_.texts[event.name];
    const TextId name = event.args().Text(kArgName);
    if (kind == "thread_name") {
      const uint32_t thread = ThreadIndex(event.process, event.thread);
      trace_.threads[thread].name = name;
      return;
    }
    const uint32_t process = ProcessIndex(event.process);
    if (kind == "process_name") trace_.processes[process].name = name;
    if (kind == "process_labels") trace_.processes[process].labels = event.args().Text(kArgLabels);
  }

 private:
  Trace& trace_;
  absl::flat_hash_map<TextId, uint32_t> processes_;
  absl::flat_hash_map<std::pair<TextId, TextId>, uint32_t> threads_;
};

// Leaves only events that have a time.
void CollectThreads(Trace& trace) {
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
      event.thread = directory.ThreadIndex(event.process, event.thread);
      event.process = kept;
      trace.events[kept++] = event;
    }
  }
  trace.events.Resize(kept);
  NoteCount(trace, unsupported, "events skipped because their phase is not a span, point or flow");
  NoteCount(trace, timeless, "events skipped because they have no valid ts");
}

int64_t TypicalStartNs(const Trace& trace) {
  std::vector<int64_t> samples;
  const size_t stride = trace.events.size() / kTimeSamples + 1;
  for (size_t i = 0; i < trace.events.size(); i += stride) samples.push_back(trace.events[i].start);
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void CountFromOrigin(Trace& trace) {
  const int64_t typical_ns = TypicalStartNs(trace);
  const auto is_far = [&](const TraceEvent& event) {
    return std::abs(event.start - typical_ns) > kFarthestNs;
  };
  NoteCount(trace, EraseEvents(trace, is_far), "events skipped that lie weeks from the others");

  int64_t first_ns = typical_ns;
  for (const TraceEvent& event : trace.events) {
    first_ns = std::min(first_ns, event.start - (event.start_fraction_ps < 0 ? 1 : 0));
  }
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
  if (halves.empty()) return;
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

void SortEvents(std::span<TraceEvent> events) {
  std::vector<std::span<TraceEvent>> parts = {events};
  const auto comes_first = [](const auto& a, const auto& b) { return ComesFirst(a, b); };
  while (std::ssize(parts) < ThreadCount() && parts[0].size() >= kSmallestParallelSort) {
    std::vector<std::span<TraceEvent>> halves(2 * parts.size());
    ParallelFor(parts.size(), [&](size_t index) {
      const std::span<TraceEvent> part = parts[index];
      const auto half = std::ssize(part) / 2;
      std::nth_element(part.begin(), part.begin() + half, part.end(), comes_first);
      halves[2 * index] = part.first(half);
      halves[2 * index + 1] = part.subspan(half);
    });
    parts = std::move(halves);
  }
  ParallelFor(parts.size(), [&](size_t index) {
    std::sort(parts[index].begin(), parts[index].end(), comes_first);
  });
}

}  // namespace

void PutInOrder(Trace& trace) {
  CollectThreads(trace);
  if (trace.events.empty()) return;
  CountFromOrigin(trace);
  PairBeginsWithEnds(trace);
  SortEvents(trace.events);
}

}  // namespace xplainer::chrome
