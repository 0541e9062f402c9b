#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xplainer::mindspore {

// A stage of the MindData input pipeline.
struct PipelineOp {
  int64_t id = 0;
  std::string type;
  std::optional<int64_t> workers;
  // Samples of how full its output queue was, and the queue's capacity.
  std::optional<std::vector<int64_t>> queue_sizes;
  std::optional<int64_t> queue_length;
  int64_t sample_interval_ms = 0;
  std::optional<int64_t> parent;
  std::vector<int64_t> children;

  std::optional<double> AverageQueueSize() const;
  std::optional<double> QueueUsage() const;
};

// Breadth first from the op that feeds the device, without the ops that have no queue.
using Pipeline = std::vector<PipelineOp>;

Pipeline ReadPipeline(const std::string& path);
Pipeline ReadPipelineTable(const std::string& path);

}  // namespace xplainer::mindspore
