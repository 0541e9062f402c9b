#pragma once

#include "protos/overview_page.pb.h"
#include "protos/summary.pb.h"

namespace xplainer {

// Needs kKernelsPart, kOpsPart and kStepsPart.
tensorflow::profiler::OverviewPage Overview(const Summary& summary, const Hardware& hardware);

}  // namespace xplainer
