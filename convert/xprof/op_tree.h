#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/xprof/compiler_ops.h"
#include "convert/xprof/rates.h"

namespace xplainer::xprof {

enum class OpGrouping : uint8_t { kProgram, kCategory, kProvenance };

// A node of op_profile. The tree's depth is limited, and it views the summary.
struct OpNode {
  enum class Kind : uint8_t { kBranch, kCategory, kDuplicates, kOp, kFused };

  Kind kind = Kind::kBranch;
  std::string name;
  const Op* op = nullptr;  // Of duplicates, the first.
  Work work;
  double time_ps = 0;
  double normalized_time_ps = 0;
  int64_t occurrences = 0;
  std::vector<OpNode> children;  // Largest first.
};

// The root, without idle time.
OpNode OpTree(const CompilerOps& ops, OpGrouping grouping);

}  // namespace xplainer::xprof
