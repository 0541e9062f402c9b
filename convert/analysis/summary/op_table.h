#pragma once

#include <cstdint>
#include <optional>

#include "protos/summary.pb.h"

namespace xplainer {

// What an analysis adds up for one op as it walks the events.
struct OpTotals {
  int64_t occurrences = 0;
  int64_t time_ps = 0;
  int64_t self_time_ps = 0;
  bool is_eager = false;
  std::optional<int64_t> flops;

  void WriteTo(Op& op) const;
};

// Adds the times and costs of `later`, but not its occurrences. A cost stays unknown only if both
// are.
void AddTimesAndCosts(const Op& later, Op& op);

// Adds the ops and idle time of `later`, joining those of one program and name.
void MergeOps(OpTable later, OpTable& table);
// Only appends; call JoinEqualOps after the last.
void AppendOps(OpTable later, OpTable& table);
void JoinEqualOps(OpTable& table);

// The sum of the self times.
int64_t OpTimePs(const OpTable& table);

}  // namespace xplainer
