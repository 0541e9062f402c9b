#pragma once

#include <vector>

#include "convert/analysis/results/paired_steps.h"
#include "protos/diagnostics.pb.h"

namespace xplainer {

// Says why there are no steps, or how they were found if they were not marked, and which are left
// out of the means.
tensorflow::profiler::Diagnostics StepDiagnostics(const Summary& summary,
                                                  const std::vector<PairedStep>& steps);

}  // namespace xplainer
