#include "convert/explain/explanation.h"
#include "convert/explain/shape_costs.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"
#include "convert/xprof/messages.h"
#include "xspace/vocabulary/work_kinds.h"

#include "absl/strings/str_cat.h"
#include "convert/tools/common/op_source.h"

namespace xplainer::tools::op_shapes {
namespace {

using explain::ShapeCost;
using Cost = const ShapeCost&;

std::optional<std::string_view> UnlessEmpty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

emit::Columns<ShapeCost> ShapeColumns() {
  return {
      {"kind", "Kind", [](Cost cost) { return vocabulary::KindName(cost.kind); }},
      {"op", "Op", &ShapeCost::op},
      {"shapes", "Shapes", [](Cost cost) { return UnlessEmpty(cost.shape->shapes()); }},
      {"dtype", "Type", [](Cost cost) { return UnlessEmpty(cost.shape->dtype()); }},
      {"layout", "Layout", [](Cost cost) { return UnlessEmpty(cost.shape->layout()); }},
      {"count", "Count", &ShapeCost::calls},
      {"total_time_us", "Total time (us)", [](Cost cost) { return 1e3 * cost.time_ms; }},
      {"flops_per_call", "FLOPs a call", &ShapeCost::flops_per_call},
      {"bytes_per_call", "Bytes a call", &ShapeCost::bytes_per_call},
      {"tflops", "TFLOP/s", &ShapeCost::tflops},
      {"gb_per_s", "GB/s", &ShapeCost::gb_per_s},
      {"efficiency", "Share of roofline", &ShapeCost::efficiency},
      {"bound", "Bound by", &ShapeCost::bound},
      {"time_above_roofline_us", "Time above roofline (us)",
       [](Cost cost) {
         const std::optional<double> ms = cost.above_roofline_ms();
         return ms ? std::optional(1e3 * *ms) : std::nullopt;
       }},
      {"source", "Source", [](Cost cost) { return UnlessEmpty(cost.work[0]->source()); }},
      {"unmasked_flops_per_call", "FLOPs a call without the mask",
       [](Cost cost) {
         return cost.shape->has_unmasked_flops() ? std::optional(cost.shape->unmasked_flops())
                                                 : std::nullopt;
       }},
      {"is_upper_bound", "Costs may be lower",
       [](Cost cost) { return cost.shape->is_upper_bound(); }},
      {"layout_time_us", "Time in transposes and casts (us)",
       [](Cost cost) { return 1e3 * cost.adapting_ms; }},
      {"kernel", "Main kernel", [](Cost cost) { return UnlessEmpty(cost.work[0]->kernel()); }},
  };
}

void AddNotes(const job::Job& job, std::vector<std::string>& notes) {
  const job::HostRun& lead = job.lead();
  if (job.hosts().size() > 1 || lead.host->hardware().core_count() > 1) {
    notes.push_back(absl::StrCat("op_shapes shows ", lead.delays.device(), " of ",
                                 lead.host->name(), ", as explain does"));
  }
  const explain::Utilization use(lead);
  if (!use.caveat.empty()) notes.push_back(use.CaveatWithOptions());
  if (lead.delays.omitted_shapes() > 0) {
    notes.push_back(absl::StrCat("the ", lead.delays.omitted_shapes(),
                                 " shapes with the least time are added up by op"));
  }
}

Answer Run(const Request& request) {
  const RowLimit limit(request.params);
  const auto job = std::make_shared<const job::Job>(WithStatedRates(
      request.session.Summarize(explain::Explanation::kNeededParts), request.params));
  std::vector<ShapeCost> costs = explain::ShapeCosts(job->lead());
  const size_t omitted = costs.size() - std::min(costs.size(), limit.rows());
  costs.resize(costs.size() - omitted);
  emit::Table table = emit::Table::Of(std::move(costs), ShapeColumns());
  table.owner = job;
  Answer answer = Answer::OneTable(std::move(table));
  answer.notes = xprof::MessageLines(job->summary());
  AddNotes(*job, answer.notes);
  limit.NoteOmitted(omitted, "shapes", answer);
  return answer;
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"op", "Op"},
    {"shapes", "Shapes"},
    {"total_time_us", "Total us"},
    {"efficiency", "Of roofline %", emit::UsefulColumn::Content::kFraction},
    {"tflops", "TFLOP/s"},
    {"gb_per_s", "GB/s"},
    {"count", "Count"},
    {"dtype", "Type"},
    {"bound", "Bound by"},
    {"time_above_roofline_us", "Above us"},
    {"kind", "Kind"},
    {"source", "Source"},
};

const RegisteredTool kTool({
    .name = "op_shapes",
    .description = "Time, FLOPs, bytes and roofline of each op and shape, across layers",
    .params = {RowLimit::kParam, kPeakFlopsParam, kPeakBandwidthParam},
    .applies = HasOpSource,
    .run = Run,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
    .readable = {.columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::op_shapes
