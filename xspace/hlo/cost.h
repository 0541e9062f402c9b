#pragma once

#include <string_view>
#include <vector>

#include "xspace/hlo/module.h"

namespace xplainer::hlo {

// The work of one execution. A figure that cannot be known is NaN.
struct Cost {
  // Two for each multiply-add, one for any other operation on an element, none for moving data.
  double flops = 0;
  double matrix_flops = 0;  // The part in matmuls, convolutions and attention.
  double bytes = 0;
  // What it reads from operands and writes to results in the device's main memory.
  double read_bytes = 0;
  double written_bytes = 0;
  // The element type that its largest matmul multiplies, such as "bf16"; empty without one.
  std::string_view matrix_type;

  void Add(const Cost& other, double times);
};

// The cost of every instruction: `module.Cached<hlo::Costs>()`. It takes one pass.
class Costs {
 public:
  explicit Costs(const Module& module);

  // A loop's cost covers all its iterations.
  const Cost& Of(const Instruction& instruction) const { return costs_[instruction.index]; }
  // Of all its instructions, each run by itself.
  const Cost& Of(const Computation& computation) const { return totals_[computation.index]; }
  // How many times over a fusion computes the elements of one of its instructions.
  double Utilization(const Instruction& fused) const { return utilizations_[fused.index]; }

 private:
  Cost Compute(const Instruction& instruction) const;
  Cost CallerCost(const Instruction& instruction) const;
  Cost FusionCost(const Instruction& fusion) const;

  std::vector<Cost> costs_;
  std::vector<Cost> totals_;
  std::vector<double> utilizations_;
};

// The element type that decides which of a chip's peaks applies: that of the largest matmul, else
// of the widest array operand. Empty if there is neither.
std::string_view OperandType(const Instruction& instruction, const Cost& cost);

}  // namespace xplainer::hlo
