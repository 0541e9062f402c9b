// The work of a mean step, as `explain` adds it up, but with every row.

#include <algorithm>

#include "convert/explain/explanation.h"
#include "convert/explain/shape_costs.h"
#include "convert/pages/keys.h"
#include "convert/pages/roles.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::pages::step_work {
namespace {

// The name comes first, then the time, then the details.
template <typename Record, typename GetMs>
emit::Table WorkTable(const job::Job& job, std::vector<Record> records, emit::Column<Record> name,
                      GetMs ms, emit::Columns<Record> details) {
  const auto share = [ms, step_ms = job.step_ms()](const Record& record) {
    return Share(std::invoke(ms, record), step_ms);
  };
  details.insert(details.begin(), {std::move(name),
                                   {"ms", "Time a step (ms)", ms, kSumRole},
                                   {"share", "Share of the step", share, kShareRole}});
  return emit::Table::Of(std::move(records), std::move(details));
}

emit::Table ByKind(const job::Job& job) {
  using Kind = std::pair<KindOfWork, double>;
  const auto name = [](const Kind& kind) { return vocabulary::KindName(kind.first); };
  return WorkTable<Kind>(
      job, explain::Utilization(job.lead()).Kinds(), {"kind", "Kind", name}, &Kind::second,
      {{"key", "", [name](const Kind& kind) { return Key(KeyOf::kKind, {name(kind)}); },
        kKeyRole}});
}

emit::Table ByLayer(const job::Job& job) {
  using Op = const explain::AcrossLayers&;
  explain::LayeredCosts costs(job, explain::ScopeCosts(job), explain::OpCosts(job));
  return WorkTable<explain::AcrossLayers>(
      job, std::move(costs.ops), {"op", "Op", [](Op op) { return op.total.op; }},
      [](Op op) { return op.total.ms; },
      {{"scope", "Scope", [](Op op) { return op.total.scope; }},
       {"layers", "Layers", [](Op op) { return std::max<size_t>(op.layers.size(), 1); }},
       {"runs", "Runs a step", [](Op op) { return op.total.runs; }, kSumRole},
       {"source", "Source", [](Op op) { return op.total.source; }},
       {"key", "", [](Op op) { return Key(KeyOf::kOpInLayers, {op.total.scope, op.total.op}); },
        kKeyRole}});
}

emit::Table ByShape(const job::Job& job) {
  using explain::ShapeCost;
  using Cost = const ShapeCost&;
  std::vector<ShapeCost> costs = explain::ShapeCosts(job.lead());
  std::ranges::stable_sort(costs, std::greater(), &ShapeCost::time_ms);
  const int steps = job.lead().delays.steps_size();
  const auto above_roofline_ms = [steps](Cost cost) {
    const std::optional<double> ms = cost.above_roofline_ms();
    return ms ? std::optional(Share(*ms, steps)) : std::nullopt;
  };
  const auto key = [](Cost cost) { return ShapeKey(cost.kind, cost.op, *cost.shape); };
  return WorkTable<ShapeCost>(
      job, std::move(costs), {"op", "Op", &ShapeCost::op},
      [steps](Cost cost) { return Share(cost.time_ms, steps); },
      {{"shapes", "Shapes", [](Cost cost) { return cost.shape->shapes(); }},
       {"dtype", "Type", [](Cost cost) { return cost.shape->dtype(); }},
       {"calls", "Calls a step", [steps](Cost cost) { return Share(cost.calls, steps); }, kSumRole},
       {"efficiency", "Share of roofline", &ShapeCost::efficiency, kRatioRole},
       {"above_roofline_ms", "Above roofline (ms)", above_roofline_ms, kSumRole},
       {"tflops", "TFLOP/s", &ShapeCost::tflops},
       {"gb_per_s", "GB/s", &ShapeCost::gb_per_s},
       {"bound", "Bound by", &ShapeCost::bound},
       {"kind", "Kind", [](Cost cost) { return vocabulary::KindName(cost.kind); }},
       {"layout", "Layout", [](Cost cost) { return cost.shape->layout(); }},
       {"kernel", "Main kernel", [](Cost cost) { return cost.work[0]->kernel(); }},
       {"source", "Source", [](Cost cost) { return cost.work[0]->source(); }},
       {"key", "", key, kKeyRole}});
}

emit::Table ByKernel(const job::Job& job) {
  using explain::KernelCost;
  using Kernel = const KernelCost&;
  return WorkTable<KernelCost>(
      job, explain::KernelCosts(job.lead()), {"kernel", "Kernel", &KernelCost::name},
      &KernelCost::ms,
      {{"runs", "Runs a step", &KernelCost::runs, kSumRole},
       {"kind", "Kind", [](Kernel kernel) { return vocabulary::KindName(kernel.kind); }},
       {"key", "", [](Kernel kernel) { return Key(KeyOf::kShortKernel, {kernel.name}); },
        kKeyRole}});
}

emit::Table TableBy(const tools::Params& params, const job::Job& job) {
  const auto by = params.OneOf("by", {"kind", "layer", "shape", "kernel"});
  if (by == "layer") return ByLayer(job);
  if (by == "shape") return ByShape(job);
  return by == "kernel" ? ByKernel(job) : ByKind(job);
}

tools::Answer Run(const tools::Request& request) {
  const tools::RowLimit limit(request.params);
  const auto job = std::make_shared<const job::Job>(tools::WithStatedRates(
      request.session.Summarize(explain::Explanation::kNeededParts), request.params));
  emit::Table table = TableBy(request.params, *job);
  const size_t omitted = table.row_count - std::min(table.row_count, limit.rows());
  table.row_count -= omitted;
  table.owner = job;
  tools::Answer answer = tools::Answer::OneTable(std::move(table));
  limit.NoteOmitted(omitted, "rows", answer);
  return answer;
}

const tools::RegisteredTool kTool({
    .name = "page:step_work",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {"by", tools::RowLimit::kParam, tools::kPeakFlopsParam, tools::kPeakBandwidthParam},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::pages::step_work
