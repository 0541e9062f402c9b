#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "xspace/hlo/flops.h"
#include "xspace/hlo/shape.h"
#include "xspace/hlo/traffic.h"

namespace xplainer::hlo {
namespace {

// Keeps the work linear. Past it, an instruction's walks are merged into one.
constexpr size_t kMostWalks = 64;

bool IsTransparentItself(const Instruction& instruction) {
  if (instruction.kind == Opcode::kBitcast) {
    const Shape& operand = OperandShape(instruction, 0);
    const Shape& result = instruction.shape();
    return std::ranges::equal(operand.dimensions(), result.dimensions()) &&
           std::ranges::equal(operand.layout().minor_to_major(), result.layout().minor_to_major());
  }
  return instruction.IsElementwise() || instruction.kind == Opcode::kTuple ||
         instruction.kind == Opcode::kGetTupleElement;
}

// Whether it takes its operands' elements in the order that it yields its own, so that one walk
// over the elements serves both.
bool IsTransparent(const Instruction& instruction) {
  if (instruction.kind != Opcode::kFusion) return IsTransparentItself(instruction);
  return !instruction.callees.empty() &&
         std::ranges::all_of(instruction.callees[0]->instructions, [](const Instruction& inner) {
           return inner.kind == Opcode::kParameter || inner.IsElementwise();
         });
}

// The share of each operand that one execution takes.
std::vector<double> OperandShares(const Instruction& consumer, bool is_output,
                                  std::span<const double> utilizations) {
  std::vector<double> shares(consumer.operands.size(), 1);
  if (shares.empty()) return shares;
  const auto share_of_first = [&](const Shape& part) {
    return Elements(part) / std::max(Elements(OperandShape(consumer, 0)), 1.0);
  };
  switch (consumer.kind) {
    case Opcode::kSlice:
    case Opcode::kDynamicSlice:
    case Opcode::kGather:
      shares[0] = share_of_first(consumer.shape());
      break;
    case Opcode::kDynamicUpdateSlice:
      shares[0] = is_output ? 0 : 1 - share_of_first(OperandShape(consumer, 1));
      break;
    case Opcode::kScatter:
      for (size_t i = 0; is_output && i < shares.size() / 2; ++i) {
        shares[i] = std::min(share_of_first(OperandShape(consumer, shares.size() - 1)), 1.0);
      }
      break;
    case Opcode::kReduce:
      std::fill(shares.begin() + std::ssize(shares) / 2, shares.end(),
                Elements(FirstMember(consumer.shape())));
      break;
    case Opcode::kFusion:
      if (consumer.callees.empty()) break;
      for (size_t i = 0; const Instruction* parameter : consumer.callees[0]->Parameters()) {
        if (i < shares.size()) shares[i++] = utilizations[parameter->index];
      }
      break;
    default:
      break;
  }
  return shares;
}

double RoundedUpToElements(double demand, const Shape& shape) {
  const double elements = IsTuple(shape) ? 0 : Elements(shape);
  // The allowance keeps a product such as 1/3 * 3 from rounding up to 2.
  return elements > 0 ? std::ceil(demand * elements * (1 - 1e-14)) / elements : demand;
}

}  // namespace

std::vector<const Instruction*> FusionOutputs(const Computation& fused) {
  if (fused.root == nullptr) return {};
  if (fused.root->kind != Opcode::kTuple) return {fused.root};
  return {fused.root->operands.begin(), fused.root->operands.end()};
}

void FindUtilizations(const Computation& fused, std::span<double> utilizations) {
  if (fused.root == nullptr) return;
  const uint32_t first = fused.instructions.front().index;
  const std::vector<const Instruction*> output_list = FusionOutputs(fused);
  const absl::flat_hash_set<const Instruction*> outputs(output_list.begin(), output_list.end());

  // A walk starts at each instruction that has demand of its own, and reaches down through
  // transparent ones. Walks are numbered by their start, from `first`, and kept sorted.
  using Walks = absl::InlinedVector<uint32_t, 4>;
  std::vector<double> demands(fused.instructions.size());
  std::vector<Walks> walks(fused.instructions.size());
  demands[fused.root->index - first] = 1;

  for (size_t position = fused.instructions.size(); position-- > 0;) {
    const Instruction& consumer = fused.instructions[position];
    Walks own = std::move(walks[position]);
    if (demands[position] != 0) own.insert(own.begin(), position);
    double utilization = 0;
    for (const uint32_t walk : own) utilization += demands[walk];
    utilizations[consumer.index] = utilization;
    if (own.size() > kMostWalks) {
      demands[position] = utilization;
      own = {static_cast<uint32_t>(position)};
    }

    if (IsTransparent(consumer)) {
      for (const Instruction* operand : consumer.operands) {
        Walks& reached = walks[operand->index - first];
        Walks united;
        std::ranges::set_union(reached, own, std::back_inserter(united));
        if (united.size() > 2 * kMostWalks) {
          demands[operand->index - first] += utilization;
        } else {
          reached = std::move(united);
        }
      }
      continue;
    }
    const std::vector<double> shares =
        OperandShares(consumer, outputs.contains(&consumer), utilizations);
    for (size_t i = 0; i < shares.size(); ++i) {
      const Instruction& operand = *consumer.operands[i];
      demands[operand.index - first] +=
          RoundedUpToElements(utilization * shares[i], operand.shape());
    }
  }
}

}  // namespace xplainer::hlo
