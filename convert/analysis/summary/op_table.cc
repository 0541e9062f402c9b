#include "convert/analysis/summary/op_table.h"

#include "convert/analysis/summary/join_equal.h"

namespace xplainer {

void OpTotals::WriteTo(Op& op) const {
  op.set_occurrences(occurrences);
  op.set_time_ps(time_ps);
  op.set_self_time_ps(self_time_ps);
  op.set_is_eager(is_eager);
  if (!flops) return;
  op.set_flops(*flops);
  op.set_model_flops(*flops);
}

void AddTimesAndCosts(const Op& later, Op& op) {
  op.set_time_ps(SaturatedSum(op.time_ps(), later.time_ps()));
  op.set_self_time_ps(SaturatedSum(op.self_time_ps(), later.self_time_ps()));
  op.set_is_eager(op.is_eager() || later.is_eager());
  if (later.has_flops()) op.set_flops(SaturatedSum(op.flops(), later.flops()));
  if (later.has_model_flops()) {
    op.set_model_flops(SaturatedSum(op.model_flops(), later.model_flops()));
  }
  if (later.has_bytes_accessed()) {
    op.set_bytes_accessed(SaturatedSum(op.bytes_accessed(), later.bytes_accessed()));
  }
}

void MergeOps(OpTable later, OpTable& table) {
  AppendOps(std::move(later), table);
  JoinEqualOps(table);
}

void AppendOps(OpTable later, OpTable& table) {
  MoveAll(*later.mutable_ops(), *table.mutable_ops());
  table.set_idle_ps(SaturatedSum(table.idle_ps(), later.idle_ps()));
}

void JoinEqualOps(OpTable& table) {
  JoinEqual(
      *table.mutable_ops(),
      [](const Op& op) { return std::pair(op.program_id(), std::string_view(op.name())); },
      [](const Op& later, Op& op) {
        op.set_occurrences(SaturatedSum(op.occurrences(), later.occurrences()));
        if (op.category().empty()) op.set_category(later.category());
        AddTimesAndCosts(later, op);
      });
}

int64_t OpTimePs(const OpTable& table) {
  int64_t total_ps = 0;
  for (const Op& op : table.ops()) AddSaturating(total_ps, op.self_time_ps());
  return total_ps;
}

}  // namespace xplainer
