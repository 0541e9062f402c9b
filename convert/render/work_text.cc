#include <algorithm>
#include <ranges>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/explain/shape_costs.h"
#include "convert/render/explaining.h"
#include "convert/render/work_forms.h"
#include "xspace/vocabulary/op_names.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::render {
namespace {

constexpr size_t kOpRows = 4;
constexpr size_t kOtherRows = 3;
// Of all work. Anything smaller gets no row.
constexpr double kLeastRowShare = 0.01;
// The same for shapes and kernels, which divide the ops' time again.
constexpr double kLeastDetailShare = 0.04;

struct CostRow {
  double ms = 0;
  std::string name;
  std::string full_name;  // For when two names would read the same.
};

void AddCostList(std::string_view title, const std::vector<CostRow>& rows, double whole_ms,
                 double least_share, std::string& text) {
  for (const CostRow& row : rows) {
    if (row.ms < least_share * whole_ms) break;
    if (&row == rows.data()) absl::StrAppend(&text, title, "\n");
    const bool is_ambiguous =
        !row.full_name.empty() && std::ranges::count(rows, row.name, &CostRow::name) > 1;
    AddRow(row.ms, whole_ms, is_ambiguous ? row.full_name : row.name, text);
  }
}

// From the last part that it shares with `other`, as far as a row has room.
std::string WhereItDiffers(std::string_view scope, std::string_view other) {
  constexpr size_t kLongestPath = 60;
  const size_t common = std::ranges::mismatch(scope, other).in1 - scope.begin();
  const size_t own = scope.substr(0, common).rfind('/') + 1;
  const size_t start = own < 2 ? 0 : scope.rfind('/', own - 2) + 1;
  const size_t end = std::max(scope.find('/', own), start + kLongestPath >= scope.size()
                                                        ? std::string_view::npos
                                                        : scope.rfind('/', start + kLongestPath));
  const bool is_cut = end != std::string_view::npos;
  return absl::StrCat(start > 0 ? ".../" : "", scope.substr(start, is_cut ? end - start : end),
                      is_cut ? "/..." : "");
}

std::string NameAcrossLayers(const explain::AcrossLayers& cost, std::string_view scope) {
  const explain::OpCost& total = cost.total;
  std::vector<std::string> remarks;
  if (!cost.layers.empty()) remarks.push_back(absl::StrCat(cost.layers.size(), " layers"));
  if (!total.source.empty()) remarks.push_back(total.source.substr(total.source.rfind('/') + 1));
  return absl::StrCat(total.op, total.op.empty() || scope.empty() ? "" : " in ", scope,
                      remarks.empty() ? "" : absl::StrCat(" (", absl::StrJoin(remarks, ", "), ")"));
}

// A long scope is shown by its end, unless another row's ends alike.
std::vector<CostRow> RowsAcrossLayers(std::span<const explain::AcrossLayers> costs, size_t most) {
  costs = costs.first(std::min(costs.size(), most));
  std::vector<CostRow> rows;
  for (const explain::AcrossLayers& cost : costs) {
    const std::string& scope = cost.total.scope;
    const std::string end = vocabulary::PathEnd(scope);
    std::string shown = end;
    std::ptrdiff_t most_common = -1;
    for (const explain::AcrossLayers& other : costs) {
      if (&other == &cost || other.total.op != cost.total.op ||
          vocabulary::PathEnd(other.total.scope) != end)
        continue;
      const std::ptrdiff_t common =
          std::ranges::mismatch(scope, other.total.scope).in1 - scope.begin();
      if (common > most_common) shown = WhereItDiffers(scope, other.total.scope);
      most_common = std::max(most_common, common);
    }
    rows.push_back({cost.total.ms, NameAcrossLayers(cost, shown), NameAcrossLayers(cost, scope)});
  }
  return rows;
}

std::string FigureText(double value) {
  return absl::StrFormat("%.*f", value < 1 ? 2 : value < 100 ? 1 : 0, value);
}

std::string FlopsText(double flops) {
  if (flops >= 1e12) return absl::StrCat(FigureText(flops / 1e12), " TFLOP");
  return flops >= 1e9 ? absl::StrCat(FigureText(flops / 1e9), " GFLOP")
                      : absl::StrCat(FigureText(flops / 1e6), " MFLOP");
}

std::string RateText(const explain::ShapeCost& cost) {
  const bool computes =
      cost.bound() ? cost.bound() == "compute" : vocabulary::IsMatrixKind(cost.kind);
  const std::optional<double> rate = computes ? cost.tflops() : cost.gb_per_s();
  if (!rate) return "";
  std::string text = computes && *rate < 1
                         ? absl::StrCat(": ", FigureText(*rate * 1e3), " GFLOP/s")
                         : absl::StrCat(": ", FigureText(*rate), computes ? " TFLOP/s" : " GB/s");
  if (cost.efficiency())
    absl::StrAppendFormat(&text, ", %.0f%% of roofline", 100 * *cost.efficiency());
  return cost.crosses_host_link ? text + " with the host" : text;
}

std::vector<CostRow> ShapeRows(const job::HostRun& run) {
  std::vector<CostRow> rows;
  for (const explain::ShapeCost& cost : explain::CostliestShapes(run, kOtherRows)) {
    const std::string name = cost.Label() + RateText(cost);
    rows.push_back({Share(cost.time_ms, run.delays.steps_size()), name,
                    absl::StrCat(name, " (", cost.work[0]->name(), ")")});
  }
  return rows;
}

// None where they would repeat the ops.
std::vector<CostRow> KernelRows(const explain::Explanation& explanation) {
  const std::vector<explain::KernelCost> kernels = explain::KernelCosts(explanation.job.lead());
  const auto ops = explanation.layered.ops | std::views::take(kOpRows);
  std::vector<CostRow> rows;
  bool says_more = false;
  for (const explain::KernelCost& kernel : kernels | std::views::take(kOtherRows)) {
    rows.push_back({kernel.ms, kernel.name});
    says_more |= std::ranges::none_of(
        ops, [&](const explain::AcrossLayers& op) { return op.total.op == kernel.name; });
  }
  return says_more ? rows : std::vector<CostRow>();
}

std::string MfuText(const explain::Utilization& use) {
  if (!use.mfu) return "unknown";
  const std::string_view bound = use.is_lower_bound   ? "at least "
                                 : use.is_upper_bound ? "at most "
                                                      : "";
  return absl::StrFormat("%s%.*f%%", bound, *use.mfu < 0.001 ? 3 : 1, 100 * *use.mfu);
}

std::string KindsText(const explain::Utilization& use, double least_share) {
  const std::vector<std::pair<KindOfWork, double>> kinds = use.Kinds();
  double all_ms = 0;
  for (const auto& [kind, ms] : kinds) all_ms += ms;
  std::vector<std::string> shares;
  for (const auto& [kind, ms] : kinds) {
    if (ms >= least_share * all_ms)
      shares.push_back(absl::StrFormat("%s %.0f%%", vocabulary::KindName(kind), 100 * ms / all_ms));
  }
  return absl::StrJoin(shares, ", ");
}

}  // namespace

void AddMfuText(const explain::Utilization& use, std::string_view lead, std::string& text) {
  std::string line = MfuText(use);
  const bool recomputes = use.recomputed_flops.value_or(0) > 0;
  if (recomputes && use.mfu_without_recompute) {
    explain::Utilization without = use;
    without.mfu = use.mfu_without_recompute;
    absl::StrAppend(&line, ", and ", MfuText(without), " without recomputation");
  }
  if (use.flops) {
    absl::StrAppend(&line, use.mfu ? ": " : ", with ", FlopsText(*use.flops),
                    use.flops_are_stated ? " stated" : " executed", " a step");
    if (recomputes) absl::StrAppend(&line, " (", FlopsText(*use.recomputed_flops), " recomputed)");
  }
  if (use.mfu && !use.flops_are_stated) {
    absl::StrAppendFormat(&line, ", at %.0f%% of peak in its kernels (coverage %.0f%%)",
                          100 * *use.kernel_efficiency, 100 * *use.coverage);
  }
  // Work that mostly reads its weights, as a decode does, is better judged by this.
  if (use.bandwidth_share && *use.bandwidth_share > 4 * use.mfu.value_or(0)) {
    absl::StrAppendFormat(&line, "; %.0f%% of the memory's bandwidth is used",
                          100 * *use.bandwidth_share);
  }
  AddWrapped(absl::StrCat(line, ". ", use.CaveatWithOptions()), text, lead);
}

void AddWorkOfKindText(const explain::Utilization& use, std::string& text) {
  if (!use.Kinds().empty()) AddWrapped(KindsText(use, kLeastDetailShare), text, "  Work: ");
  AddMfuText(use, "  MFU ", text);
}

void AddWorkText(const explain::Explanation& explanation, std::string& text) {
  const explain::LayeredCosts& layered = explanation.layered;
  if (layered.ops.empty()) return;
  double all_ms = 0;
  for (const explain::AcrossLayers& op : layered.ops) all_ms += op.total.ms;
  text += "\n";
  if (explanation.utilization.kind_ms) {
    AddWrapped(absl::StrCat(explain::FormatMs(all_ms), ": ",
                            KindsText(explanation.utilization, kLeastRowShare)),
               text, "Work ");
  }
  if (layered.scopes.size() > 1 && layered.scopes[1].total.ms >= kLeastRowShare * all_ms) {
    AddCostList("Costliest scopes", RowsAcrossLayers(layered.scopes, kOtherRows), all_ms,
                kLeastRowShare, text);
  }
  AddCostList("Costliest ops", RowsAcrossLayers(layered.ops, kOpRows), all_ms, kLeastRowShare,
              text);
  AddCostList("Costliest shapes", ShapeRows(explanation.job.lead()), all_ms, kLeastDetailShare,
              text);
  AddCostList("Costliest kernels", KernelRows(explanation), all_ms, kLeastDetailShare, text);
}

}  // namespace xplainer::render
