#include <algorithm>
#include <ranges>

#include "convert/explain/shape_costs.h"
#include "convert/render/explaining.h"
#include "convert/render/work_forms.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::render {
namespace {

constexpr size_t kMostListed = 100;
// op_shapes has them all.
constexpr size_t kMostShapesListed = 20;

void WriteLayers(const explain::AcrossLayers& cost, bool with_runs, emit::JsonWriter& json) {
  json.Key("layers").BeginArray();
  for (const explain::OpCost& layer : cost.layers) {
    json.BeginObject().Key("scope").Text(layer.scope).Key("ms").Double(layer.ms);
    if (with_runs) json.Key("runs_per_step").Double(layer.runs);
    json.EndObject();
  }
  json.EndArray();
}

void WriteOpAcrossLayers(const explain::AcrossLayers& cost, emit::JsonWriter& json) {
  const explain::OpCost& op = cost.total;
  json.BeginObject().Key("op").Text(op.op).Key("scope").Text(op.scope).Key("name").Text(op.name);
  if (!op.source.empty()) json.Key("source").Text(op.source);
  json.Key("ms").Double(op.ms).Key("runs_per_step").Double(op.runs);
  WriteLayers(cost, true, json);
  json.EndObject();
}

void WriteShape(const explain::ShapeCost& cost, int steps, emit::JsonWriter& json) {
  json.BeginObject().Key("kind").Text(vocabulary::KindName(cost.kind)).Key("op").Text(cost.op);
  json.Key("shapes").Text(cost.shape->shapes()).Key("dtype").Text(cost.shape->dtype());
  json.Key("ms")
      .Double(Share(cost.time_ms, steps))
      .Key("calls_per_step")
      .Double(Share(cost.calls, steps));
  json.Key("tflops").DoubleOrNull(cost.tflops()).Key("gb_per_s").DoubleOrNull(cost.gb_per_s());
  json.Key("efficiency").DoubleOrNull(cost.efficiency()).EndObject();
}

void WritePeaks(const Hardware& hardware, emit::JsonWriter& json) {
  const auto known = [](double peak) { return peak > 0 ? std::optional(peak) : std::nullopt; };
  json.Key("peak_tflops").DoubleOrNull(known(hardware.peak_gflops_per_s() / 1e3));
  json.Key("peak_hbm_gb_per_s").DoubleOrNull(known(hardware.peak_hbm_gb_per_s()));
}

}  // namespace

void WriteUtilizationKeys(const explain::Utilization& use, emit::JsonWriter& json) {
  json.Key("kinds");
  if (use.kind_ms) {
    json.BeginArray();
    for (const auto& [kind, ms] : use.Kinds()) {
      json.BeginObject()
          .Key("name")
          .Text(vocabulary::KindName(kind))
          .Key("ms")
          .Double(ms)
          .EndObject();
    }
    json.EndArray();
  } else {
    json.Null();
  }
  json.Key("flops").DoubleOrNull(use.flops).Key("flops_are_stated").Bool(use.flops_are_stated);
  json.Key("mfu").DoubleOrNull(use.mfu).Key("coverage").DoubleOrNull(use.coverage).Key("mfu_bound");
  use.mfu && (use.is_lower_bound || use.is_upper_bound)
      ? json.Text(use.is_lower_bound ? "lower" : "upper")
      : json.Null();
  json.Key("recomputed_flops").DoubleOrNull(use.recomputed_flops);
  json.Key("mfu_without_recompute").DoubleOrNull(use.mfu_without_recompute);
  json.Key("mfu_caveat").TextOrNull(use.caveat);
  json.Key("kernel_efficiency").DoubleOrNull(use.kernel_efficiency);
  json.Key("bandwidth_share").DoubleOrNull(use.bandwidth_share);
}

void WriteWorkKeys(const explain::Explanation& explanation, emit::JsonWriter& json) {
  const job::HostRun& lead = explanation.job.lead();
  WriteUtilizationKeys(explanation.utilization, json.Key("work").BeginObject());
  WritePeaks(lead.host->hardware(), json);
  WritePassesJson(explanation.job, json.Key("passes"));
  WriteLoopsJson(explanation, json.Key("loops"));
  json.EndObject().Key("main_scopes").BeginArray();
  for (const explain::AcrossLayers& scope :
       explanation.layered.scopes | std::views::take(kMostListed)) {
    json.BeginObject().Key("scope").Text(scope.total.scope).Key("ms").Double(scope.total.ms);
    WriteLayers(scope, false, json);
    json.EndObject();
  }
  json.EndArray().Key("ops").BeginArray();
  for (const explain::AcrossLayers& op : explanation.layered.ops | std::views::take(kMostListed)) {
    WriteOpAcrossLayers(op, json);
  }
  json.EndArray().Key("kernels").BeginArray();
  const std::vector<explain::KernelCost> kernels = explain::KernelCosts(lead);
  for (const explain::KernelCost& kernel : kernels | std::views::take(kMostListed)) {
    json.BeginObject().Key("name").Text(kernel.name).Key("kind");
    explanation.utilization.kind_ms ? json.Text(vocabulary::KindName(kernel.kind)) : json.Null();
    json.Key("ms").Double(kernel.ms).Key("runs_per_step").Double(kernel.runs).EndObject();
  }
  json.EndArray().Key("shapes").BeginArray();
  for (const explain::ShapeCost& cost : explain::CostliestShapes(lead, kMostShapesListed)) {
    WriteShape(cost, lead.delays.steps_size(), json);
  }
  json.EndArray();
}

}  // namespace xplainer::render
