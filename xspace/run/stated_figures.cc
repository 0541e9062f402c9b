#include "xspace/run/stated_figures.h"

#include <algorithm>
#include <vector>

#include "xspace/link/ops.h"
#include "xspace/model/op_name.h"
#include "xspace/model/stat_reader.h"
#include "xspace/model/stated.h"

namespace xplainer::run {
namespace {

const Line* LineWithId(const Plane* plane, int64_t id) {
  if (plane == nullptr) return nullptr;
  const auto found = std::ranges::find(plane->lines, id, &Line::id);
  return found != plane->lines.end() && !found->empty() ? &*found : nullptr;
}

void SetParts(std::span<const Stat> stats, Step& step) {
  int64_t left_ps = step.duration_ps();
  const auto take = [&](std::string_view name) {
    const int64_t part_ps =
        std::clamp<int64_t>(FindStat(stats, name).Int().value_or(0), 0, left_ps);
    left_ps -= part_ps;
    return part_ps;
  };
  StepParts& parts = *step.mutable_parts();
  parts.set_input_wait_ps(take(kStatedInputWait));
  parts.set_device_compute_ps(take(kStatedCompute));
  parts.set_collectives_ps(take(kStatedCollectives));
  parts.set_other_ps(left_ps);
}

}  // namespace

std::optional<StepTable> StatedSteps(const Capture& capture) {
  const Plane* plane = capture.FindPlane(PlaneKind::kGpu);
  const Line* line = LineWithId(plane, kFirstDerivedLineId);
  if (line == nullptr) return std::nullopt;
  StatReader reader(*plane);
  StepTable table;
  for (const Row row : line->rows()) {
    const std::span<const Stat> stats = reader.Read(row);
    if (!FindStat(stats, kStatedCompute).Int()) return std::nullopt;
    if (plane->events.duration_ps[row] == 0) continue;
    Step& step = *table.add_steps();
    step.set_number(plane->events.stats(row).IntOr(StatKey::kGroupId, 0));
    step.set_name(std::string(plane->TextOf(row, StatKey::kStepName)));
    step.set_start_ps(plane->events.start_ps[row]);
    step.set_duration_ps(plane->events.duration_ps[row]);
    SetParts(stats, step);
  }
  return table;
}

std::optional<OpTable> StatedOps(const Capture& capture) {
  const Plane* plane = capture.FindPlane(PlaneKind::kGpu);
  const Line* line = LineWithId(plane, kStatedOpsLineId);
  if (line == nullptr) return std::nullopt;
  OpTable table;
  const link::OpColumn ops = capture.Cached<link::Ops>().Of(*plane);
  std::vector<Op*> op_of_text(ops.texts().size());
  SpanUnion busy;
  TimeSpan extent = TimeSpan::None();
  for (const Row row : line->rows()) {
    Op*& op = op_of_text[ops.OpId(row)];
    if (op == nullptr) {
      const OpName name = OpName::Parse(ops.Op(row));
      op = table.add_ops();
      op->set_name(std::string(name.name));
      op->set_category(std::string(name.type));
      op->set_provenance(std::string(ops.Op(row)));
    }
    int64_t time_ps = op->time_ps();
    AddSaturating(time_ps, plane->events.duration_ps[row]);
    op->set_occurrences(op->occurrences() + 1);
    op->set_time_ps(time_ps);
    op->set_self_time_ps(time_ps);
    busy.Add(plane->events.span(row));
    extent.Enclose(plane->events.span(row));
  }
  table.set_idle_ps(extent.duration_ps() - busy.DurationPs());
  return table;
}

}  // namespace xplainer::run
