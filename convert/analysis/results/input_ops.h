#pragma once

#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer {

// Adds the host's input ops and their measured time by category.
void AddInputOps(const OpTable& host_ops,
                 tensorflow::profiler::InputPipelineAnalysisResult& result);

}  // namespace xplainer
