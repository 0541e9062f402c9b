#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Steps from what repeats: a TPU's programs, the main thread's calls, or else a GPU's kernels. They
// adjoin, each ends with the work that it caused, and they have no parts yet. Warm-up and a cut-off
// end are flagged as truncated. There are none if nothing repeats.
StepTable InferSteps(const Capture& capture);

}  // namespace xplainer
