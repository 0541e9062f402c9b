#pragma once

// Each tool's result, from a summary.

#include <memory>

#include "protos/kernel_stats.pb.h"
#include "protos/overview_page.pb.h"
#include "protos/pod_viewer.pb.h"
#include "protos/summary.pb.h"
#include "protos/tf_stats.pb.h"

namespace xplainer::xprof {

// Needs kKernelsPart. Longest total first.
tensorflow::profiler::KernelStatsDb KernelStats(const Summary& summary);

// The result of framework_op_stats. Needs kOpsPart and kKernelsPart.
tensorflow::profiler::TfStatsDatabase FrameworkOpStats(const Summary& summary,
                                                       const Hardware& hardware);

// Needs kKernelsPart, kOpsPart and kStepsPart.
tensorflow::profiler::OverviewPage Overview(const Summary& summary, const Hardware& hardware);

// Each step's parts on every host and TensorCore. Needs kStepsPart.
std::shared_ptr<const PodViewer> Pod(const Summary& summary);

}  // namespace xplainer::xprof
