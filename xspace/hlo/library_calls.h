#pragma once

#include "xspace/hlo/cost.h"
#include "xspace/hlo/module.h"

namespace xplainer::hlo {

// Library matmuls, convolutions and attention have FLOPs. Any other target has only bytes.
Cost CustomCallCost(const Instruction& call);

}  // namespace xplainer::hlo
