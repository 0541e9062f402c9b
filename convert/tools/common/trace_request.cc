#include "convert/tools/common/trace_request.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"

namespace xplainer::tools {

std::optional<int64_t> TimeParamPs(const Params& params, std::string_view key) {
  const std::optional<double> ms = params.Double(key);
  if (!ms) return std::nullopt;
  constexpr auto kLongest = static_cast<double>(kLongestTimePs);
  return std::llround(std::clamp(*ms * 1e9, -kLongest, 2 * kLongest));
}

views::WindowQuery ParseWindow(const Params& params) {
  views::WindowQuery query;
  const std::optional<int64_t> start_ps = TimeParamPs(params, "start_time_ms");
  const int64_t end_ps = TimeParamPs(params, "end_time_ms").value_or(0);
  if (end_ps != 0) query.span.end_ps = end_ps;
  // A start of 0 without an end asks for everything, even what lies before 0.
  if (start_ps && (*start_ps != 0 || end_ps != 0)) query.span.start_ps = *start_ps;
  if (query.span.is_none()) throw UsageError("parameter end_time_ms lies before start_time_ms");
  query.resolution = params.DoubleAtLeast("resolution", 0).value_or(query.resolution);
  query.thin_from = params.IntAtLeast("thin_from", 0).value_or(query.thin_from);
  return query;
}

views::DetailsQuery ParseDetails(const Params& params) {
  const std::optional<int64_t> start_ps = TimeParamPs(params, "start_time_ms");
  if (!start_ps) throw UsageError("parameter event_name needs start_time_ms beside it");
  views::DetailsQuery query = {.name = params.Text("event_name"),
                               .start_ps = *start_ps,
                               .duration_ps = TimeParamPs(params, "duration_ms"),
                               .pid = params.Int("pid")};
  if (query.duration_ps.value_or(0) < 0)
    throw UsageError("parameter duration_ms must be 0 or more");
  // Viewers print it as a JavaScript number.
  if (const std::optional<double> serial = params.Double("unique_id")) {
    query.serial = std::llround(std::clamp<double>(*serial, -1, UINT32_MAX));
  }
  return query;
}

std::vector<std::string> HostNames(const Params& params) {
  std::vector<std::string> names;
  if (const auto several = params.Text("hosts")) {
    names = absl::StrSplit(*several, ',', absl::SkipEmpty());
  }
  if (const auto one = params.Text("host"); one && names.empty()) names = {*one};
  if (std::ranges::count(names, "ALL_HOSTS") > 0) names.clear();
  return names;
}

std::vector<views::TraceHost> OpenTraceHosts(const session::Session& session,
                                             std::span<const std::string> names) {
  const session::Session chosen = names.empty() ? session : session.WithHosts(names);
  std::vector<views::TraceHost> hosts;
  for (size_t position = 0; position < session.host_count(); ++position) {
    const std::string& name = session.files()[position].host;
    if (names.empty() ||
        std::ranges::count(chosen.files(), name, &imports::CaptureFile::host) > 0) {
      hosts.push_back({.position = position, .hosts_in_run = session.host_count()});
    }
  }
  // The session does not list a rank's own trace beside a merged one, but it can be asked for.
  if (hosts.size() < chosen.host_count()) return OpenTraceHosts(chosen);
  ParallelFor(hosts.size(), [&](size_t i) {
    hosts[i].capture = session.Open(hosts[i].position);
    hosts[i].index = &hosts[i].capture->Cached<views::TraceIndex>();
  });
  views::AlignClocks(hosts);
  return hosts;
}

}  // namespace xplainer::tools
