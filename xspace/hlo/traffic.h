#pragma once

// The bytes that single instructions move.

#include <span>
#include <vector>

#include "xspace/hlo/cost.h"
#include "xspace/hlo/module.h"
#include "xspace/hlo/shape.h"

namespace xplainer::hlo {

// Counts bytes that are read from, or written to, an array of that shape.
void Read(Cost& cost, const Shape& array, double bytes);
void Write(Cost& cost, const Shape& array, double bytes);

// Reads each operand and writes each array of `result`.
Cost WholeTraffic(const Instruction& instruction, const Shape& result);

// Of anything but a fusion, call, loop, conditional or custom call.
Cost PlainTraffic(const Instruction& instruction);

// The instructions whose values a fused computation yields: its root, or the root tuple's members.
std::vector<const Instruction*> FusionOutputs(const Computation& fused);

// Finds how many times over each instruction of `fused` has its elements produced: less than once
// under a slice, more if consumers walk it in different orders. `utilizations` is indexed like the
// module's instructions, and already covers nested fusions.
void FindUtilizations(const Computation& fused, std::span<double> utilizations);

}  // namespace xplainer::hlo
