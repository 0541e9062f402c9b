// What the timeline's page asks. It has the form of trace_viewer@, with every event on its track.

#include <algorithm>

#include "convert/explain/explanation.h"
#include "convert/pages/keys.h"
#include "convert/render/trace_forms.h"
#include "convert/tools/common/trace_request.h"
#include "convert/views/timeline/ledger_row.h"

namespace xplainer::pages::timeline {
namespace {

constexpr summary::SummaryParts kParts = explain::Explanation::kNeededParts;

// Those of all events, or else only the one sought.
void AttachKeys(const session::Session& session, const std::optional<std::string>& only,
                views::TraceView& view) {
  const auto summary = session.Summarize(kParts);
  for (views::TraceHost& host : view.hosts) {
    const auto found = std::ranges::find(summary->hosts(), host.capture->host, &Host::name);
    const HostDelays& delays =
        found != summary->hosts().end() ? found->delays() : HostDelays::default_instance();
    host.keys = std::make_shared<const views::EventKeys>(KeysOfEvents(*host.capture, delays, only));
  }
}

void AddLedgers(const session::Session& session, TimeSpan window, views::TraceView& view) {
  std::optional<job::Job> job;
  const auto shared_job = [&]() -> const job::Job& {
    if (!job) job.emplace(session.Summarize(kParts), session.SummarizeWholeJob(kParts));
    return *job;
  };
  for (size_t host = 0; host < view.hosts.size(); ++host) {
    if (auto row = views::LedgerRowOf(view, host, window, shared_job)) {
      view.ledgers.push_back(*std::move(row));
    }
  }
}

views::WindowQuery WindowOf(const tools::Params& params) {
  views::WindowQuery window = tools::ParseWindow(params);
  window.thin_from = 0;
  return window;
}

views::DetailsQuery EventOf(const tools::Params& params) {
  views::DetailsQuery event = tools::ParseDetails(params);
  event.tid = params.Int("tid");
  return event;
}

// An event, or else a time.
views::EventPlace StartOf(const tools::Params& params, const views::TraceView& view) {
  if (params.Text("unique_id")) return views::PlaceOf(EventOf(params), view);
  return {.start_ps = tools::TimeParamPs(params, "start_time_ms").value_or(-kLongestTimePs)};
}

void Search(const tools::Request& request, std::string_view ask, views::TraceView& view) {
  const tools::Params& params = request.params;
  views::SearchQuery query = {.text = params.Text("text").value_or("")};
  if (params.Bool("on_its_row").value_or(false)) {
    query.pid = params.Int("pid");
    query.tid = params.Int("tid");
  }
  if (const auto key = params.Text("key")) AttachKeys(request.session, key, view);
  if (ask == "matches") return views::SelectMatchesIn(query, WindowOf(params), view);
  views::SelectNeighbouringMatch(query, StartOf(params, view), ask == "previous", view);
}

tools::Answer Run(const tools::Request& request) {
  const tools::Params& params = request.params;
  const auto view = std::make_shared<views::TraceView>();
  view->all_on_tracks = true;
  view->hosts = tools::OpenTraceHosts(request.session, tools::HostNames(params));
  const std::string ask =
      params.OneOf("ask", {"window", "event", "matches", "next", "previous"}).value_or("window");
  if (ask == "window") {
    view->full_args = params.Bool("full_args").value_or(false);
    if (params.Bool("with_keys").value_or(false) && view->hosts.size() == 1) {
      AttachKeys(request.session, std::nullopt, *view);
    }
    views::SelectWindow(WindowOf(params), *view);
    AddLedgers(request.session, WindowOf(params).span, *view);
  } else if (ask == "event") {
    views::SelectDetails(EventOf(params), *view);
  } else {
    Search(request, ask, *view);
  }
  tools::Answer answer;
  answer.write = [view](Sink& sink) { render::WriteViewJson(*view, sink); };
  for (const views::TraceHost& host : view->hosts) {
    std::ranges::move(host.timeline().Notes(), std::back_inserter(answer.notes));
  }
  return answer;
}

const tools::RegisteredTool kTool({
    .name = "page:timeline",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {"ask", "host", "hosts", "start_time_ms", "end_time_ms", "resolution", "full_args",
               "with_keys", "text", "key", "on_its_row", "unique_id", "pid", "tid"},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::pages::timeline
