#include "xspace/hlo/cost.h"

#include <algorithm>
#include <cmath>

#include "xspace/hlo/backend_config.h"
#include "xspace/hlo/flops.h"
#include "xspace/hlo/shape.h"
#include "xspace/hlo/traffic.h"

namespace xplainer::hlo {
namespace {

constexpr Cost kUnknownCost = {kUnknown, kUnknown, kUnknown, kUnknown, kUnknown};

// Smaller constants are compiled into the kernel.
constexpr double kMostImmediateElements = 8;

const ElementType& WidestOperand(std::span<const Instruction* const> operands) {
  static constexpr ElementType kNone = {"", 0};
  const ElementType* widest = &kNone;
  for (const Instruction* operand : operands) {
    const ElementType& type = TypeOf(operand->shape());
    if (type.bits > widest->bits) widest = &type;
  }
  return *widest;
}

Cost PlainCost(const Instruction& instruction, const Costs& costs) {
  Cost cost = PlainTraffic(instruction);
  cost.flops = PlainFlops(instruction, costs);
  if (instruction.kind == Opcode::kDot || instruction.kind == Opcode::kRaggedDot ||
      instruction.kind == Opcode::kConvolution) {
    cost.matrix_flops = cost.flops;
    // Further operands are scales or group sizes.
    const size_t factors = std::min<size_t>(instruction.operands.size(), 2);
    cost.matrix_type = WidestOperand(instruction.operands.first(factors)).name;
  }
  return cost;
}

// An update in place writes only what it changes.
void WriteOutput(Cost& cost, const Instruction& output) {
  if (output.kind == Opcode::kDynamicUpdateSlice) {
    Write(cost, output.shape(), DenseBytes(OperandShape(output, 1)));
  } else if (output.kind == Opcode::kScatter) {
    for (size_t i = output.operands.size() / 2 + 1; i < output.operands.size(); ++i) {
      const Shape& target = FirstMember(output.shape());
      Write(cost, target, std::min(DenseBytes(OperandShape(output, i)), DenseBytes(target)));
    }
  } else {
    ForEachLeaf(output.shape(), [&](const Shape& leaf) { Write(cost, leaf, DenseBytes(leaf)); });
  }
}

}  // namespace

void Cost::Add(const Cost& other, double times) {
  if (times == 0) return;
  if (other.matrix_flops * times > matrix_flops) matrix_type = other.matrix_type;
  flops += other.flops * times;
  matrix_flops += other.matrix_flops * times;
  bytes += other.bytes * times;
  read_bytes += other.read_bytes * times;
  written_bytes += other.written_bytes * times;
}

Costs::Costs(const Module& module)
    : costs_(module.instructions().size()),
      totals_(module.computations().size()),
      utilizations_(module.instructions().size(), 1) {
  for (const Computation& computation : module.computations()) {
    for (const Instruction& instruction : computation.instructions) {
      costs_[instruction.index] = Compute(instruction);
      totals_[computation.index].Add(costs_[instruction.index], 1);
    }
    if (computation.fused) FindUtilizations(computation, utilizations_);
  }
}

Cost Costs::Compute(const Instruction& instruction) const {
  if (instruction.damaged) return kUnknownCost;
  switch (instruction.kind) {
    case Opcode::kFusion:
      return instruction.callees.empty() ? kUnknownCost : FusionCost(instruction);
    case Opcode::kCall:
    case Opcode::kWhile:
    case Opcode::kConditional:
    case Opcode::kAsyncStart:
      return instruction.callees.empty() ? kUnknownCost : CallerCost(instruction);
    case Opcode::kCustomCall:
      return CustomCallCost(instruction);
    default:
      return PlainCost(instruction, *this);
  }
}

Cost Costs::CallerCost(const Instruction& instruction) const {
  Cost cost = Of(*instruction.callees[0]);
  if (instruction.kind == Opcode::kWhile) {
    const double trips =
        JsonConfig(instruction.backend_config()).Number("/known_trip_count/n").value_or(kUnknown);
    if (!(trips >= 0) || instruction.callees.size() != 2) return kUnknownCost;
    cost = {};
    cost.Add(Of(*instruction.callees[0]), trips);
    cost.Add(Of(*instruction.callees[1]), trips + 1);
  } else if (instruction.kind == Opcode::kConditional) {
    for (const Computation* branch : instruction.callees) {
      const Cost& other = Of(*branch);
      if (std::isnan(other.flops)) return other;
      if (std::pair(other.flops, other.bytes) > std::pair(cost.flops, cost.bytes)) cost = other;
    }
  }
  return cost;
}

Cost Costs::FusionCost(const Instruction& fusion) const {
  const Computation& fused = *fusion.callees[0];
  Cost inner;
  Cost cost;
  for (const Instruction& instruction : fused.instructions) {
    if (instruction.damaged) return kUnknownCost;
    const double utilization = Utilization(instruction);
    inner.Add(Of(instruction), utilization);
    const auto share = [&](const Shape& array) {
      return std::round(DenseBytes(array) * std::min(utilization, 1.0));
    };
    if (instruction.kind == Opcode::kParameter) {
      ForEachLeaf(instruction.shape(), [&](const Shape& leaf) { Read(cost, leaf, share(leaf)); });
    } else if (instruction.kind == Opcode::kConstant &&
               Elements(instruction.shape()) > kMostImmediateElements) {
      cost.bytes += share(instruction.shape());
    }
  }
  for (const Instruction* output : FusionOutputs(fused)) WriteOutput(cost, *output);
  cost.flops = std::round(inner.flops);
  cost.matrix_flops = std::round(inner.matrix_flops);
  cost.matrix_type = inner.matrix_type;
  return cost;
}

std::string_view OperandType(const Instruction& instruction, const Cost& cost) {
  return !cost.matrix_type.empty() ? cost.matrix_type : WidestOperand(instruction.operands).name;
}

}  // namespace xplainer::hlo
