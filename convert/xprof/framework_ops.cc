#include "convert/xprof/framework_ops.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/op_table.h"
#include "xspace/base/time_span.h"
#include "xspace/model/op_name.h"

namespace xplainer::xprof {

namespace {

bool IsListedBefore(const Op* a, const Op* b) {
  if (a->self_time_ps() != b->self_time_ps()) return a->self_time_ps() > b->self_time_ps();
  return a->name() != b->name() ? a->name() < b->name() : a->program_id() < b->program_id();
}

}  // namespace

std::string_view FrameworkNameOf(const Op& device_op) {
  const std::string_view name = OpName::Parse(device_op.provenance()).name;
  return name.empty() ? device_op.name() : name;
}

OpTable ByFrameworkOp(const OpTable& device_ops) {
  OpTable table;
  table.set_idle_ps(device_ops.idle_ps());
  // If more of an op's time has unknown FLOPs, the rest would give a misleading rate.
  constexpr double kMostUncountedShare = 0.05;
  absl::flat_hash_map<const Op*, int64_t> uncounted_ps;
  absl::flat_hash_set<const Op*> lacks_launches;
  absl::flat_hash_map<std::string_view, Op*> by_name;
  for (const Op& member : device_ops.ops()) {
    const std::string_view name = FrameworkNameOf(member);
    Op*& op = by_name[name];
    if (op == nullptr) {
      op = table.add_ops();
      op->set_name(std::string(name));
      const std::string_view type = OpName::Parse(member.provenance()).type;
      op->set_category(type.empty() ? "Unknown" : std::string(type));
    }
    op->set_occurrences(std::max(op->occurrences(), member.occurrences()));
    op->set_executions_begun(
        summary::SaturatedSum(op->executions_begun(), member.executions_begun()));
    if (!member.has_executions_begun()) lacks_launches.insert(op);
    summary::AddTimesAndCosts(member, *op);
    if (member.is_instruction() && !member.has_flops()) {
      AddSaturating(uncounted_ps[op], member.time_ps());
    }
  }
  for (Op& op : *table.mutable_ops()) {
    // Otherwise its commonest kernel or instruction is taken to run once in each execution.
    if (!lacks_launches.contains(&op) && op.executions_begun() > 0)
      op.set_occurrences(op.executions_begun());
    const auto uncounted = uncounted_ps.find(&op);
    if (uncounted == uncounted_ps.end() ||
        Share(uncounted->second, op.time_ps()) <= kMostUncountedShare)
      continue;
    op.clear_flops();
    op.clear_model_flops();
  }
  return table;
}

void SortOps(std::vector<const Op*>& ops) { std::ranges::sort(ops, IsListedBefore); }

std::vector<const Op*> LongestOps(const OpTable& table, size_t count) {
  std::vector<const Op*> ops(std::min<size_t>(count, table.ops_size()));
  std::partial_sort_copy(table.ops().pointer_begin(), table.ops().pointer_end(), ops.begin(),
                         ops.end(), IsListedBefore);
  return ops;
}

absl::flat_hash_map<std::string_view, TensorCoreUse> TensorCoreUseByOp(const Summary& summary) {
  absl::flat_hash_map<std::string_view, TensorCoreUse> by_op;
  for (const Kernel& kernel : summary.kernels()) {
    TensorCoreUse& use = by_op[kernel.op_name()];
    use.eligible |= kernel.is_tensor_core_eligible();
    AddSaturating(use.total_ns, kernel.total_ns());
    if (kernel.uses_tensor_cores()) AddSaturating(use.tensor_core_ns, kernel.total_ns());
  }
  return by_op;
}

}  // namespace xplainer::xprof
