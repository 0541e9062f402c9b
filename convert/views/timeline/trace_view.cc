#include "convert/views/timeline/trace_view.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xspace/base/text.h"
#include "xspace/model/stat.h"

namespace xplainer::views {

uint64_t TraceHost::Pid(const Process& process) const {
  constexpr uint64_t kPidsPerHost = 1000;
  // A host with more processes than that goes on past the last host's pids.
  const uint64_t block = 1 + position + process.pid / kPidsPerHost * hosts_in_run;
  return block * kPidsPerHost + process.pid % kPidsPerHost;
}

TimeSpan TraceHost::Span() const {
  const TimeSpan own = index->span();
  return own.is_none() ? own : TimeSpan{own.start_ps + shift_ps, own.end_ps + shift_ps};
}

std::string TraceHost::NameOf(const Process& process) const {
  return absl::StrCat(ValidUtf8(capture->host), " ", process.plane->name);
}

const Process* TraceHost::AnnotatedDevice(const Process& process) const {
  const std::optional<int64_t> id = FindStat(process.plane->stats, "annotated_device").Int();
  if (!id) return nullptr;
  for (const Process& device : timeline().processes()) {
    if (device.plane->kind == PlaneKind::kGpu && device.plane->id == *id) return &device;
  }
  return nullptr;
}

std::vector<const Track*> TraceHost::Threads(const Process& process) const {
  const auto process_index = static_cast<uint32_t>(&process - timeline().processes().data());
  std::vector<const Track*> threads;
  for (const Track* track :
       std::ranges::equal_range(index->tracks(), process_index, {}, &Track::process)) {
    if (track->counters) continue;
    if (!threads.empty() && threads.back()->tid == track->tid) threads.pop_back();
    threads.push_back(track);
  }
  return threads;
}

void AlignClocks(std::vector<TraceHost>& hosts) {
  // Clocks and starts that differ by more than this, beyond the length of a capture, are unrelated.
  constexpr int64_t kSlackPs = 10'000'000'000'000;
  constexpr int64_t kLongestShiftNs = int64_t{24} * 3600 * 1'000'000'000;
  int64_t earliest_ns = INT64_MAX;
  int64_t latest_ns = 0;
  int64_t longest_ps = 0;
  for (const TraceHost& host : hosts) {
    earliest_ns = std::min(earliest_ns, host.capture->origin_ns);
    latest_ns = std::max(latest_ns, host.capture->origin_ns);
    longest_ps = std::max(longest_ps, host.index->span().duration_ps());
  }
  if (earliest_ns <= 0 || latest_ns - earliest_ns > kLongestShiftNs) return;
  if (1000 * (latest_ns - earliest_ns) > longest_ps + kSlackPs) return;
  for (TraceHost& host : hosts) host.shift_ps = 1000 * (host.capture->origin_ns - earliest_ns);
}

EventForm TraceView::FormOf(size_t host, const Track& track, uint32_t event) const {
  if (all_on_tracks && !track.counters) return EventForm::kSlice;
  return views::FormOf(hosts[host].timeline(), track, event);
}

TimeSpan TraceView::FullSpan() const {
  TimeSpan span = TimeSpan::None();
  for (const TraceHost& host : hosts) span.Enclose(host.Span());
  return span;
}

bool TraceView::HasTpu() const {
  return std::ranges::any_of(hosts, [](const TraceHost& host) {
    return host.capture->Has(PlaneKind::kTensorCore) || host.capture->Has(PlaneKind::kSparseCore);
  });
}

size_t TraceView::EventCount() const {
  size_t count = 0;
  for (const Series& one : series) count += one.events.size();
  return count;
}

}  // namespace xplainer::views
