#pragma once

// Which events each op of a summary's tables stands for. An op may be visited more than once, as
// for each thread that it ran on. Only its names are set.

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::summary {

// Empty if its events only stand for others, and have no time of their own.
std::vector<std::vector<Row>> RowsByKind(const run::GpuWork::Device& device);

using OpEventsVisitor = absl::FunctionRef<void(const Op&, const Plane&, std::span<const Row>)>;

// Whether any of the host's events may be an op. It looks only at their names and keys.
bool MayHaveHostOps(const Capture& capture);

void ForEachGpuOp(const Capture& capture, OpEventsVisitor visit);
void ForEachTpuOp(const Capture& capture, OpEventsVisitor visit);
void ForEachHostOp(const Capture& capture, OpEventsVisitor visit);

}  // namespace xplainer::summary
