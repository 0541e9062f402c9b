#pragma once

// Each tool's result, from a summary.

#include <memory>

#include "convert/job/job.h"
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

// Needs kKernelsPart, kOpsPart and kDeviceUsePart.
tensorflow::profiler::OverviewPage Overview(const job::Job& job, const Hardware& hardware);

// Each step's parts on every host and TensorCore.
std::shared_ptr<const PodViewer> Pod(const job::Job& job);

}  // namespace xplainer::xprof
