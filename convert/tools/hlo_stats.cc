#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/tools/common/op_views.h"
#include "convert/tools/common/row_limit.h"

namespace xplainer::tools::hlo_stats {
namespace {

using absl::StrContains;
using OpLine = const xprof::OpRow&;

std::string_view YesOrNo(bool yes) { return yes ? "Yes" : "No"; }

const std::string& TextOf(const Op& op) {
  return op.expression().empty() ? op.name() : op.expression();
}

std::string_view NameOf(const Op& op) {
  if (!op.is_instruction()) return op.name();
  std::string_view name = TextOf(op);
  if (name.starts_with('%')) name.remove_prefix(1);
  return name.substr(0, name.find(" = "));
}

bool IsRematerialized(const Op& op) {
  return StrContains(NameOf(op), ".remat") || StrContains(op.provenance(), "rematted_computation");
}

bool RunsOnHost(const Op& op) {
  return op.provenance().ends_with(":XlaSendToHost") ||
         op.provenance().ends_with(":XlaRecvFromHost") ||
         (StrContains(op.expression(), "send-done") &&
          StrContains(op.expression(), "is_host_transfer=true"));
}

emit::Columns<xprof::OpRow> HloColumns(bool on_tpu) {
  emit::Columns<xprof::OpRow> columns = {
      {"rank", "Rank", &xprof::OpRow::rank},
      {"program_id", "Program id", [](OpLine row) { return absl::StrCat(row.op->program_id()); }},
      {"category", "HLO op category", [](OpLine row) { return xprof::ShownCategory(*row.op); }},
      {"hlo_op_name", "HLO op name", [](OpLine row) { return NameOf(*row.op); }},
      {"hlo_op_expression", "HLO op text",
       [](OpLine row) { return std::string_view(TextOf(*row.op)); }},
      {"tf_op_name", "Framework op name",
       [](OpLine row) { return std::string_view(row.op->provenance()); }},
  };
  std::ranges::move(TimeColumns("#Occurrences", "Total time (us)", 100),
                    std::back_inserter(columns));
  const emit::Columns<xprof::OpRow> rest = {
      DmaStallColumn(),
      {"model_flop_rate", "Model GFLOP/s",
       [](OpLine row) { return row.rates.model_gflops_per_s(); }},
      {"normalized_flop_rate", "Normalized GFLOP/s",
       [](OpLine row) { return row.rates.gflops_per_s(); }},
      {"measured_memory_bw", "Measured memory BW (GiB/s)",
       [](OpLine row) { return row.rates.gib_per_s(); }},
      BandwidthColumn("hbm_bw", "HBM BW (GiB/s)", xprof::kHbm),
      BandwidthColumn("cmem_read_bw", "CMEM Read BW (GiB/s)", xprof::kCmemRead),
      BandwidthColumn("cmem_write_bw", "CMEM Write BW (GiB/s)", xprof::kCmemWrite),
      {"operational_intensity", "Operational intensity (FLOPS/Byte)",
       [](OpLine row) { return row.rates.intensity(); }},
      {"bound_by", "Bound by", [](OpLine row) { return row.rates.bound_by(); }},
      {"hlo_rematerialization", "Rematerialization",
       [](OpLine row) { return YesOrNo(IsRematerialized(*row.op)); }},
      {"outside_compilation", "Outside Compilation",
       [](OpLine row) { return YesOrNo(RunsOnHost(*row.op)); }},
      {"autotuned", "Autotuned", [](OpLine) { return "No"; }},
      {"source_info", "Source Info", [](OpLine row) { return xprof::SourceCell(*row.op); }},
      {"core_type", "TPU core type",
       [on_tpu](OpLine row) {
         return row.parent != nullptr ? "SparseCore" : on_tpu ? "TensorCore" : "";
       }},
      {"parent_op_name", "Parent op name",
       [](OpLine row) { return row.parent != nullptr ? NameOf(*row.parent) : ""; }},
      {"vdd_energy", "VDD Energy (J)", [](OpLine row) { return row.op->energy_j(); }},
  };
  columns.insert(columns.end(), rest.begin(), rest.end());
  return columns;
}

Answer Run(const Request& request) {
  const RowLimit limit(request.params);
  const auto view = std::make_shared<const OpView>(request, summary::kInstructionsPart);
  std::vector<xprof::OpRow> rows = xprof::OpRows(view->ops, true);
  const size_t omitted = rows.size() - std::min(rows.size(), limit.rows());
  rows.erase(rows.end() - omitted, rows.end());
  if (view->ops.hardware.type() == Hardware::TPU)
    rows = xprof::WithOffloadedOps(rows, view->ops.hardware);
  Answer answer = Answer::OneTable(
      OpRowTable(std::move(rows), HloColumns(view->ops.hardware.type() == Hardware::TPU), view));
  answer.notes = view->Notes();
  limit.NoteOmitted(omitted, "ops", answer);
  return answer;
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"hlo_op_name", "HLO op"},
    {"total_self_time", "Self us"},
    {"total_self_time_percent", "Self %"},
    {"occurrences", "Count"},
    {"model_flop_rate", "GFLOP/s"},
    {"measured_memory_bw", "GiB/s"},
    {"category", "Category"},
    {"tf_op_name", "Framework op"},
    {"bound_by", "Bound by"},
    {"source_info", "Source", emit::UsefulColumn::Content::kHtml},
};

const RegisteredTool kTool({
    .name = "hlo_stats",
    .description = "Time, rates and source line of each compiled op",
    .params = {RowLimit::kParam, kPeakFlopsParam, kPeakBandwidthParam},
    .applies = HasCompilerOps,
    .run = Run,
    .reads_only_summary = true,
    .applies_to_summary = KeepsCompilerOps,
    .served = {.alias = "hlo_op_stats"},
    .readable = {.columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::hlo_stats
