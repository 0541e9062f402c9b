#include "convert/tools/common/op_views.h"

#include <algorithm>

#include "convert/analysis/results/messages.h"

namespace xplainer {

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
