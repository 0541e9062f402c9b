#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "convert/analysis/trace/view_json.h"
#include "convert/analysis/trace/view_proto.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"

namespace xplainer {
namespace {

std::optional<int64_t> TimePs(const Params& params, std::string_view key) {
  const std::optional<double> ms = params.Double(key);
  if (!ms) return std::nullopt;
  constexpr auto kLongest = static_cast<double>(kLongestTimePs);
  return std::llround(std::clamp(*ms * 1e9, -kLongest, 2 * kLongest));
}

template <typename Number>
std::optional<Number> NotNegative(std::optional<Number> value, std::string_view key) {
  if (value && *value < 0) throw UsageError(absl::StrCat("parameter ", key, " must be 0 or more"));
  return value;
}

WindowQuery ParseWindow(const Params& params) {
  WindowQuery query;
  const std::optional<int64_t> start_ps = TimePs(params, "start_time_ms");
  const int64_t end_ps = TimePs(params, "end_time_ms").value_or(0);
  if (end_ps != 0) query.span.end_ps = end_ps;
  // A start of 0 without an end asks for everything, even what lies before 0.
  if (start_ps && (*start_ps != 0 || end_ps != 0)) query.span.start_ps = *start_ps;
  if (query.span.is_none()) throw UsageError("parameter end_time_ms lies before start_time_ms");
  query.resolution =
      NotNegative(params.Double("resolution"), "resolution").value_or(query.resolution);
  query.thin_from = NotNegative(params.Int("thin_from"), "thin_from").value_or(query.thin_from);
  return query;
}

SearchQuery ParseSearch(const Params& params) {
  return {.prefix = params.Text("search_prefix").value_or(""),
          .text = params.Text("search_text").value_or(""),
          .limit = NotNegative(params.Int("search_limit"), "search_limit")};
}

DetailsQuery ParseDetails(const Params& params) {
  const std::optional<int64_t> start_ps = TimePs(params, "start_time_ms");
  if (!start_ps) throw UsageError("parameter event_name needs start_time_ms beside it");
  DetailsQuery query = {.name = params.Text("event_name").value_or(""),
                        .start_ps = *start_ps,
                        .duration_ps = NotNegative(TimePs(params, "duration_ms"), "duration_ms"),
                        .pid = params.Int("pid")};
  // Viewers print it as a JavaScript number.
  if (const std::optional<double> serial = params.Double("unique_id")) {
    query.serial = std::llround(std::clamp<double>(*serial, -1, UINT32_MAX));
  }
  return query;
}

// In the order of the run.
std::vector<TraceHost> OpenHosts(const Request& request) {
  const Session& session = request.session;
  const std::optional<std::string> several = request.params.Text("hosts");
  std::vector<std::string> names;
  if (several) names = absl::StrSplit(*several, ',', absl::SkipEmpty());
  if (const auto one = request.params.Text("host"); one && names.empty()) names = {*one};
  const bool all = names.empty() || std::ranges::count(names, "ALL_HOSTS") > 0;
  const Session chosen = all ? session : session.WithHosts(names);

  std::vector<TraceHost> hosts;
  for (size_t position = 0; position < session.host_count(); ++position) {
    if (all || std::ranges::count(chosen.files(), session.files()[position].host,
                                  &CaptureFile::host) > 0) {
      hosts.push_back({.position = position, .hosts_in_run = session.host_count()});
    }
  }
  ParallelFor(hosts.size(), [&](size_t i) {
    hosts[i].capture = session.Open(hosts[i].position);
    hosts[i].index = &hosts[i].capture->Cached<TraceIndex>();
  });
  AlignClocks(hosts);
  return hosts;
}

Answer Run(const Request& request) {
  const Params& params = request.params;
  const std::string format = params.Text("format").value_or("json");
  if (format != "json" && format != "pb") {
    throw UsageError(absl::StrCat("parameter format must be json or pb, not '", format, "'"));
  }
  const auto view = std::make_shared<TraceView>();
  view->full_dma = params.Bool("full_dma").value_or(false);
  view->hosts = OpenHosts(request);
  if (params.Text("event_name")) {
    SelectDetails(ParseDetails(params), *view);
  } else if (params.Text("search_prefix") || params.Text("search_text")) {
    view->full_args = params.Bool("search_metadata").value_or(false);
    SelectMatches(ParseSearch(params), *view);
  } else {
    view->full_args = params.Bool("full_args").value_or(false);
    SelectWindow(ParseWindow(params), *view);
  }

  Answer answer;
  if (format == "pb" && view->kind != TraceView::Kind::kDetails) {
    answer.content_type = "application/octet-stream";
    answer.write = [view](Sink& sink) { WriteViewProto(*view, sink); };
  } else {
    answer.write = [view](Sink& sink) { WriteViewJson(*view, sink); };
  }
  for (const TraceHost& host : view->hosts) {
    std::ranges::move(host.timeline().Notes(), std::back_inserter(answer.notes));
  }
  if (view->thinned) {
    answer.notes.emplace_back(
        "events too small for this resolution are left out; narrow the window or set resolution=0");
  }
  return answer;
}

const RegisteredTool kTool({
    .name = "trace_viewer@",
    .description = "A window of the timeline, a search in it, or one event's details",
    .offered = Tool::Offered::kServer,
    .params = {"host", "hosts", "start_time_ms", "end_time_ms", "resolution", "thin_from",
               "full_dma", "full_args", "search_prefix", "search_text", "search_limit",
               "search_metadata", "event_name", "duration_ms", "unique_id", "pid", "format"},
    .run = Run,
});

}  // namespace
}  // namespace xplainer
