#pragma once

#include <vector>

#include "convert/job/job.h"
#include "convert/xprof/verdicts.h"
#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::xprof {

// Needs kOpsPart. The steps are those of the job's lead.
tensorflow::profiler::InputPipelineAnalysisResult InputAnalysis(const job::Job& job);

// Adds the host's input ops and their measured time by category.
void AddInputOps(const OpTable& host_ops,
                 tensorflow::profiler::InputPipelineAnalysisResult& result);

// Fills `tpu_steps` and the summary of input percentages.
StepShares AddTpuSteps(const job::Job& job, const std::vector<job::PairedStep>& steps,
                       tensorflow::profiler::InputPipelineAnalysisResult& result);

}  // namespace xplainer::xprof
