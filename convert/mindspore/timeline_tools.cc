#include "convert/mindspore/job_timeline.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"
#include "xspace/base/shown_path.h"

namespace xplainer::mindspore {
namespace {

bool HasTimeline(const Job& job, DeviceType type) {
  using enum FileKind;
  const JobFiles& files = job.files;
  if (type == DeviceType::kGpu) return job.gpu || files.Has(kGpuDisplay) || files.Has(kGpuSummary);
  return !job.executions.empty() || !job.aicpu.runs.empty() || files.Has(kAscendDisplay) ||
         files.Has(kAscendSummary);
}

bool Applies(const Capture& capture) {
  const auto* job = capture.Attachment<Job>();
  return job != nullptr &&
         (HasTimeline(*job, DeviceType::kAscend) || HasTimeline(*job, DeviceType::kGpu));
}

template <TimelinePart kPart>
tools::Answer RunTimelineTool(const tools::Request& request) {
  const std::optional<std::string> device = request.params.OneOf("device_type", {"gpu", "ascend"});
  const bool is_2020 = request.params.OneOf("dialect", {"2020", "1.0"}) == "2020";
  const std::shared_ptr<const Capture> capture = request.session.Open(0);
  const auto* job = capture->Attachment<Job>();
  if (job == nullptr)
    throw InputError(capture->path, "not a MindSpore job or results folder; try trace_viewer");
  const bool has_only_gpu =
      HasTimeline(*job, DeviceType::kGpu) && !HasTimeline(*job, DeviceType::kAscend);
  const bool is_gpu = device ? *device == "gpu" : has_only_gpu;
  const DeviceType type = is_gpu ? DeviceType::kGpu : DeviceType::kAscend;
  if (std::optional<std::string> stored = StoredTimeline(*job, type, kPart))
    return tools::Answer::Text(tools::kJsonType, *std::move(stored));

  const bool has_ops =
      is_gpu ? job->gpu.has_value() : !job->executions.empty() || !job->aicpu.runs.empty();
  if (!has_ops) {
    // A raw job lacks a file that the timeline needs; a results folder only lacks a result.
    const bool is_raw = job->files.Has(FileKind::kHwts) || job->files.Has(FileKind::kTasks);
    if (!is_gpu && is_raw && !job->why_no_ops.empty()) throw NotFoundError(job->why_no_ops);
    tools::Answer nothing =
        tools::Answer::Text(tools::kJsonType, kPart == TimelinePart::kDisplay ? "[]" : "{}");
    nothing.notes = capture->notes;
    nothing.notes.push_back(absl::StrCat(ShownPath(job->path), ": device ", job->device, " has no ",
                                         is_gpu ? "GPU" : "Ascend", " timeline, stored or raw"));
    return nothing;
  }
  const auto timeline = std::make_shared<const JobTimeline>(
      *job, type, is_2020 ? ResultDialect::k2020 : ResultDialect::kRelease1);
  const auto write = [timeline](Sink& sink) {
    BufferedWriter out(sink);
    timeline->Write(kPart, out);
    out.Flush();
  };
  return {.write = write, .notes = capture->notes};
}

const tools::RegisteredTool kDisplay({
    .name = "timeline_display",
    .description = "MindSpore's timeline, as Chrome-trace events",
    .hosts = tools::Tool::Hosts::kOne,
    .offered = tools::Tool::Offered::kCommandLine,
    .params = {"device_type", "dialect"},
    .applies = Applies,
    .run = RunTimelineTool<TimelinePart::kDisplay>,
});

const tools::RegisteredTool kSummary({
    .name = "timeline_summary",
    .description = "The totals of MindSpore's timeline",
    .hosts = tools::Tool::Hosts::kOne,
    .offered = tools::Tool::Offered::kCommandLine,
    .params = {"device_type", "dialect"},
    .applies = Applies,
    .run = RunTimelineTool<TimelinePart::kSummary>,
});

}  // namespace
}  // namespace xplainer::mindspore
