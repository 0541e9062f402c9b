#include "convert/emit/mindspore/job_timeline.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"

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

// The value must be one of the two; nothing if it is absent.
std::optional<bool> IsFirstOf(const Params& params, std::string_view key, std::string_view first,
                              std::string_view second) {
  const std::optional<std::string> value = params.Text(key);
  if (!value) return std::nullopt;
  if (value == first || value == second) return value == first;
  throw UsageError(
      absl::StrCat("parameter ", key, " must be ", first, " or ", second, ", not '", *value, "'"));
}

Answer Verbatim(std::string text, std::vector<std::string> notes = {}) {
  const auto shared = std::make_shared<const std::string>(std::move(text));
  return {.write = [shared](Sink& sink) { sink.Write(*shared); }, .notes = std::move(notes)};
}

template <TimelinePart kPart>
Answer Run(const Request& request) {
  const std::optional<bool> wants_gpu = IsFirstOf(request.params, "device_type", "gpu", "ascend");
  const bool is_2020 = IsFirstOf(request.params, "dialect", "2020", "1.0").value_or(false);
  const std::shared_ptr<const Capture> capture = request.session.Open(0);
  const auto* job = capture->Attachment<Job>();
  if (job == nullptr)
    throw InputError(capture->path, "not a MindSpore job or results folder; try trace_viewer");
  const bool is_gpu = wants_gpu.value_or(HasTimeline(*job, DeviceType::kGpu) &&
                                         !HasTimeline(*job, DeviceType::kAscend));
  const DeviceType type = is_gpu ? DeviceType::kGpu : DeviceType::kAscend;
  if (std::optional<std::string> stored = StoredTimeline(*job, type, kPart))
    return Verbatim(*std::move(stored));

  const bool has_ops =
      is_gpu ? job->gpu.has_value() : !job->executions.empty() || !job->aicpu.runs.empty();
  if (!has_ops) {
    // A raw job lacks a file that the timeline needs; a results folder only lacks a result.
    const bool is_raw = job->files.Has(FileKind::kHwts) || job->files.Has(FileKind::kTasks);
    if (!is_gpu && is_raw && !job->why_no_ops.empty()) throw NotFoundError(job->why_no_ops);
    std::vector<std::string> notes = capture->notes;
    notes.push_back(absl::StrCat(job->path, ": device ", job->device, " has no ",
                                 is_gpu ? "GPU" : "Ascend", " timeline, stored or raw"));
    return Verbatim(kPart == TimelinePart::kDisplay ? "[]" : "{}", std::move(notes));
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

const RegisteredTool kDisplay({
    .name = "timeline_display",
    .description = "MindSpore's timeline, as Chrome-trace events",
    .hosts = Tool::Hosts::kOne,
    .offered = Tool::Offered::kCommandLine,
    .params = {"device_type", "dialect"},
    .applies = Applies,
    .run = Run<TimelinePart::kDisplay>,
});

const RegisteredTool kSummary({
    .name = "timeline_summary",
    .description = "The totals of MindSpore's timeline",
    .hosts = Tool::Hosts::kOne,
    .offered = Tool::Offered::kCommandLine,
    .params = {"device_type", "dialect"},
    .applies = Applies,
    .run = Run<TimelinePart::kSummary>,
});

}  // namespace
}  // namespace xplainer::mindspore
