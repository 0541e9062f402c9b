#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "xspace/import/folder/file_set.h"
#include "xspace/import/mindspore/aicpu.h"
#include "xspace/import/mindspore/framework.h"
#include "xspace/import/mindspore/gpu.h"
#include "xspace/import/mindspore/hwts.h"
#include "xspace/import/mindspore/job_files.h"
#include "xspace/import/mindspore/pipeline.h"
#include "xspace/import/mindspore/step_trace.h"

namespace xplainer::mindspore {

// What one device of a MindSpore job recorded, in MindSpore's own terms. Its capture carries it as
// an attachment, for the outputs that must match MindSpore's.
struct Job {
  std::string path;
  int64_t device = 0;
  JobFiles files;

  Framework framework;
  Pipeline pipeline;
  std::vector<Step> steps;
  std::vector<Execution> executions;
  bool has_ops_from_log = false;  // The executions come from the HWTS log, even if there are none.
  AicpuLog aicpu;
  std::optional<GpuLog> gpu;

  // The errors for tools that need what is absent. Empty if it is there.
  std::string why_no_pipeline;
  std::string why_no_ops;
};

// A raw file is preferred to the result made from it. Damage to framework files, the HWTS log or
// the AICPU log throws. Any other part that cannot be read is left out and listed in `failures`.
Job ReadJob(const std::string& path, const imports::FileSet& set,
            const imports::ImportOptions& options, Notes& notes, Notes& failures);

// Runs `read`. If it throws an Error, returns false and adds the message to `failures`.
bool Attempt(Notes& failures, absl::FunctionRef<void()> read);

}  // namespace xplainer::mindspore
