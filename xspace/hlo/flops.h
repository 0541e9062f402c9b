#pragma once

// The arithmetic of single instructions. NaN where it cannot be known.

#include <cstddef>

#include "xspace/hlo/cost.h"
#include "xspace/hlo/module.h"
#include "xspace/hlo/shape.h"

namespace xplainer::hlo {

// A shape of unknown size if there is no such operand.
const Shape& OperandShape(const Instruction& instruction, size_t index);

// Of anything but a fusion, call, loop, conditional or custom call. `costs` covers its callees.
double PlainFlops(const Instruction& instruction, const Costs& costs);

// Of the forward convolution of these arrays, with the window and groups of `convolution`.
double ConvolutionFlops(const proto::Instruction& convolution, const Shape& input,
                        const Shape& kernel, const Shape& output);

// Library matmuls, convolutions and attention have FLOPs. Any other target has only bytes.
Cost CustomCallCost(const Instruction& call);

}  // namespace xplainer::hlo
