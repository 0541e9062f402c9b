#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Fills each step's parts. Every instant of a step goes to the foremost activity among the host and
// GPU events of its group, or else to `other`.
void SplitSteps(const Capture& capture, StepTable& table);

}  // namespace xplainer
