#pragma once

#include <span>

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::run {

// Steps from what repeats: a TPU's programs, the main thread's calls, or else a GPU's kernels. They
// adjoin, each ends with the work that it caused, and they have no parts yet. Warm-up and a cut-off
// end are flagged as truncated. There are none if nothing repeats.
StepTable InferSteps(const Capture& capture);

// On a CPU, JAX's calls may be far ahead of their programs. This lets each of the host's `steps`,
// which are in order of end, last until the programs that it called have run.
void ExtendToXlaRuns(const Capture& capture, std::span<TimeSpan> steps);

}  // namespace xplainer::run
