#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/analysis/results/messages.h"
#include "convert/analysis/results/overview.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/step_tables.h"

namespace xplainer {
namespace {

using tensorflow::profiler::OverviewPage;
using tensorflow::profiler::OverviewPageAnalysis;
using tensorflow::profiler::OverviewTfOp;
using Properties = decltype(Table::properties);

std::string Percent(double value) {
  return value < 0 ? "unknown" : absl::StrFormat("%.1f%%", value);
}

void AddTpuStepMeans(const tensorflow::profiler::TpuSteps& steps, Properties& properties) {
  if (steps.steps().empty()) return;
  const tensorflow::profiler::TpuStep& mean = steps.mean();
  properties["tc_active_ms_average"] = absl::StrFormat("%.2f", mean.active_ms());
  properties["active_steptime_ms_average"] =
      absl::StrFormat("%.2f", std::max(mean.active_ms(), mean.sparse_core_active_ms()));
  if (!steps.has_sparse_core_steps()) return;
  properties.insert({
      {"sc_active_ms_average", absl::StrFormat("%.2f", mean.sparse_core_active_ms())},
      {"sc_idle_time_avg", absl::StrFormat("%.1f", mean.sparse_core_idle_ms())},
      {"sc_infeed_time_avg", "0.0"},
      {"sc_outfeed_time_avg", "0.0"},
      {"sc_steptime_average", absl::StrFormat("%.1f", mean.sparse_core_step_ms())},
  });
}

// XProf's page reads these for a CPU too, though it shows them only for a TPU.
void AddTpuProperties(const OverviewPage& page, Properties& properties) {
  const OverviewPageAnalysis& analysis = page.analysis();
  properties.insert({
      {"device_idle_time_percent", Percent(analysis.device_idle_time_percent())},
      {"host_idle_time_percent", Percent(analysis.host_idle_time_percent())},
      {"device_duty_cycle_percent", Percent(analysis.device_duty_cycle_percent())},
      {"device_duty_cycle_high_confidence_percent", Percent(analysis.device_duty_cycle_percent())},
  });
  if (analysis.has_flop_rate_utilization_relative_to_roofline_percent()) {
    properties["flop_rate_utilization_relative_to_roofline"] =
        Percent(analysis.flop_rate_utilization_relative_to_roofline_percent());
  }
  if (analysis.has_memory_bw_utilization_relative_to_hw_limit_percent()) {
    properties["memory_bw_utilization_relative_to_hw_limit"] =
        Percent(analysis.memory_bw_utilization_relative_to_hw_limit_percent());
  }
  if (!page.input_analysis().tag()) return;
  properties["idle_time_high_confidence_ps"] =
      absl::StrFormat("%g", static_cast<double>(analysis.device_inactive_ps()));
  AddTpuStepMeans(page.input_analysis().tpu_steps(), properties);
}

Table AnalysisTable(const OverviewPage& page) {
  const OverviewPageAnalysis& analysis = page.analysis();
  const bool on_gpu = page.input_analysis().hardware_type() == "GPU";
  Columns<OverviewTfOp> columns = {
      {"selfTimePercent", "Time (%)", &OverviewTfOp::self_time_fraction},
      {"cumulativeTimePercent", "Cumulative time (%)", &OverviewTfOp::cumulative_time_fraction},
      {"category", "Category", &OverviewTfOp::category},
      {"operation", "Operation", &OverviewTfOp::name},
      {"flopRate", on_gpu ? "GFLOPs/Sec" : "Bf16 Normalized Flop Rate(GFLOPs/Sec)",
       &OverviewTfOp::has_flop_rate, &OverviewTfOp::flop_rate},
  };
  if (on_gpu) {
    columns.emplace_back("tcEligibility", "TensorCore eligibility",
                         &OverviewTfOp::is_op_tensorcore_eligible);
    columns.emplace_back("tcUtilization", "Op is using TensorCore",
                         &OverviewTfOp::is_op_using_tensorcore);
  }
  Table table = Table::Of(analysis.top_device_ops(), std::move(columns));
  table.properties = {
      {"host_tf_op_percent", Percent(analysis.host_tf_op_percent())},
      {"device_tf_op_percent", Percent(analysis.device_tf_op_percent())},
      {"host_op_time_eager_percent", Percent(analysis.host_op_time_eager_percent())},
      {"device_op_time_eager_percent", Percent(analysis.device_op_time_eager_percent())},
      {"mxu_utilization_percent", Percent(analysis.mxu_utilization_percent())},
      {"hbm_utilization_percent", Percent(analysis.hbm_utilization_percent())},
      {"hardware_utilization_unavailable",
       analysis.has_mxu_utilization_percent() ? "false" : "true"},
      {"host_trace_level", absl::StrCat(analysis.host_trace_level())},
      {"remark_text", analysis.remark_text()},
      {"remark_color", analysis.remark_color()},
  };
  if (on_gpu) {
    table.properties["device_compute_16bit_percent"] =
        Percent(analysis.device_compute_16bit_percent());
    table.properties["device_compute_32bit_percent"] =
        Percent(analysis.device_compute_32bit_percent());
  } else {
    AddTpuProperties(page, table.properties);
  }
  return table;
}

Table EnvironmentTable(const tensorflow::profiler::OverviewPageRunEnvironment& environment) {
  using Job = tensorflow::profiler::OverviewPageHostDependentJobInfo;
  const Columns<Job> columns = {
      {"host_id", "host_id", &Job::host_id},
      {"command_line", "command_line", &Job::command_line},
      {"start_time", "start_time", [](const Job& job) { return absl::StrCat(job.start_time()); }},
      {"bns_address", "bns_address", &Job::bns_address},
  };
  Table table = Table::Of(environment.host_dependent_job_info(), columns);
  const int tasks_per_host = environment.task_count() / std::max(environment.host_count(), 1);
  table.properties = {
      {"host_count", absl::StrCat(environment.host_count())},
      {"task_count",
       absl::StrFormat("%d (num tasks per host = %d)", environment.task_count(), tasks_per_host)},
      {"device_type", environment.device_type()},
      {"device_core_count", absl::StrCat(environment.device_core_count())},
      {"is_training", environment.is_training() ? "true" : "false"},
  };
  return table;
}

Table RecommendationTable(const tensorflow::profiler::OverviewPageRecommendation& advice) {
  struct Tip {
    std::string_view type;
    std::string_view link;
    std::string_view heading;
  };
  std::vector<Tip> tips;
  const auto add = [&](std::string_view type, const auto& list, std::string_view heading) {
    for (const auto& tip : list) tips.push_back({type, tip.link(), heading});
  };
  add("faq", advice.faq_tips(), "About these figures");
  add("host", advice.host_tips(), "If the host is the limit");
  add("device", advice.device_tips(), "If the device is the limit");
  add("doc", advice.documentation_tips(), "Further reading");
  Table table = Table::Of<Tip>(std::move(tips), {{"tip_type", "tip_type", &Tip::type},
                                                 {"link", "link", &Tip::link},
                                                 {"description", "description", &Tip::heading}});
  const auto generic =
      Unpacked<tensorflow::profiler::GenericRecommendation>(advice.recommendation());
  std::string other_side;
  if (advice.bottleneck() == "host") other_side = "device";
  if (advice.bottleneck() == "device") other_side = "host";
  table.properties = {
      {"bottleneck", advice.bottleneck()},
      {"statement", advice.statement()},
      {"non_bottleneck_tip_types", other_side},
      {"device_collectives_bottleneck", generic.device_collectives_bottleneck()},
      {"device_collectives_statement", generic.device_collectives_statement()},
      {"kernel_launch_bottleneck", generic.kernel_launch_bottleneck()},
      {"kernel_launch_statement", generic.kernel_launch_statement()},
      {"all_other_bottleneck", generic.all_other_bottleneck()},
      {"all_other_statement", generic.all_other_statement()},
      {"precision_statement", generic.precision_statement()},
  };
  return table;
}

// Its rows are the requests of a model server.
Table LatencyTable() {
  return {.columns = {{"percentile", "percentile", ColumnHeader::Type::kString},
                      {"hostTimeMs", "Host time (in ms)"},
                      {"deviceTimeMs", "Device time (in ms)"},
                      {"communicationTimeMs", "Host-device communication time (in ms)"},
                      {"totalTimeMs", "Total latency (in ms)"}}};
}

Answer Run(const Request& request) {
  const auto summary = request.session.Summarize(kKernelsPart | kOpsPart | kStepsPart);
  const auto page = std::make_shared<const OverviewPage>(Overview(*summary));
  Answer answer = Answer::TableArray(
      {AnalysisTable(*page), StepTimeTable(page->input_analysis()),
       EnvironmentTable(page->run_environment()), RecommendationTable(page->recommendation()),
       LatencyTable(), Table{.is_placeholder = true}, DiagnosticsTable(page->diagnostics())},
      page);
  answer.notes = MessageLines(page->diagnostics());
  return answer;
}

const RegisteredTool kTool({
    .name = "overview_page",
    .description = "Step times by part, the top ops and a verdict",
    .run = Run,
});

}  // namespace
}  // namespace xplainer
