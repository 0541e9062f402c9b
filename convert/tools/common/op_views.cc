#include "convert/tools/common/op_views.h"

#include <algorithm>

#include "convert/xprof/messages.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::tools {

bool HasCompilerOps(const Capture& capture) {
  if (capture.Has(PlaneKind::kTensorCore)) {
    return std::ranges::any_of(capture.Planes(PlaneKind::kTensorCore),
                               [](const Plane* plane) { return plane->events.size() > 0; });
  }
  if (capture.Has(PlaneKind::kGpu)) return !capture.Cached<run::GpuWork>().empty();
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  return host != nullptr && std::ranges::any_of(host->lines, [](const Line& line) {
           return (line.keys & MaskOf(StatKey::kHloOp)) != 0;
         });
}

bool KeepsCompilerOps(const Summary& summary) {
  return !xprof::CompilerOps(summary, {}).ops.empty();
}

OpView::OpView(const Request& request, summary::SummaryParts parts)
    : summary(request.session.Summarize(parts)),
      ops(*summary, RequestedHardware(*summary, request.params)) {}

std::vector<std::string> OpView::Notes() const {
  std::vector<std::string> notes = xprof::MessageLines(*summary);
  std::ranges::move(ops.Warnings(), std::back_inserter(notes));
  return notes;
}

emit::Columns<xprof::OpRow> TimeColumns(std::string occurrences_label, std::string time_label,
                                        double share_scale) {
  using Row = const xprof::OpRow&;
  return {
      {"occurrences", std::move(occurrences_label), [](Row row) { return row.op->occurrences(); }},
      {"total_time", std::move(time_label), &xprof::OpRow::time_us},
      {"avg_time", "Avg. time (us)", &xprof::OpRow::mean_time_us},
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

emit::Column<xprof::OpRow> DmaStallColumn() {
  return {"dma_stall_percent", "%time stalled by DMA",
          [](const xprof::OpRow& row) { return Share(row.op->dma_stall_ps(), row.op->time_ps()); }};
}

emit::Column<xprof::OpRow> BandwidthColumn(std::string id, std::string label,
                                           xprof::Memory memory) {
  return {std::move(id), std::move(label),
          [memory](const xprof::OpRow& row) { return row.rates.gib_per_s(memory); }};
}

emit::Table OpRowTable(std::vector<xprof::OpRow> rows, emit::Columns<xprof::OpRow> columns,
                       std::shared_ptr<const OpView> view) {
  emit::Table table = emit::Table::Of(std::move(rows), std::move(columns));
  table.owner = std::move(view);
  return table;
}

}  // namespace xplainer::tools
