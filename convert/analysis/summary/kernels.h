#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

using KernelList = google::protobuf::RepeatedPtrField<Kernel>;

// The GPUs' kernels, one entry for each name, launch shape and op. Reads only the GPU planes.
KernelList SummarizeKernels(const Capture& capture);

// Joins the entries that have the same key, keeping the order of first appearance.
void JoinEqualKernels(KernelList& kernels);

}  // namespace xplainer
