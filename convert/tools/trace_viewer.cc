#include "convert/render/trace_forms.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"
#include "protos/trace_events.pb.h"

namespace xplainer::tools::trace_viewer {
namespace {

constexpr std::string_view kStreamingTool = "trace_viewer@";

template <render::TraceLayout kLayout>
Answer Run(const Request& request) {
  if (request.params.Text("format") == "pb") {
    const Params whole({{"format", "pb"}, {"resolution", "0"}, {"full_dma", "true"}});
    return RunTool(FindTool(kStreamingTool), {request.session, whole});
  }
  const std::shared_ptr<const Capture> capture = request.session.Open(0);
  const views::Timeline& timeline = capture->Cached<views::Timeline>();
  Answer answer;
  answer.write = [capture, &timeline](Sink& sink) {
    emit::WriteTraceJson(render::WholeTrace(timeline, kLayout), sink);
  };
  answer.write_proto = [capture, &timeline](Sink& sink) {
    emit::WriteTraceProto(render::WholeTrace(timeline, kLayout), sink);
  };
  answer.notes = timeline.Notes();
  return answer;
}

Answer LayOut(const std::shared_ptr<const tensorflow::profiler::Trace>& trace) {
  return {.write = [trace](Sink& sink) { emit::WriteTraceJson(emit::FlatTrace::Of(*trace), sink); },
          .result = trace};
}

constexpr Tool::Stored kStored = {imports::kStoredTrace,
                                  LayOutStored<tensorflow::profiler::Trace, LayOut>};

const RegisteredTool kTool({
    .name = "trace_viewer",
    .description = "One host's whole timeline, for Perfetto or chrome://tracing",
    .hosts = Tool::Hosts::kOne,
    .offered = Tool::Offered::kCommandLine,
    .params = {"format"},
    .run = Run<render::TraceLayout::kToday>,
    .stored = kStored,
    .served = {.tool_for_several_hosts = kStreamingTool},
});

const RegisteredTool kToolOf2021({
    .name = "trace_viewer^",
    .hosts = Tool::Hosts::kOne,
    .offered = Tool::Offered::kNowhere,
    .run = Run<render::TraceLayout::kOf2021>,
    .stored = kStored,
    .served = {.tool_for_several_hosts = kStreamingTool},
});

}  // namespace
}  // namespace xplainer::tools::trace_viewer
