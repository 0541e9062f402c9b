#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::summary {

// The host's accelerators, from its first device plane.
Hardware DescribeHardware(const Capture& capture);

// All hosts' together: the last accelerator's kind and peaks, and the sum of the cores.
Hardware CombinedHardware(const Summary& summary);

}  // namespace xplainer::summary
