#include "convert/tools/op_views.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "convert/analysis/results/messages.h"
#include "convert/analysis/summary/hardware.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

std::optional<double> Peak(const Params& params, std::string_view name) {
  const std::optional<double> peak = params.Double(name);
  if (peak && (!std::isfinite(*peak) || *peak <= 0)) {
    throw UsageError(absl::StrCat("parameter ", name, " must be a positive number"));
  }
  return peak;
}

}  // namespace

Hardware RequestedHardware(const Summary& summary, const Params& params) {
  Hardware hardware = CombinedHardware(summary);
  if (const auto teraflops = Peak(params, kPeakFlopsParam)) {
    // The other precisions keep their ratio to it.
    for (auto& [precision, peak] : *hardware.mutable_gflops_per_s_by_precision()) {
      peak *= *teraflops * 1e3 / hardware.peak_gflops_per_s();
    }
    hardware.set_peak_gflops_per_s(*teraflops * 1e3);
  }
  if (const auto bandwidth = Peak(params, kPeakBandwidthParam)) {
    hardware.set_peak_hbm_gb_per_s(*bandwidth);
  }
  return hardware;
}

bool HasCompilerOps(const Capture& capture) {
  const bool has_tpu = capture.Has(PlaneKind::kTensorCore);
  if (has_tpu || capture.Has(PlaneKind::kGpu)) {
    return std::ranges::any_of(capture.Planes(has_tpu ? PlaneKind::kTensorCore : PlaneKind::kGpu),
                               [](const Plane* plane) { return plane->events.size() > 0; });
  }
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  return host != nullptr && std::ranges::any_of(host->lines, [](const Line& line) {
           return (line.keys & MaskOf(StatKey::kHloOp)) != 0;
         });
}

OpView::OpView(const Request& request, SummaryParts parts)
    : summary(request.session.Summarize(parts)),
      ops(*summary, RequestedHardware(*summary, request.params)) {}

std::vector<std::string> OpView::Notes() const {
  std::vector<std::string> notes = MessageLines(*summary);
  std::ranges::move(ops.Warnings(), std::back_inserter(notes));
  return notes;
}

Columns<OpRow> TimeColumns(std::string occurrences_label, std::string time_label,
                           double share_scale) {
  using Row = const OpRow&;
  return {
      {"occurrences", std::move(occurrences_label), [](Row row) { return row.op->occurrences(); }},
      {"total_time", std::move(time_label), &OpRow::time_us},
      {"avg_time", "Avg. time (us)", &OpRow::mean_time_us},
      {"total_self_time", "Total self time (us)",
       [](Row row) { return PsToUs(row.op->self_time_ps()); }},
      {"avg_self_time", "Avg. self time (us)",
       [](Row row) { return Share(PsToUs(row.op->self_time_ps()), row.op->occurrences()); }},
      {"total_self_time_percent", "Total self time (%)",
       [=](Row row) { return share_scale * row.self_time_share; }},
      {"cumulative_total_self_time_percent", "Cumulative total self time (%)",
       [=](Row row) { return share_scale * row.cumulative_share; }},
  };
}

Column<OpRow> DmaStallColumn() {
  return {"dma_stall_percent", "%time stalled by DMA",
          [](const OpRow& row) { return Share(row.op->dma_stall_ps(), row.op->time_ps()); }};
}

Column<OpRow> BandwidthColumn(std::string id, std::string label, Memory memory) {
  return {std::move(id), std::move(label),
          [memory](const OpRow& row) { return row.rates.gib_per_s(memory); }};
}

Table OpRowTable(std::vector<OpRow> rows, Columns<OpRow> columns,
                 std::shared_ptr<const OpView> view) {
  Table table = Table::Of(std::move(rows), std::move(columns));
  table.owner = std::move(view);
  return table;
}

}  // namespace xplainer
