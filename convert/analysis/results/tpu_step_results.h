#pragma once

#include <vector>

#include "convert/analysis/results/paired_steps.h"
#include "convert/analysis/results/verdicts.h"

namespace xplainer {

// Fills `tpu_steps` and the summary of input percentages.
StepShares AddTpuSteps(const Summary& summary, const std::vector<PairedStep>& steps,
                       tensorflow::profiler::InputPipelineAnalysisResult& result);

}  // namespace xplainer
