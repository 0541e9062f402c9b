#pragma once

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "protos/summary.pb.h"

namespace xplainer::xprof {

// The name of the framework op that a device's op came from, or else its own.
std::string_view FrameworkNameOf(const Op& device_op);

// Device ops regrouped by that name. An op occurs as often as its most frequent member.
OpTable ByFrameworkOp(const OpTable& device_ops);

// Longest self time first, then by name.
void SortOps(std::vector<const Op*>& ops);
// The first `count` in that order.
std::vector<const Op*> LongestOps(const OpTable& table, size_t count);

struct TensorCoreUse {
  bool eligible = false;
  int64_t tensor_core_ns = 0;
  int64_t total_ns = 0;
};

// By framework op. Needs kKernelsPart, and views the summary.
absl::flat_hash_map<std::string_view, TensorCoreUse> TensorCoreUseByOp(const Summary& summary);

}  // namespace xplainer::xprof
