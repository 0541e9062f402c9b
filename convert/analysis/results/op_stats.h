#pragma once

#include "protos/summary.pb.h"
#include "protos/tf_stats.pb.h"

namespace xplainer {

// The result of framework_op_stats. Needs kOpsPart and kKernelsPart.
tensorflow::profiler::TfStatsDatabase FrameworkOpStats(const Summary& summary,
                                                       const Hardware& hardware);

}  // namespace xplainer
