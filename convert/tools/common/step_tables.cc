#include "convert/tools/common/step_tables.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace xplainer::tools {
namespace {

using tensorflow::profiler::BottleneckAnalysis;
using tensorflow::profiler::InputPipelineAnalysisResult;
using tensorflow::profiler::StepSummary;
using tensorflow::profiler::TpuStep;
using Breakdown = tensorflow::profiler::GenericStepTimeBreakdown;
using Details = tensorflow::profiler::PerGenericStepDetails;

std::string Fixed(double value, int decimals) {
  // TensorFlow stored a NaN, with its sign bit set, as the deviation of a single step.
  return std::isnan(value) ? "nan" : absl::StrFormat("%.*f", decimals, value);
}

struct StepPart {
  const char* column_id;
  const char* label;
  const char* short_label;
  const char* property_stem;
  std::function<double(const Details&)> time_ms;
  const StepSummary& (Breakdown::*summary)() const;
};

std::vector<StepPart> StepParts() {
  return {
      {"deviceComputeTimeMs", "Device compute", "Device compute", "device_compute",
       &Details::device_compute_ms, &Breakdown::device_compute_ms_summary},
      {"deviceToDeviceTimeMs", "Device to device", "Device to device", "device_to_device",
       &Details::device_to_device_ms, &Breakdown::device_to_device_ms_summary},
      {"deviceCollectivesTimeMs", "Device collective communication", "Device collectives",
       "device_collectives", &Details::device_collectives_ms,
       &Breakdown::device_collectives_ms_summary},
      {"hostComputeTimeMs", "Host compute", "Host compute", "host_compute",
       &Details::host_compute_ms, &Breakdown::host_compute_ms_summary},
      {"kernelLaunchTimeMs", "Kernel launch", "Kernel launch", "kernel_launch",
       &Details::host_prepare_ms, &Breakdown::host_prepare_ms_summary},
      {"infeedTimeMs", "Input", "Input", "infeed",
       [](const Details& step) { return step.host_wait_input_ms() + step.host_to_device_ms(); },
       &Breakdown::input_ms_summary},
      {"outfeedTimeMs", "Output", "Output", "outfeed", &Details::output_ms,
       &Breakdown::output_ms_summary},
      {"compileTimeMs", "Compilation", "Compilation", "compile", &Details::host_compile_ms,
       &Breakdown::host_compile_ms_summary},
      {"otherTimeMs", "All others", "All others", "other", &Details::unknown_time_ms,
       &Breakdown::unknown_time_ms_summary},
  };
}

std::string StepLabel(const Details& step) {
  return step.step_name().empty() ? absl::StrCat(step.step_number()) : step.step_name();
}

std::string Tooltip(const Details& step, const std::vector<StepPart>& parts) {
  std::string text =
      absl::StrFormat("Step %s, duration: %.2f ms", StepLabel(step), step.step_time_ms());
  for (const StepPart& part : std::views::reverse(parts)) {
    absl::StrAppendFormat(&text, "\n-%s: %.2f ms", part.short_label, part.time_ms(step));
  }
  return text;
}

void AddSummary(std::string_view prefix, const StepSummary& summary, int decimals,
                emit::Table& table) {
  table.properties[absl::StrCat(prefix, "average")] = Fixed(summary.average(), decimals);
  table.properties[absl::StrCat(prefix, "standard_deviation")] =
      Fixed(summary.standard_deviation(), decimals);
  table.properties[absl::StrCat(prefix, "minimum")] = Fixed(summary.minimum(), decimals);
  table.properties[absl::StrCat(prefix, "maximum")] = Fixed(summary.maximum(), decimals);
}

Details InGenericForm(const TpuStep& step) {
  Details details;
  details.set_step_name(absl::StrCat(step.step_number()));
  details.set_device_compute_ms(step.compute_ms() + step.scv0_compute_ms());
  details.set_host_wait_input_ms(step.infeed_ms());
  details.set_output_ms(step.outfeed_ms());
  details.set_unknown_time_ms(step.host_transfer_ms() + step.idle_ms());
  details.set_step_time_ms(details.device_compute_ms() + step.infeed_ms() + step.outfeed_ms() +
                           details.unknown_time_ms());
  return details;
}

// A TPU's result has the means of the parts, but not their deviations.
void AddPartSummaries(const InputPipelineAnalysisResult& result, emit::Table& table) {
  const auto breakdown = Unpacked<Breakdown>(result.step_time_breakdown());
  const Details tpu_mean = InGenericForm(result.tpu_steps().mean());
  for (const StepPart& part : StepParts()) {
    const StepSummary& summary = (breakdown.*part.summary)();
    const std::string stem = absl::StrCat(part.property_stem, "_time_ms_");
    table.properties[stem + "avg"] =
        Fixed(result.tag() ? part.time_ms(tpu_mean) : summary.average(), 1);
    if (!result.tag()) table.properties[stem + "sdv"] = Fixed(summary.standard_deviation(), 1);
  }
}

emit::Table GenericSteps(const InputPipelineAnalysisResult& result,
                         const BottleneckAnalysis& verdict, emit::Dialect dialect) {
  const bool today = dialect == emit::Dialect::kToday;
  const std::vector<StepPart> parts = StepParts();
  emit::Columns<Details> columns = {{"stepnum", "Step number", StepLabel}};
  for (const StepPart& part : parts) {
    columns.emplace_back(part.column_id, today ? part.label : part.short_label, part.time_ms);
  }
  columns.emplace_back(
      "tooltip", "tooltip", [parts](const Details& step) { return Tooltip(step, parts); },
      "tooltip");
  if (today) columns.emplace_back("stepTimeMs", "Step time", &Details::step_time_ms);

  std::vector<Details> steps;
  for (const auto& packed : result.step_details()) steps.push_back(Unpacked<Details>(packed));
  for (const TpuStep& step : result.tpu_steps().steps()) steps.push_back(InGenericForm(step));
  emit::Table table = emit::Table::Of(std::move(steps), std::move(columns));
  AddSummary("steptime_ms_", result.step_time_summary(), 1, table);
  AddPartSummaries(result, table);
  table.properties.insert({
      {"device_collectives_bottleneck", verdict.device_collectives_classification()},
      {"device_collectives_statement", verdict.device_collectives_statement()},
      {"kernel_launch_bottleneck", verdict.kernel_launch_classification()},
      {"kernel_launch_statement", verdict.kernel_launch_statement()},
      {"all_other_bottleneck", verdict.all_other_classification()},
      {"all_other_statement", verdict.all_other_statement()},
  });
  return table;
}

std::string TpuTooltip(const TpuStep& step) {
  const double step_ms = step.compute_ms() + step.scv0_compute_ms() + step.infeed_ms() +
                         step.outfeed_ms() + step.host_transfer_ms() + step.idle_ms();
  return absl::StrFormat("step %d:\nTime waiting for input data = %.3f ms, Step time = %.3f ms",
                         step.step_number(), step.infeed_ms(), step_ms);
}

emit::Table TpuSteps(const InputPipelineAnalysisResult& result) {
  using Step = const TpuStep&;
  const tensorflow::profiler::TpuSteps& steps = result.tpu_steps();
  emit::Columns<TpuStep> columns = {
      {"stepnum", "stepnum", [](Step s) { return absl::StrCat(s.step_number()); }},
      {"tcComputeTimeMs", "TensorCore compute (in ms)", &TpuStep::compute_ms},
      {"scv0ComputeTimeMs", "SparseCoreV0 compute (in ms)", &TpuStep::scv0_compute_ms},
      {"scv0InfeedTimeMs", "SparseCoreV0 input (in ms)", [](Step) { return 0.0; }},
      {"tcInfeedTimeMs", "TensorCore input (in ms)", &TpuStep::infeed_ms},
      {"tcOutfeedTimeMs", "TensorCore output (in ms)", &TpuStep::outfeed_ms},
      {"tcIdleTimeMs", "TensorCore idle (in ms)", &TpuStep::idle_ms},
      {"hostTransferTimeMs", "Host transfer (in ms)", &TpuStep::host_transfer_ms},
      {"tooltip", "tooltip", TpuTooltip, "tooltip"},
      {"infeedPercentAverage", "% step time waiting for input data",
       [](Step s) { return s.infeed_percent().average(); }},
      {"infeedPercentMin", "Infeed percent min",
       [](Step s) { return s.infeed_percent().minimum(); }, "interval"},
      {"infeedPercentMax", "Infeed percent max",
       [](Step s) { return s.infeed_percent().maximum(); }, "interval"},
  };
  // The first generation of SparseCore has no plane of its own; later ones replace its columns.
  if (steps.has_sparse_cores()) {
    std::erase_if(columns, [](const auto& column) { return column.header.id.starts_with("scv0"); });
  }
  emit::Table table = emit::Table::Of(steps.steps(), std::move(columns));
  AddSummary("steptime_ms_", result.step_time_summary(), 2, table);
  AddSummary("infeed_percent_", result.input_percent_summary(), 1, table);
  table.properties["output_conclusion"] = steps.output_statement();

  Step mean = steps.mean();
  const auto add_mean = [&](std::string_view stem, double time_ms, int decimals = 2) {
    table.properties[absl::StrCat(stem, "_ms_average")] = Fixed(time_ms, decimals);
  };
  add_mean("tc_compute", mean.compute_ms());
  add_mean("tc_infeed", mean.infeed_ms());
  add_mean("tc_outfeed", mean.outfeed_ms());
  add_mean("tc_idle", mean.idle_ms());
  add_mean("tc_active", mean.active_ms());
  add_mean("host_transfer", mean.host_transfer_ms());
  add_mean("active_steptime", std::max(mean.active_ms(), mean.sparse_core_active_ms()));
  if (!steps.has_sparse_cores()) {
    add_mean("scv0_compute", mean.scv0_compute_ms());
    add_mean("scv0_infeed", 0);
  } else if (steps.has_sparse_core_steps()) {
    add_mean("sc_compute", mean.sparse_core_compute_ms());
    add_mean("sc_infeed", 0);
    add_mean("sc_outfeed", 0);
    add_mean("sc_idle", mean.sparse_core_idle_ms());
    add_mean("sc_active", mean.sparse_core_active_ms());
    add_mean("sc_step_time", mean.sparse_core_step_ms(), 1);
  }
  return table;
}

// The chart draws the columns up to and including the tooltip.
std::string ChartColumnIds(const emit::Table& table) {
  const auto tooltip = std::ranges::find(table.columns, "tooltip", &emit::ColumnHeader::id);
  return absl::StrJoin(
      table.columns.begin(), tooltip + 1, ",",
      [](std::string* out, const emit::ColumnHeader& column) { *out += column.id; });
}

// The means, spreads and extremes of no steps are not 0.
void MarkFiguresUnknown(emit::Table& table) {
  for (auto& [name, value] : table.properties) {
    if (absl::StrContains(name, "_ms_") || absl::StrContains(name, "_percent_")) value = "unknown";
  }
}

}  // namespace

emit::Table StepTimeTable(const InputPipelineAnalysisResult& result, emit::Dialect dialect) {
  const bool today = dialect == emit::Dialect::kToday;
  const auto verdict = Unpacked<BottleneckAnalysis>(result.recommendation().bottleneck_analysis());
  emit::Table table =
      result.tag() && today ? TpuSteps(result) : GenericSteps(result, verdict, dialect);
  // In the layout of 2021, a result of TensorFlow's reads as it did then. It never has this class.
  const bool is_ours = verdict.all_other_classification() == "unknown";
  if (table.row_count == 0 && (today || is_ours)) MarkFiguresUnknown(table);
  if (today) table.properties["step_time_graph_column_ids"] = ChartColumnIds(table);
  table.properties.insert({
      {"hardware_type", result.hardware_type()},
      {"input_conclusion", verdict.input_statement()},
      {"summary_nextstep", result.recommendation().summary_next_step()},
  });
  return table;
}

emit::Table DiagnosticsTable(const tensorflow::profiler::Diagnostics& diagnostics,
                             emit::Dialect dialect) {
  const bool today = dialect == emit::Dialect::kToday;
  using Message = std::pair<std::string, std::string>;
  std::vector<Message> messages;
  for (const std::string& text : diagnostics.info()) messages.emplace_back("INFO", text);
  for (const std::string& text : diagnostics.warnings()) messages.emplace_back("WARNING", text);
  for (const std::string& text : diagnostics.errors()) messages.emplace_back("ERROR", text);
  return emit::Table::Of<Message>(std::move(messages),
                                  {{"severity", today ? "Severity" : "severity", &Message::first},
                                   {"message", today ? "Message" : "message", &Message::second}});
}

}  // namespace xplainer::tools
