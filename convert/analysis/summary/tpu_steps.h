#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// The steps of a host's TPUs, with each core's time by category. They come from the steps lines or,
// where there are none, from the modules that the program's marks on the host lead to.
StepTable SummarizeTpuSteps(const Capture& capture);

}  // namespace xplainer
