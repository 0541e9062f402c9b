#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/hlo/module.h"

namespace xplainer::hlo {

// The name that a GPU kernel shares with its fusion: "loop_fusion.3" and ROCm's "loop_fusion_3.kd"
// both give "loop_fusion_3".
std::string KernelName(std::string_view name);

// Leads from compiled GPU kernels to their fusions: `module.Cached<hlo::FusionKernels>()`.
class FusionKernels {
 public:
  explicit FusionKernels(const Module& module);

  // Null if no fusion, or several, would give a kernel that name.
  const Instruction* Find(std::string_view kernel_name) const;
  // The fusions that compute the same as one that was found, itself included, in stored order.
  const std::vector<const Instruction*>& IdenticalTo(const Instruction& fusion) const;

 private:
  absl::flat_hash_map<std::string, const Instruction*> by_kernel_name_;
  // Of each computation: a number that is equal for those that differ only in names.
  std::vector<size_t> forms_;
  absl::flat_hash_map<size_t, std::vector<const Instruction*>> by_form_;
};

}  // namespace xplainer::hlo
