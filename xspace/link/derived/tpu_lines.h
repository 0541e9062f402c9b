#pragma once

#include "xspace/link/derived/derived_lines.h"

namespace xplainer {

// Fused steps and, for a TensorCore, name scopes, framework ops, source code and host offloads.
void DeriveTpuLines(const Capture& capture, const Plane& plane, DerivedPlane& derived);

}  // namespace xplainer
