#include "convert/mindspore/python_text.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/job.h"

namespace xplainer::mindspore {
namespace {

// Ids and labels are the names of MindSpore's own columns.
template <typename Get>
emit::Column<PipelineOp> Named(const char* name, Get get) {
  return {name, name, get};
}

emit::Table PipelineTable(Pipeline pipeline) {
  using Stage = const PipelineOp&;
  const emit::Columns<PipelineOp> columns = {
      Named("op_id", &PipelineOp::id),
      Named("op_type", &PipelineOp::type),
      Named("num_workers", &PipelineOp::workers),
      Named("output_queue_size",
            [](Stage op) {
              return op.queue_sizes ? std::optional(ListText(*op.queue_sizes)) : std::nullopt;
            }),
      Named("output_queue_average_size", &PipelineOp::AverageQueueSize),
      Named("output_queue_length", &PipelineOp::queue_length),
      Named("output_queue_usage_rate", &PipelineOp::QueueUsage),
      Named("sample_interval", &PipelineOp::sample_interval_ms),
      Named("parent_id", &PipelineOp::parent),
      Named("children_id",
            [](Stage op) {
              return op.children.empty() ? std::nullopt : std::optional(ListText(op.children));
            }),
  };
  emit::Table table = emit::Table::Of(std::move(pipeline), columns);
  table.dialect = emit::Dialect::k2021;  // Its CSV is also MindSpore's.
  return table;
}

tools::Answer RunPipelineTool(const tools::Request& request) {
  const std::shared_ptr<const Capture> capture = request.session.Open(0);
  const auto* job = capture->Attachment<Job>();
  if (job == nullptr) throw InputError(capture->path, "not a MindSpore job or results folder");
  if (job->pipeline.empty()) throw Error(Error::Kind::kInput, job->why_no_pipeline);
  return tools::Answer::OneTable(PipelineTable(job->pipeline));
}

const tools::RegisteredTool kTool({
    .name = "minddata_pipeline",
    .description = "The stages of MindSpore's input pipeline and how full their queues were",
    .hosts = tools::Tool::Hosts::kOne,
    .applies =
        [](const Capture& capture) {
          const auto* job = capture.Attachment<Job>();
          return job != nullptr && !job->pipeline.empty();
        },
    .run = RunPipelineTool,
});

}  // namespace
}  // namespace xplainer::mindspore
