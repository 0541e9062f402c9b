#include <map>

#include "convert/summary/join_equal.h"
#include "convert/summary/op_events.h"
#include "convert/summary/op_table.h"
#include "convert/summary/sections.h"
#include "convert/summary/tpu_costs.h"
#include "xspace/base/parallel.h"
#include "xspace/model/stat_reader.h"
#include "xspace/run/self_times.h"
#include "xspace/run/tpu_events.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::summary {
namespace {

using enum StatKey;

OpTable CoreOps(const Plane& plane) {
  const EventColumns& events = plane.events;
  OpTable table;
  std::vector<OpTotals> by_type(plane.types.size());
  TimeSpan extent = TimeSpan::None();
  for (const Line& line : plane.lines) {
    if (line.name != vocabulary::kTpuOpsLine && line.name != vocabulary::kStepsLine) continue;
    run::SelfTimes self_times(
        [&](TypeIndex type, int64_t ps) { by_type[type].self_time_ps += ps; });
    for (const Row row : run::InDeviceOrder(events, line)) {
      const TimeSpan span = run::DeviceSpan(events, row);
      extent.Enclose(span);
      if (line.name == vocabulary::kStepsLine) continue;
      OpTotals& totals = by_type[events.type[row]];
      AddSaturating(totals.occurrences,
                    std::max<int64_t>(events.stats(row).IntOr(kOccurrences, 1), 1));
      AddSaturating(totals.time_ps, span.duration_ps());
      self_times.Add(span, events.type[row]);
    }
    self_times.Finish();
  }
  std::vector<Op> costs(by_type.size());
  if (const Line* ops = vocabulary::TpuLines(plane).ops)
    costs = plane.Cached<TpuCosts>().Totals(*ops);
  for (TypeIndex type = 0; type < by_type.size(); ++type) {
    if (by_type[type].occurrences > 0 && IsTpuInstruction(plane.types[type])) {
      DescribeTpuOp(plane.types[type], by_type[type], *table.add_ops() = std::move(costs[type]));
    }
  }
  table.set_idle_ps(std::max<int64_t>(extent.duration_ps() - OpTimePs(table), 0));
  return table;
}

bool IsWaiting(const EventType& type) {
  using vocabulary::WorkRole;
  const WorkRole role = run::RoleOfTpuEvent(type);
  return role == WorkRole::kWaitForUnit || role == WorkRole::kHostTransfer ||
         IsFeed(run::TpuCategory(type));
}

}  // namespace

bool IsTpuInstruction(const EventType& type) {
  return FindStat(type.stats, "program_id").Int() &&
         FindStat(type.stats, "symbol_id").Int().value_or(0) != 0;
}

void DescribeTpuOp(const EventType& type, const OpTotals& totals, Op& op) {
  totals.WriteTo(op);
  op.set_is_instruction(true);
  op.set_program_id(FindStat(type.stats, "program_id").Int().value_or(0));
  op.set_name(std::string(type.display_name.empty() ? type.name : type.display_name));
  op.set_category(std::string(run::TpuCategory(type)));
  op.set_provenance(std::string(FindStat(type.stats, "tf_op").Text()));
  op.set_core_count(1);
  op.set_duplicate_of(std::string(FindStat(type.stats, "deduplicated_name").Text()));
  if (!type.display_name.empty()) op.set_expression(std::string(type.name));
  op.set_source_stack(std::string(FindStat(type.stats, "source_stack").Text()));
  SetSource(FindStat(type.stats, "source").Text(), op);
}

OpTable SummarizeTpuOps(const Capture& capture) {
  const std::vector<const Plane*> cores = capture.Planes(PlaneKind::kTensorCore);
  std::vector<OpTable> by_core(cores.size());
  ParallelFor(cores.size(), [&](size_t i) { by_core[i] = CoreOps(*cores[i]); });
  OpTable table;
  for (OpTable& core_ops : by_core) AppendOps(std::move(core_ops), table);
  JoinEqualOps(table);
  return table;
}

void ForEachTpuOp(const Capture& capture, OpEventsVisitor visit) {
  for (const Plane* core :
       capture.Planes([](const PlaneHeader& header) { return header.is_tpu(); })) {
    const Line* ops = vocabulary::TpuLines(*core).ops;
    if (ops == nullptr) continue;
    std::vector<std::vector<Row>> rows(core->types.size());
    for (const Row row : ops->rows()) rows[core->events.type[row]].push_back(row);
    for (TypeIndex type = 0; type < rows.size(); ++type) {
      if (rows[type].empty()) continue;
      Op op;
      DescribeTpuOp(core->types[type], {}, op);
      visit(op, *core, rows[type]);
    }
  }
}

void AddDutyCycle(const Capture& capture, DeviceUse& use) {
  struct Chip {
    TimeSpan window = TimeSpan::None();
    SpanUnion active;
  };
  // By chip id; a core that states none is a chip of its own.
  std::map<std::pair<bool, int64_t>, Chip> chips;
  for (const Plane* plane :
       capture.Planes([](const PlaneHeader& header) { return header.is_tpu(); })) {
    const std::optional<run::CoreDetails> details = run::CoreDetails::Of(*plane);
    Chip& chip = chips[{details.has_value(), details ? details->local_chip_id : plane->index}];
    const std::vector<bool> is_waiting = plane->MapTypes(IsWaiting);
    const vocabulary::TpuLines lines(*plane);
    for (const Line* line : {lines.modules, lines.ops}) {
      if (line == nullptr) continue;
      for (const Row row : line->rows()) {
        chip.window.Enclose(plane->events.span(row));
        const bool waits =
            plane->kind == PlaneKind::kTensorCore && is_waiting[plane->events.type[row]];
        if (line == lines.ops && !waits) chip.active.Add(plane->events.span(row));
      }
    }
  }
  for (auto& [id, chip] : chips) {
    use.set_window_ps(SaturatedSum(use.window_ps(), chip.window.duration_ps()));
    use.set_active_ps(SaturatedSum(use.active_ps(), chip.active.DurationPs()));
  }
}

}  // namespace xplainer::summary
