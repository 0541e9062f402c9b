#pragma once

#include "xspace/link/ops.h"
#include "xspace/run/work.h"

namespace xplainer::summary {

// How an accelerator's op multiplies matrices, from its instruction or else its kernel's name.
WorkTotal::Precision MatrixPrecision(const run::WorkType& type, const Plane& device,
                                     const link::OpColumn& ops);

// Whether the device has units that multiply narrow types much faster than float32.
bool HasMatrixCores(const Plane& device);

}  // namespace xplainer::summary
