#pragma once

#include <span>
#include <vector>

#include "xspace/hlo/module.h"

namespace xplainer::hlo {

// The instructions whose values a fused computation yields: its root, or the root tuple's members.
std::vector<const Instruction*> FusionOutputs(const Computation& fused);

// Finds how many times over each instruction of `fused` has its elements produced: less than once
// under a slice, more if consumers walk it in different orders. `utilizations` is indexed like the
// module's instructions, and already covers nested fusions.
void FindUtilizations(const Computation& fused, std::span<double> utilizations);

}  // namespace xplainer::hlo
