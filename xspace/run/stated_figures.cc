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

}  // namespace

std::vector<Step> StatedSteps(const Capture& capture) {
  const Plane* plane = capture.FindPlane(PlaneKind::kGpu);
  const Line* line = LineWithId(plane, kFirstDerivedLineId);
  if (line == nullptr) return {};
  StatReader reader(*plane);
  std::vector<Step> steps;
  for (const Row row : line->rows()) {
    const std::span<const Stat> stats = reader.Read(row);
    if (!FindStat(stats, kStatedCompute).Int()) return {};
    if (plane->events.duration_ps[row] == 0) continue;
    const auto time_ps = [&](std::string_view name) {
      return std::max<int64_t>(FindStat(stats, name).Int().value_or(0), 0);
    };
    steps.push_back({.number = plane->events.stats(row).IntOr(StatKey::kGroupId, 0),
                     .name = std::string(plane->TextOf(row, StatKey::kStepName)),
                     .extent = plane->events.span(row),
                     .stated = StatedParts{time_ps(kStatedInputWait), time_ps(kStatedCompute),
                                           time_ps(kStatedCollectives)}});
  }
  std::ranges::stable_sort(steps, {}, [](const Step& step) { return step.extent.end_ps; });
  return steps;
}

void ChargeStatedParts(std::span<const Step> steps, Ledger& ledger) {
  const auto open = [&](StepPart part, const char* where) {
    Delay delay;
    delay.set_part(part);
    delay.set_where(where);
    return ledger.Open(std::move(delay));
  };
  const Ledger::Account input = open(PART_INPUT, "the gap before the forward pass");
  const Ledger::Account collectives =
      open(PART_COMMUNICATION, "collectives after the backward pass");
  for (Piece rest : ledger.Windows()) {
    const auto take = [&](int64_t time_ps) {
      const int64_t start_ps = rest.span.start_ps;
      rest.span.start_ps += std::min(time_ps, rest.span.duration_ps());
      return Piece{{start_ps, rest.span.start_ps}, rest.step};
    };
    const StatedParts& parts = *steps[rest.step].stated;
    if (parts.input_ps > 0) ledger.ChargeAccount(input, take(parts.input_ps));
    ledger.Charge(PART_COMPUTE, take(parts.compute_ps));
    if (parts.collectives_ps > 0) ledger.ChargeAccount(collectives, take(parts.collectives_ps));
    ledger.Charge(PART_OTHER, rest);
  }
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
