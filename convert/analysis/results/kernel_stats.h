#pragma once

#include "protos/kernel_stats.pb.h"
#include "protos/summary.pb.h"

namespace xplainer {

// Needs kKernelsPart. Longest total first.
tensorflow::profiler::KernelStatsDb KernelStats(const Summary& summary);

}  // namespace xplainer
