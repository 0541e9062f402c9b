#pragma once

#include <string>
#include <vector>

#include "convert/analysis/summary/gpu_work.h"
#include "xspace/hlo/modules.h"

namespace xplainer {

// XLA replays runs of kernels as command buffers, that is CUDA or HIP graphs. The tracer then names
// only the buffer, or nothing. A compiled kernel is named after its fusion, which this follows to
// set the kinds' instructions. Returns notes on what it had to assume.
std::vector<std::string> AttributeGraphKernels(const hlo::Modules& modules,
                                               std::vector<GpuWork::Device>& devices);

}  // namespace xplainer
