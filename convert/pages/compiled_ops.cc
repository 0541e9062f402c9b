// The ops of hlo_stats and roofline_model. Their shares leave out idle time, which has no row.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/pages/keys.h"
#include "convert/pages/roles.h"
#include "convert/tools/common/op_views.h"
#include "convert/tools/common/row_limit.h"
#include "convert/xprof/messages.h"
#include "xspace/base/text.h"

namespace xplainer::pages::compiled_ops {
namespace {

using OpLine = const xprof::OpRow&;

std::string SourceOf(const Op& op) {
  if (op.source_file().empty() || op.source_line() < 0) return "";
  return absl::StrCat(op.source_file(), ":", op.source_line());
}

// The roofline is that of the main memory, where its traffic is known.
std::optional<double> Intensity(OpLine row) {
  const std::optional<double> of_main_memory = row.rates.intensity(xprof::kHbm);
  return of_main_memory.value_or(0) > 0 ? of_main_memory : row.rates.intensity();
}

emit::Columns<xprof::OpRow> OpColumns(const xprof::CompilerOps& ops) {
  return {
      {"name", "Op", [](OpLine row) { return std::string_view(row.op->name()); }},
      {"self_us", "Self time (μs)", [](OpLine row) { return PsToUs(row.op->self_time_ps()); },
       kSumRole},
      {"share", "Share of op time",
       [&ops](OpLine row) { return Share(row.op->self_time_ps(), ops.op_time_ps); }, kShareRole},
      {"count", "Count", [](OpLine row) { return row.op->occurrences(); }, kSumRole},
      {"category", "Category", [](OpLine row) { return xprof::ShownCategory(*row.op); }},
      {"bound_by", "Bound by", [](OpLine row) { return row.rates.bound_by(); }},
      {"efficiency", "Share of roofline", [](OpLine row) { return row.rates.roofline_share(); },
       kRatioRole},
      {"gflops_per_s", "GFLOP/s, normalized", [](OpLine row) { return row.rates.gflops_per_s(); }},
      {"gib_per_s", "GiB/s", [](OpLine row) { return row.rates.gib_per_s(); }},
      {"intensity", "FLOP/byte", Intensity},
      {"framework_op", "Framework op",
       [](OpLine row) { return std::string_view(row.op->provenance()); }},
      {"source", "Source", [](OpLine row) { return SourceOf(*row.op); }},
      {"program_id", "Program", [](OpLine row) { return absl::StrCat(row.op->program_id()); }},
      {"text", "HLO", [](OpLine row) { return std::string_view(row.op->expression()); }},
      {"in_graph", "",
       [](OpLine row) {
         return row.op->is_instruction() && row.op->unattributed() == Op::ATTRIBUTED;
       }},
      {"key", "", [](OpLine row) { return CompiledOpKey(*row.op); }, kKeyRole},
  };
}

tools::Answer Run(const tools::Request& request) {
  const tools::RowLimit limit(request.params);
  const auto view = std::make_shared<const tools::OpView>(request, summary::kInstructionsPart);
  const xprof::CompilerOps& ops = view->ops;
  std::vector<xprof::OpRow> rows = xprof::OpRows(ops, true);
  const size_t omitted = rows.size() - std::min(rows.size(), limit.rows());
  rows.erase(rows.end() - static_cast<ptrdiff_t>(omitted), rows.end());
  emit::Table table = tools::OpRowTable(std::move(rows), OpColumns(ops), view);
  table.properties = {{"device", ops.hardware.device_type()},
                      {"peak_gflops_per_s", ShortestDecimal(ops.hardware.peak_gflops_per_s())},
                      {"peak_gb_per_s", ShortestDecimal(ops.hardware.peak_hbm_gb_per_s())}};
  tools::Answer answer = tools::Answer::OneTable(std::move(table));
  answer.notes = xprof::MessageLines(*view->summary);
  std::ranges::move(ops.CostWarnings(), std::back_inserter(answer.notes));
  limit.NoteOmitted(omitted, "ops", answer);
  return answer;
}

const tools::RegisteredTool kTool({
    .name = "page:compiled_ops",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {tools::RowLimit::kParam, tools::kPeakFlopsParam, tools::kPeakBandwidthParam},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::pages::compiled_ops
