#include "convert/tools/registry/registry.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"

namespace xplainer::tools::pod_viewer {
namespace {

Answer Run(const Request& request) {
  const auto summary = request.session.Summarize(summary::kStepsPart);
  const auto pod =
      xprof::Pod(job::Job(summary, request.session.SummarizeWholeJob(summary::kStepsPart)));
  Answer answer = Answer::ProtoJson(pod, emit::ProtoDefaults::kPrint);
  answer.notes = xprof::MessageLines(*summary, pod->diagnostics());
  return answer;
}

const RegisteredTool kTool({
    .name = "pod_viewer",
    .description = "Each step's parts on every host and core",
    // XProf's pages no longer have a view for it.
    .offered = Tool::Offered::kCommandLine,
    .run = Run,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMerged, .compares_hosts = true},
});

const RegisteredTool kToolOf2021({
    .name = "pod_viewer^",
    .offered = Tool::Offered::kNowhere,
    .run = Run,
});

}  // namespace
}  // namespace xplainer::tools::pod_viewer
