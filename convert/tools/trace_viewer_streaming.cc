#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "convert/render/trace_forms.h"
#include "convert/tools/common/trace_request.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"

namespace xplainer::tools::trace_viewer_streaming {
namespace {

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

views::SearchQuery ParseSearch(const Params& params) {
  return {.prefix = params.Text("search_prefix").value_or(""),
          .text = params.Text("search_text").value_or(""),
          .limit = params.IntAtLeast("search_limit", 0)};
}

views::DetailsQuery ParseDetails(const Params& params) {
  const std::optional<int64_t> start_ps = TimeParamPs(params, "start_time_ms");
  if (!start_ps) throw UsageError("parameter event_name needs start_time_ms beside it");
  views::DetailsQuery query = {.name = params.Text("event_name").value_or(""),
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

// Empty for all.
std::vector<std::string> HostNames(const Params& params) {
  std::vector<std::string> names;
  if (const auto several = params.Text("hosts")) {
    names = absl::StrSplit(*several, ',', absl::SkipEmpty());
  }
  if (const auto one = params.Text("host"); one && names.empty()) names = {*one};
  if (std::ranges::count(names, "ALL_HOSTS") > 0) names.clear();
  return names;
}

Answer Run(const Request& request) {
  const Params& params = request.params;
  const bool as_proto = params.OneOf("format", {"json", "pb"}) == "pb";
  const auto view = std::make_shared<views::TraceView>();
  view->full_dma = params.Bool("full_dma").value_or(false);
  view->hosts = OpenTraceHosts(request.session, HostNames(params));
  if (params.Text("event_name")) {
    views::SelectDetails(ParseDetails(params), *view);
  } else if (params.Text("search_prefix") || params.Text("search_text")) {
    view->full_args = params.Bool("search_metadata").value_or(false);
    views::SelectMatches(ParseSearch(params), *view);
  } else {
    view->full_args = params.Bool("full_args").value_or(false);
    views::SelectWindow(ParseWindow(params), *view);
  }

  Answer answer;
  if (as_proto && view->kind != views::TraceView::Kind::kDetails) {
    answer.content_type = kBinaryType;
    answer.write = [view](Sink& sink) { render::WriteViewProto(*view, sink); };
  } else {
    answer.write = [view](Sink& sink) { render::WriteViewJson(*view, sink); };
  }
  for (const views::TraceHost& host : view->hosts) {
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
    .served = {.is_warmed_by_default = true},
});

}  // namespace
}  // namespace xplainer::tools::trace_viewer_streaming
