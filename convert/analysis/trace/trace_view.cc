#include "convert/analysis/trace/trace_view.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace xplainer {

uint64_t TraceHost::Pid(const Process& process) const {
  constexpr uint64_t kPidsPerHost = 1000;
  // A host with more processes than that goes on past the last host's pids.
  const uint64_t block = 1 + position + process.pid / kPidsPerHost * hosts_in_run;
  return block * kPidsPerHost + process.pid % kPidsPerHost;
}

std::string TraceHost::NameOf(const Process& process) const {
  return absl::StrCat(capture->host, " ", process.plane->name);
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

TimeSpan TraceView::FullSpan() const {
  TimeSpan span = TimeSpan::None();
  for (const TraceHost& host : hosts) span.Enclose(host.index->span());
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

}  // namespace xplainer
