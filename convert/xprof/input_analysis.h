#pragma once

#include <vector>

#include "convert/job/paired_steps.h"
#include "convert/xprof/verdicts.h"
#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::xprof {

// Needs kOpsPart and kStepsPart. With several hosts, each step shows its slowest.
tensorflow::profiler::InputPipelineAnalysisResult InputAnalysis(const Summary& summary);

// Adds the host's input ops and their measured time by category.
void AddInputOps(const OpTable& host_ops,
                 tensorflow::profiler::InputPipelineAnalysisResult& result);

// Fills `tpu_steps` and the summary of input percentages.
StepShares AddTpuSteps(const Summary& summary, const std::vector<job::PairedStep>& steps,
                       tensorflow::profiler::InputPipelineAnalysisResult& result);

}  // namespace xplainer::xprof
