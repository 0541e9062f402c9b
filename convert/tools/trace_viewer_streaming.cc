#include <algorithm>

#include "convert/render/trace_forms.h"
#include "convert/tools/common/trace_request.h"
#include "convert/tools/registry/registry.h"

namespace xplainer::tools::trace_viewer_streaming {
namespace {

views::SearchQuery ParseSearch(const Params& params) {
  return {.prefix = params.Text("search_prefix").value_or(""),
          .text = params.Text("search_text").value_or(""),
          .limit = params.IntAtLeast("search_limit", 0)};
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

bool HasAnyEvent(const Capture& capture) {
  const auto has_events = [](const Plane* plane) { return plane->events.size() > 0; };
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  return (host != nullptr && has_events(host)) ||
         std::ranges::any_of(capture.EventPlanes(), has_events);
}

const RegisteredTool kTool({
    .name = "trace_viewer@",
    .description = "A window of the timeline, a search in it, or one event's details",
    .offered = Tool::Offered::kServer,
    .params = {"host", "hosts", "start_time_ms", "end_time_ms", "resolution", "thin_from",
               "full_dma", "full_args", "search_prefix", "search_text", "search_limit",
               "search_metadata", "event_name", "duration_ms", "unique_id", "pid", "format"},
    .applies = HasAnyEvent,
    .run = Run,
    .served = {.is_warmed_by_default = true},
});

}  // namespace
}  // namespace xplainer::tools::trace_viewer_streaming
