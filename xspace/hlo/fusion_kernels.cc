#include "xspace/hlo/fusion_kernels.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xspace/hlo/attributes.h"
#include "xspace/hlo/shape.h"

namespace xplainer::hlo {
namespace {

std::string FormText(const Computation& computation, const std::vector<size_t>& earlier_forms) {
  std::string text;
  for (const Instruction& instruction : computation.instructions) {
    absl::StrAppend(&text, "\n", instruction.opcode, " ", instruction.proto->parameter_number(),
                    " ");
    AppendShape(text, instruction.shape());
    for (const Instruction* operand : instruction.operands) {
      absl::StrAppend(&text, " %", instruction.index - operand->index);
    }
    for (const Computation* callee : instruction.callees) {
      absl::StrAppend(&text, " @", earlier_forms[callee->index]);
    }
    for (const auto& [name, value] : OpcodeAttributes(instruction))
      absl::StrAppend(&text, " ", value);
    if (instruction.proto->has_literal()) instruction.proto->literal().AppendToString(&text);
  }
  return text;
}

}  // namespace

std::string KernelName(std::string_view name) {
  if (name.ends_with(".kd")) name.remove_suffix(3);
  std::string kernel_name(name);
  std::ranges::replace_if(kernel_name, [](char c) { return c == '.' || c == '-'; }, '_');
  return kernel_name;
}

FusionKernels::FusionKernels(const Module& module) {
  absl::flat_hash_map<std::string, size_t> numbers;
  for (const Computation& computation : module.computations()) {
    // No kernel holds the entry or a loop's body, and their text would be long.
    const bool is_long = !computation.fused && computation.instructions.size() > 64;
    const std::string text =
        is_long ? absl::StrCat(computation.index) : FormText(computation, forms_);
    forms_.push_back(numbers.try_emplace(text, numbers.size()).first->second);
  }
  for (const Instruction& instruction : module.instructions()) {
    if (instruction.kind != Opcode::kFusion || instruction.callees.empty() ||
        instruction.parent->fused) {
      continue;
    }
    const auto [entry, added] =
        by_kernel_name_.try_emplace(KernelName(instruction.name), &instruction);
    if (!added) entry->second = nullptr;
    by_form_[forms_[instruction.callees[0]->index]].push_back(&instruction);
  }
}

const Instruction* FusionKernels::Find(std::string_view kernel_name) const {
  const auto found = by_kernel_name_.find(KernelName(kernel_name));
  return found != by_kernel_name_.end() ? found->second : nullptr;
}

const std::vector<const Instruction*>& FusionKernels::IdenticalTo(const Instruction& fusion) const {
  return by_form_.at(forms_[fusion.callees[0]->index]);
}

}  // namespace xplainer::hlo
