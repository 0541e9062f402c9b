#pragma once

#include "protos/tf_data_stats.pb.h"

namespace xplainer {

// Given the hosts' pipelines in `result`, adds the slow iterator of each host pipeline, what to do
// about it, and the verdict.
void FindBottlenecks(tensorflow::profiler::CombinedTfDataStats& result);

}  // namespace xplainer
