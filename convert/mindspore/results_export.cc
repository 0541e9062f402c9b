#include <set>

#include "convert/export/registry/exporter.h"
#include "convert/mindspore/job_timeline.h"
#include "convert/mindspore/op_times.h"
#include "convert/mindspore/step_table.h"
#include "convert/mindspore/tables.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/model/output_marks.h"

namespace xplainer::mindspore {
namespace {

class ResultFolder {
 public:
  ResultFolder(exports::ExportTarget& target, ResultDialect dialect)
      : target_(target), dialect_(dialect) {}

  void WriteJob(const Job& job, std::span<const std::string> losses) {
    device_ = absl::StrCat(job.device);
    // First, so that a failure leaves no result without it.
    if (!losses.empty()) {
      Write(LossesName(), [&](auto& out) {
        for (const std::string& loss : losses) out.Add(TerminalSafe(AsExportedLoss(loss)), "\n");
      });
    }
    if (!job.pipeline.empty()) {
      Write("minddata_pipeline_raw_#.csv",
            [&](auto& out) { WritePipelineTable(job.pipeline, out); });
    }
    if (job.framework.listed_ops) {
      Write("framework_raw_#.csv", [&](auto& out) { WriteFrameworkTable(job.framework, out); });
    }
    WriteSteps(job);
    WriteOpTimes(job);
    if (!job.aicpu.runs.empty()) {
      Write("output_data_preprocess_aicpu_#.txt",
            [&](auto& out) { WriteAicpuText(job.aicpu, out); });
      Write("aicpu_intermediate_#.csv", [&](auto& out) { WriteAicpuTable(job.aicpu, out); });
    }
    WriteTimeline(job, DeviceType::kAscend, dialect_ == ResultDialect::k2020 ? "" : "ascend_");
    WriteTimeline(job, DeviceType::kGpu, "gpu_");
    if (losses.empty()) target_.RemoveFromFolder(LossesName());
  }

  void WriteGraph(const GraphFile& graph) {
    if (!graph_paths_.insert(graph.path).second) return;  // Devices share it.
    Notes notes;
    const std::string bytes = OrderedGraph(graph, dialect_, notes);
    for (const std::string& note : notes) target_.Note(note);
    const std::string name = absl::StrCat("ms_output_", graph.name, ".pb");
    if (!IsNew(name)) return;
    target_.WriteInFolder(name, [&](Sink& sink) { sink.Write(bytes); });
    target_.MakeOwnerReadOnly(name);
  }

  bool empty() const { return names_.empty(); }

 private:
  // MindSpore's own files have no room for a loss.
  std::string LossesName() const { return absl::StrCat("xplainer_losses_", device_, ".txt"); }

  bool IsNew(const std::string& name) {
    if (names_.insert(name).second) return true;
    target_.Note(absl::StrCat("several inputs give ", name, "; it holds the first one's"));
    return false;
  }

  // A '#' in the name stands for the device.
  void Write(std::string name, absl::FunctionRef<void(BufferedWriter&)> write) {
    if (const size_t mark = name.find('#'); mark != std::string::npos)
      name.replace(mark, 1, device_);
    if (!IsNew(name)) return;
    target_.WriteInFolder(name, [&](Sink& sink) {
      BufferedWriter out(sink);
      write(out);
      out.Flush();
    });
  }

  void WriteSteps(const Job& job) {
    if (!job.steps.empty()) {
      Write("step_trace_raw_#_detail_time.csv",
            [&](auto& out) { WriteStepTable(job.steps, dialect_, out); });
    }
    if (!job.steps.empty() || !job.framework.points.empty()) {
      Write("step_trace_point_info.json", [&](auto& out) { WritePointInfo(job.framework, out); });
    }
  }

  // Averages need the log, since only it tells an op's tasks apart.
  void WriteOpTimes(const Job& job) {
    const std::vector<JobFile> log = HwtsFiles(job.files);
    const OpTimes times(job);
    if (!log.empty()) {
      Write("output_format_data_hwts_#.txt", [&](auto& out) { WriteHwtsText(log, out); });
    }
    if (job.has_ops_from_log) {
      Write("output_op_compute_time_#.txt", [&](auto& out) { times.WriteComputeTimes(out); });
      Write("aicore_intermediate_#_detail.csv", [&](auto& out) { times.WriteDetailTable(out); });
      Write("aicore_intermediate_#_type.csv", [&](auto& out) { times.WriteTypeTable(out); });
    }
    if (!job.has_ops_from_log && job.executions.empty()) return;
    Write("output_timeline_data_#.txt", [&](auto& out) { times.WriteExecutions(out); });
    if (dialect_ == ResultDialect::k2020) {
      Write("min_cycle_counter_#.txt", [&](auto& out) { times.WriteFirstTick(out); });
    }
  }

  // Built if the job has the ops' times; otherwise a stored one is the better.
  void WriteTimeline(const Job& job, DeviceType type, std::string_view prefix) {
    const JobTimeline timeline(job, type, dialect_);
    const bool has_ops = type == DeviceType::kGpu ? job.gpu.has_value() : !job.executions.empty();
    const bool is_built = has_ops || (type == DeviceType::kAscend && !job.aicpu.runs.empty());
    for (const TimelinePart part : {TimelinePart::kDisplay, TimelinePart::kSummary}) {
      const std::string name = absl::StrCat(
          prefix, "timeline_", part == TimelinePart::kDisplay ? "display" : "summary", "_#.json");
      Notes failures;
      std::optional<std::string> stored;
      if (!has_ops) Attempt(failures, [&] { stored = StoredTimeline(job, type, part); });
      for (const std::string& failure : failures) target_.Note(failure);
      if (stored) {
        Write(name, [&](auto& out) { out.Add(*stored); });
      } else if (is_built) {
        Write(name, [&](auto& out) { timeline.Write(part, out); });
      }
    }
  }

  exports::ExportTarget& target_;
  const ResultDialect dialect_;
  std::string device_;
  std::set<std::string> names_;
  std::set<std::string> graph_paths_;
};

void ExportResults(const exports::ExportRequest& request, exports::ExportTarget& target) {
  const session::Session& session = request.session;
  // Every input is read before anything is written.
  std::vector<std::shared_ptr<const Capture>> captures;
  for (size_t host = 0; host < session.host_count(); ++host) {
    const Capture& capture = *captures.emplace_back(session.Open(host));
    if (capture.Attachment<Job>() == nullptr && capture.Attachment<GraphFiles>() == nullptr) {
      throw InputError(capture.path, "not a MindSpore job, results folder or graph");
    }
  }
  ResultFolder folder(target,
                      request.dialect == "2020" ? ResultDialect::k2020 : ResultDialect::kRelease1);
  for (const std::shared_ptr<const Capture>& capture : captures) {
    for (const std::string& note : capture->notes) target.Note(note);
    if (const auto* job = capture->Attachment<Job>()) folder.WriteJob(*job, capture->losses);
    if (const auto* graphs = capture->Attachment<GraphFiles>()) {
      for (const GraphFile& graph : graphs->files) folder.WriteGraph(graph);
    }
  }
  if (folder.empty()) target.Note("nothing was written: the input has no complete record or step");
}

const exports::RegisteredExporter kExporter({
    .name = "mindspore",
    .description = "MindSpore's own result files, from a job folder or a graph",
    .dialects = {"1.0", "2020"},
    .run = ExportResults,
    // A malformed or misplaced framework file stops MindSpore too.
    .needs_every_host = true,
});

}  // namespace
}  // namespace xplainer::mindspore
