#pragma once

#include <memory>

#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::explain {

// XProf's parts of a step know neither a loader in plain Python nor the time between steps. Where
// they leave much unexplained, this corrects the verdict on input and names the largest finding in
// it. Returns the verdict. Needs kVerdictPart.
tensorflow::profiler::BottleneckAnalysis ReviseVerdict(
    std::shared_ptr<const Summary> summary,
    tensorflow::profiler::InputPipelineAnalysisResult& result);

}  // namespace xplainer::explain
