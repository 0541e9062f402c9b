#pragma once

// The bytes that single instructions move.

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

}  // namespace xplainer::hlo
