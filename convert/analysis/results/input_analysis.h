#pragma once

#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer {

// Needs kOpsPart and kStepsPart. With several hosts, each step shows its slowest.
tensorflow::profiler::InputPipelineAnalysisResult InputAnalysis(const Summary& summary);

}  // namespace xplainer
