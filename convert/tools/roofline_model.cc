#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/tools/common/module_choice.h"
#include "convert/tools/common/op_views.h"
#include "convert/tools/common/step_tables.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/step_diagnostics.h"
#include "xspace/link/ops.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::tools::roofline_model {
namespace {

using OpLine = const xprof::OpRow&;

struct MemoryName {
  xprof::Memory memory;
  std::string_view id;
  std::string_view label;
};
constexpr MemoryName kMemories[] = {{xprof::kHbm, "hbm", "HBM"},
                                    {xprof::kCmemRead, "cmem_read", "CMEM Read"},
                                    {xprof::kCmemWrite, "cmem_write", "CMEM Write"},
                                    {xprof::kVmemRead, "vmem_read", "VMEM Read"},
                                    {xprof::kVmemWrite, "vmem_write", "VMEM Write"}};

// A column for each memory. On a GPU the last is that of shared memory, whose traffic is unknown.
void AddMemoryColumns(bool on_gpu, std::string_view id_end, std::string_view label_end,
                      std::optional<double> (xprof::Rates::*figure)(xprof::Memory) const,
                      emit::Columns<xprof::OpRow>& columns) {
  for (const auto& [memory, id, label] : kMemories) {
    if (on_gpu && memory != xprof::kHbm && memory != xprof::kVmemWrite) continue;
    const bool is_shared = on_gpu && memory == xprof::kVmemWrite;
    columns.emplace_back(
        absl::StrCat(id, id_end), absl::StrCat(is_shared ? "SHM/L1" : label, label_end),
        [=](OpLine row) { return is_shared ? std::nullopt : (row.rates.*figure)(memory); });
  }
}

std::optional<double> OptimalGflopsPerS(OpLine row) {
  const std::optional<double> share = row.rates.roofline_share();
  return share ? std::optional(Share(*row.rates.gflops_per_s(), *share)) : std::nullopt;
}

emit::Columns<xprof::OpRow> RooflineColumns(const Hardware& hardware) {
  const bool on_gpu = hardware.type() == Hardware::GPU;
  emit::Columns<xprof::OpRow> columns = {
      {"step", "Step", &xprof::OpRow::step},
      {"rank", "Rank", &xprof::OpRow::rank},
      {"category", "Category", [](OpLine row) { return xprof::ShownCategory(*row.op); }},
      {"operation", "Operation", [](OpLine row) { return std::string_view(row.op->name()); }},
  };
  const auto add = [&](const emit::Columns<xprof::OpRow>& more) {
    columns.insert(columns.end(), more.begin(), more.end());
  };
  add(TimeColumns("# Occurrences", "Total Time (us)", 1));
  if (!on_gpu) add({DmaStallColumn()});
  add({{"measured_flop_rate", "Normalized FLOP Rate (GFLOP/s)",
        [](OpLine row) { return row.rates.gflops_per_s(); }},
       {"model_flop_rate", "Model FLOP Rate (GFLOP/s)",
        [](OpLine row) { return row.rates.model_gflops_per_s(); }},
       {"measured_memory_bw", "Memory BW (GiB/s)",
        [](OpLine row) { return row.rates.gib_per_s(); }}});
  AddMemoryColumns(on_gpu, "_bw", " BW (GiB/s)", &xprof::Rates::gib_per_s, columns);
  add({{"operational_intensity", "Operational Intensity (FLOP/Byte)",
        [](OpLine row) { return row.rates.intensity(); }}});
  AddMemoryColumns(on_gpu, "_operational_intensity", " Operational Intensity (FLOP/Byte)",
                   &xprof::Rates::intensity, columns);
  const int cores = std::max(hardware.core_count(), 1);
  add({
      {"bottleneck_operational_intensity", "Bottleneck Operational Intensity (FLOP/Byte)",
       [](OpLine row) { return row.rates.bottleneck_intensity(); }},
      {"bound_by", "Bound by", [](OpLine row) { return row.rates.bound_by(); }},
      {"total_time_per_core", "Total Time per core (us)",
       [cores](OpLine row) {
         return row.time_us ? std::optional(*row.time_us / cores) : std::nullopt;
       }},
      {"total_time_in_percentage", "Total Time (%)", &xprof::OpRow::time_share},
      {"optimal_flop_rate", "Optimal FLOP Rate (GFLOP/s)", OptimalGflopsPerS},
      {"roofline_efficiency", "Roofline efficiency (%)",
       [](OpLine row) { return row.rates.roofline_share(); }},
      {"compute_efficiency", "FLOP Rate / Peak (%)",
       [](OpLine row) { return row.rates.compute_share(); }},
      {"max_mem_bw_utilization", "Max memory BW utilization (among supported memories) (%)",
       [](OpLine row) { return row.rates.largest_memory_share(); }},
      {"include_infeed_outfeed", "Include Infeed/Outfeed", &xprof::OpRow::includes_feeds},
      {"hlo_module_id", "Program ID",
       [](OpLine row) { return absl::StrCat(row.op->program_id()); }},
      {"source_info", "Source Info", [](OpLine row) { return xprof::SourceCell(*row.op); }},
  });
  return columns;
}

// A peak that is unknown is absent; that of a memory which the chip lacks is 0.
std::map<std::string, std::string> PeakProperties(const xprof::CompilerOps& ops) {
  const Hardware& hardware = ops.hardware;
  std::map<std::string, std::string> properties = {{"device_type", hardware.device_type()}};
  const auto set = [&](const std::string& key, double value) {
    properties[key] = absl::StrFormat("%g", value);
  };
  const auto set_memory = [&](std::string_view id, double gb_per_s) {
    set(absl::StrCat("peak_", id, "_bw"), gb_per_s / xprof::kGbPerGib);
    if (!hardware.has_peak_gflops_per_s()) return;
    set(absl::StrCat(id, "_ridge_point"), Share(hardware.peak_gflops_per_s(), gb_per_s));
  };
  if (hardware.has_peak_gflops_per_s()) set("peak_flop_rate", hardware.peak_gflops_per_s());
  if (hardware.has_peak_hbm_gb_per_s()) set_memory("hbm", hardware.peak_hbm_gb_per_s());
  if (hardware.type() == Hardware::GPU) {
    if (hardware.has_peak_sram_write_gb_per_s())
      set_memory("vmem_write", hardware.peak_sram_write_gb_per_s());
    for (const auto& [precision, peak] : hardware.gflops_per_s_by_precision()) {
      set("peak_flop_rate_" + precision, peak);
    }
    return properties;
  }
  for (const auto& [memory, id, label] : kMemories) {
    if (memory != xprof::kHbm) set_memory(id, xprof::PeakGbPerS(hardware, memory).value_or(0));
  }
  set("megacore", hardware.has_megacore() ? 1 : 0);
  set("has_cmem", hardware.has_peak_cmem_read_gb_per_s() ? 1 : 0);
  set("has_merged_vmem", hardware.has_merged_vmem() ? 1 : 0);
  set("time_scale_multiplier", ops.time_scale);
  return properties;
}

Answer Run(const Request& request) {
  const auto view =
      std::make_shared<const OpView>(request, summary::kInstructionsPart | summary::kStepCostsPart);
  const Summary& summary = *view->summary;
  const job::Job job(view->summary);
  emit::Table table =
      OpRowTable(xprof::RooflineRows(job, view->ops), RooflineColumns(view->ops.hardware), view);
  table.properties = PeakProperties(view->ops);

  tensorflow::profiler::Diagnostics diagnostics = xprof::CaptureDiagnostics(summary);
  if (view->ops.hardware.type() == Hardware::TPU) {
    diagnostics.MergeFrom(xprof::StepDiagnostics(job));
  }
  for (const std::string& warning : view->ops.Warnings()) diagnostics.add_warnings(warning);
  Answer answer =
      Answer::TableArray({std::move(table), DiagnosticsTable(diagnostics, emit::Dialect::kToday)});
  answer.notes = xprof::MessageLines(diagnostics);
  return answer;
}

// A GPU's kernels have FLOPs only through their module, or through the shapes of their op.
bool HasOpsWithCosts(const Capture& capture) {
  if (!HasCompilerOps(capture)) return false;
  if (capture.Has(PlaneKind::kTensorCore) || HasModules(capture)) return true;
  for (const run::GpuWork::Device& device : capture.Cached<run::GpuWork>().devices()) {
    const link::OpColumn ops = capture.Cached<link::Ops>().Of(*device.plane);
    const auto has_flops = [&](const run::WorkKind& kind) { return ops.Flops(kind.first_row) > 0; };
    if (std::ranges::any_of(device.kinds, has_flops)) return true;
  }
  return false;
}

bool KeepsOpsWithCosts(const Summary& summary) {
  return std::ranges::any_of(xprof::CompilerOps(summary, {}).ops, &Op::has_flops);
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"operation", "Op"},
    {"step", "Step"},
    {"total_time", "Total us"},
    {"total_self_time_percent", "Self %", emit::UsefulColumn::Content::kFraction},
    {"roofline_efficiency", "Of roofline %", emit::UsefulColumn::Content::kFraction},
    {"bound_by", "Bound by"},
    {"model_flop_rate", "GFLOP/s"},
    {"measured_memory_bw", "GiB/s"},
    {"operational_intensity", "FLOP/byte"},
    {"category", "Category"},
    {"source_info", "Source", emit::UsefulColumn::Content::kHtml},
};

const RegisteredTool kTool({
    .name = "roofline_model",
    .description = "How near each op comes to the chip's peak FLOP rate and bandwidth",
    .params = {kPeakFlopsParam, kPeakBandwidthParam},
    .applies = HasOpsWithCosts,
    .run = Run,
    .reads_only_summary = true,
    .applies_to_summary = KeepsOpsWithCosts,
    .readable = {.columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::roofline_model
