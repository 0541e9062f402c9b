#include "convert/tools/common/trace_request.h"

#include <algorithm>
#include <cmath>

#include "xspace/base/parallel.h"

namespace xplainer::tools {

std::optional<int64_t> TimeParamPs(const Params& params, std::string_view key) {
  const std::optional<double> ms = params.Double(key);
  if (!ms) return std::nullopt;
  constexpr auto kLongest = static_cast<double>(kLongestTimePs);
  return std::llround(std::clamp(*ms * 1e9, -kLongest, 2 * kLongest));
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
