#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "convert/tools/common/trace_request.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/run/self_times.h"

namespace xplainer::tools::range_summary {
namespace {

// The events of one name on one row of the timeline.
struct NameTotal {
  std::string name;
  std::string process;
  std::string row;
  std::string row_id;
  int64_t count = 0;
  int64_t time_ps = 0;
  int64_t self_ps = 0;
};

std::vector<NameTotal> TrackTotals(const views::TraceHost& host, const views::Track& track,
                                   TimeSpan range) {
  if (track.counters) return {};
  const std::string process = absl::StrCat(host.capture->host, " ", track.plane->name);
  const std::string row_id = absl::StrCat(host.Pid(track), "/", track.tid);
  std::vector<NameTotal> totals;
  absl::flat_hash_map<std::string_view, size_t> by_name;
  absl::flat_hash_map<uint32_t, size_t> by_label;
  run::SelfTimes self_times([&](uint32_t name, int64_t ps) { totals[name].self_ps += ps; });
  host.index->ForEachIn(track, range, [&](uint32_t event) {
    const views::Label& label = track.label(event);
    const TimeSpan span = {track.start_ps[event], track.start_ps[event] + track.duration_ps[event]};
    if (label.hidden || span.start_ps >= range.end_ps || span.end_ps < range.start_ps) return;
    const auto [position, is_new_label] = by_label.try_emplace(track.label_index[event]);
    if (is_new_label) position->second = by_name.emplace(label.name, totals.size()).first->second;
    if (position->second == totals.size()) {
      totals.push_back({std::string(label.name), process, std::string(track.name), row_id});
    }
    NameTotal& total = totals[position->second];
    ++total.count;
    AddSaturating(total.time_ps, span.OverlapPs(range));
    self_times.Add(span.Intersection(range), position->second);
  });
  self_times.Finish();
  return totals;
}

Answer Run(const Request& request) {
  const TimeSpan range = {TimeParamPs(request.params, "start_time_ms").value_or(-kLongestTimePs),
                          TimeParamPs(request.params, "end_time_ms").value_or(2 * kLongestTimePs)};
  if (range.is_none()) throw UsageError("parameter end_time_ms lies before start_time_ms");
  std::vector<NameTotal> totals;
  // The range is on the clock that the timeline of the same hosts has.
  for (const views::TraceHost& host : OpenTraceHosts(request.session, HostNames(request.params))) {
    const views::TraceIndex& index = *host.index;
    std::vector<std::vector<NameTotal>> by_track(index.tracks().size());
    ParallelFor(by_track.size(), [&](size_t i) {
      by_track[i] = TrackTotals(host, *index.tracks()[i], host.OnOwnClock(range));
    });
    for (std::vector<NameTotal>& some : by_track) {
      std::ranges::move(some, std::back_inserter(totals));
    }
  }
  std::ranges::stable_sort(totals, std::greater(), &NameTotal::time_ps);
  const emit::Columns<NameTotal> columns = {
      {"name", "Event", &NameTotal::name},
      {"time_us", "Time in range (μs)",
       [](const NameTotal& total) { return PsToUs(total.time_ps); }},
      {"count", "Count", &NameTotal::count},
      {"process", "Process", &NameTotal::process},
      {"row", "Row", &NameTotal::row},
      {"self_time_us", "Self time (μs)",
       [](const NameTotal& total) { return PsToUs(total.self_ps); }},
      {"row_id", "Pid and tid", &NameTotal::row_id},
  };
  return Answer::OneTable(emit::Table::Of(std::move(totals), columns));
}

const RegisteredTool kTool({
    .name = "range_summary",
    .description = "The timeline's events within a time range, added up by row and name",
    .offered = Tool::Offered::kNowhere,
    .params = {"host", "hosts", "start_time_ms", "end_time_ms"},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::tools::range_summary
