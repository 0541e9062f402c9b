#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/tools/common/dialect.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/step_tables.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"
#include "xspace/base/text.h"

namespace xplainer::tools::overview_page {
namespace {

using tensorflow::profiler::OverviewPage;
using tensorflow::profiler::OverviewPageAnalysis;
using tensorflow::profiler::OverviewTfOp;
using Properties = decltype(emit::Table::properties);

std::string Percent(double value) {
  return value < 0 ? "unknown" : absl::StrFormat("%.1f%%", value);
}

std::string PercentIf(bool is_known, double value) { return is_known ? Percent(value) : "unknown"; }

bool HasOps(const OverviewPageAnalysis& analysis) {
  return analysis.host_tf_op_percent() + analysis.device_tf_op_percent() > 0;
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
  const std::string duty_cycle =
      PercentIf(analysis.has_device_duty_cycle_percent(), analysis.device_duty_cycle_percent());
  properties.insert({
      {"device_idle_time_percent",
       PercentIf(analysis.has_device_idle_time_percent(), analysis.device_idle_time_percent())},
      {"host_idle_time_percent",
       PercentIf(analysis.has_host_idle_time_percent(), analysis.host_idle_time_percent())},
      {"device_duty_cycle_percent", duty_cycle},
      {"device_duty_cycle_high_confidence_percent", duty_cycle},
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

// TensorFlow's results cannot hold an unknown figure: in them, an absent one is 0.
std::optional<double> FlopRate(const OverviewTfOp& op, const OverviewPageAnalysis& analysis) {
  if (!op.has_flop_rate() && analysis.omits_unknown_figures()) return std::nullopt;
  return op.flop_rate();
}

emit::Table AnalysisTable(const OverviewPage& page, emit::Dialect dialect) {
  const OverviewPageAnalysis& analysis = page.analysis();
  const bool has_gpu_form =
      dialect == emit::Dialect::k2021 || page.input_analysis().hardware_type() == "GPU";
  emit::Columns<OverviewTfOp> columns = {
      {"selfTimePercent", "Time (%)", &OverviewTfOp::self_time_fraction},
      {"cumulativeTimePercent", "Cumulative time (%)", &OverviewTfOp::cumulative_time_fraction},
      {"category", "Category", &OverviewTfOp::category},
      {"operation", "Operation", &OverviewTfOp::name},
      {"flopRate", has_gpu_form ? "GFLOPs/Sec" : "Bf16 Normalized Flop Rate(GFLOPs/Sec)",
       [&analysis](const OverviewTfOp& op) { return FlopRate(op, analysis); }},
  };
  if (has_gpu_form) {
    columns.emplace_back("tcEligibility", "TensorCore eligibility",
                         &OverviewTfOp::is_op_tensorcore_eligible);
    columns.emplace_back("tcUtilization", "Op is using TensorCore",
                         &OverviewTfOp::is_op_using_tensorcore);
  }
  emit::Table table = emit::Table::Of(analysis.top_device_ops(), std::move(columns));
  // In the layout of 2021, a result of TensorFlow's reads as it did then.
  const bool keeps_zeros = dialect == emit::Dialect::k2021 && !analysis.omits_unknown_figures();
  const auto of_ops = [&](double percent) {
    return PercentIf(keeps_zeros || HasOps(analysis), percent);
  };
  table.properties = {
      {"host_tf_op_percent", of_ops(analysis.host_tf_op_percent())},
      {"device_tf_op_percent", of_ops(analysis.device_tf_op_percent())},
      {"host_op_time_eager_percent", of_ops(analysis.host_op_time_eager_percent())},
      {"device_op_time_eager_percent", of_ops(analysis.device_op_time_eager_percent())},
      {"remark_text", analysis.remark_text()},
      {"remark_color", analysis.remark_color()},
  };
  if (dialect == emit::Dialect::kToday) {
    table.properties.insert({
        {"mxu_utilization_percent",
         PercentIf(analysis.has_mxu_utilization_percent(), analysis.mxu_utilization_percent())},
        {"hbm_utilization_percent",
         PercentIf(analysis.has_hbm_utilization_percent(), analysis.hbm_utilization_percent())},
        {"hardware_utilization_unavailable",
         analysis.has_mxu_utilization_percent() ? "false" : "true"},
        {"host_trace_level", absl::StrCat(analysis.host_trace_level())},
    });
  }
  if (has_gpu_form) {
    const double narrow = analysis.device_compute_16bit_percent();
    const double wide = analysis.device_compute_32bit_percent();
    const bool lacks_kernels =
        page.input_analysis().hardware_type() != "CPU_ONLY" && narrow + wide == 0;
    table.properties["device_compute_16bit_percent"] =
        PercentIf(keeps_zeros || !lacks_kernels, narrow);
    table.properties["device_compute_32bit_percent"] =
        PercentIf(keeps_zeros || !lacks_kernels, wide);
  } else {
    AddTpuProperties(page, table.properties);
  }
  return table;
}

emit::Table EnvironmentTable(const tensorflow::profiler::OverviewPageRunEnvironment& environment,
                             emit::Dialect dialect) {
  using Job = tensorflow::profiler::OverviewPageHostDependentJobInfo;
  const emit::Columns<Job> columns = {
      {"host_id", "host_id", &Job::host_id},
      {"command_line", "command_line", &Job::command_line},
      {"start_time", "start_time", [](const Job& job) { return absl::StrCat(job.start_time()); }},
      {"bns_address", "bns_address", &Job::bns_address},
  };
  emit::Table table = emit::Table::Of(environment.host_dependent_job_info(), columns);
  const int hosts = std::max(environment.host_count(), 1);
  const std::string tasks_per_host =
      dialect == emit::Dialect::kToday
          ? absl::StrCat(environment.task_count() / hosts)
          : ShortestDecimal(static_cast<double>(environment.task_count()) / hosts);
  table.properties = {
      {"host_count", absl::StrCat(environment.host_count())},
      {"task_count",
       absl::StrFormat("%d (num tasks per host = %s)", environment.task_count(), tasks_per_host)},
      {"device_type", environment.device_type()},
      {"device_core_count", absl::StrCat(environment.device_core_count())},
  };
  if (dialect == emit::Dialect::kToday) {
    table.properties["is_training"] = environment.is_training() ? "true" : "false";
  }
  return table;
}

emit::Table RecommendationTable(const tensorflow::profiler::OverviewPageRecommendation& advice,
                                emit::Dialect dialect) {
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
  emit::Columns<Tip> columns = {{"tip_type", "tip_type", &Tip::type}, {"link", "link", &Tip::link}};
  if (dialect == emit::Dialect::kToday)
    columns.emplace_back("description", "description", &Tip::heading);
  emit::Table table = emit::Table::Of(std::move(tips), std::move(columns));
  const auto generic =
      Unpacked<tensorflow::profiler::GenericRecommendation>(advice.recommendation());
  std::string other_side;
  if (advice.bottleneck() == "host") other_side = "device";
  if (advice.bottleneck() == "device") other_side = "host";
  table.properties = {
      {"bottleneck", advice.bottleneck()},
      {"statement", advice.statement()},
      {"device_collectives_bottleneck", generic.device_collectives_bottleneck()},
      {"device_collectives_statement", generic.device_collectives_statement()},
      {"kernel_launch_bottleneck", generic.kernel_launch_bottleneck()},
      {"kernel_launch_statement", generic.kernel_launch_statement()},
      {"all_other_bottleneck", generic.all_other_bottleneck()},
      {"all_other_statement", generic.all_other_statement()},
      {"precision_statement", generic.precision_statement()},
  };
  if (dialect == emit::Dialect::kToday) table.properties["non_bottleneck_tip_types"] = other_side;
  return table;
}

// Its rows are the requests of a model server.
emit::Table LatencyTable(const tensorflow::profiler::OverviewInferenceLatency& latency) {
  using Times = tensorflow::profiler::OverviewLatencyBreakdown;
  using Row = std::pair<std::string, const Times*>;
  std::vector<Row> rows;
  const int count =
      std::min(latency.latency_breakdowns_size(), latency.percentile_numbers_size() + 1);
  rows.reserve(count);
  for (int i = 0; i < count; ++i) {
    rows.emplace_back(i == 0 ? "Avg" : absl::StrFormat("%.1f%%", latency.percentile_numbers(i - 1)),
                      &latency.latency_breakdowns(i));
  }
  const auto ms = [](double (Times::*us)() const) {
    return [us](const Row& row) { return (row.second->*us)() / 1000; };
  };
  return emit::Table::Of(
      std::move(rows),
      emit::Columns<Row>{{"percentile", "percentile", &Row::first},
                         {"hostTimeMs", "Host time (in ms)", ms(&Times::host_latency_us)},
                         {"deviceTimeMs", "Device time (in ms)", ms(&Times::device_latency_us)},
                         {"communicationTimeMs", "Host-device communication time (in ms)",
                          ms(&Times::communication_latency_us)},
                         {"totalTimeMs", "Total latency (in ms)", ms(&Times::total_latency_us)}});
}

// Only the pages of 2021 have that tool.
void AddTfDataTip(tensorflow::profiler::OverviewPageRecommendation& advice) {
  advice.add_host_tips()->set_link(
      "tf_data_bottleneck_analysis (which iterator holds up the input)");
  advice.mutable_host_tips()->SwapElements(1, advice.host_tips_size() - 1);
}

template <emit::Dialect kDialect>
Answer LayOut(const std::shared_ptr<const OverviewPage>& page) {
  const emit::Table placeholder = {.is_placeholder = true};
  return TablesIn(
      kDialect,
      {AnalysisTable(*page, kDialect), StepTimeTable(page->input_analysis(), kDialect),
       EnvironmentTable(page->run_environment(), kDialect),
       RecommendationTable(page->recommendation(), kDialect),
       kDialect == emit::Dialect::kToday ? LatencyTable(page->inference_latency()) : placeholder,
       placeholder, DiagnosticsTable(page->diagnostics(), kDialect)},
      page);
}

template <emit::Dialect kDialect>
Answer Run(const Request& request) {
  const auto summary = request.session.Summarize(summary::kKernelsPart | summary::kOpsPart |
                                                 summary::kStepsPart | summary::kDeviceUsePart);
  const job::Job job(summary, request.session.SummarizeWholeJob(summary::kStepsPart));
  const auto page = std::make_shared<OverviewPage>(
      xprof::Overview(job, RequestedHardware(*summary, request.params)));
  if (kDialect == emit::Dialect::k2021) AddTfDataTip(*page->mutable_recommendation());
  Answer answer = LayOut<kDialect>(page);
  answer.notes = xprof::MessageLines(page->diagnostics());
  return answer;
}

template <emit::Dialect kDialect>
constexpr Tool::Stored kStored = {imports::kStoredOverview,
                                  LayOutStored<OverviewPage, LayOut<kDialect>>};

const RegisteredTool kTool({
    .name = "overview_page",
    .description = "Step times by part, the top ops and a verdict",
    .params = {kPeakFlopsParam, kPeakBandwidthParam},
    .run = Run<emit::Dialect::kToday>,
    .stored = kStored<emit::Dialect::kToday>,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMerged,
               .is_warmed_by_default = true,
               .compares_hosts = true},
    .readable = {.table = 1, .columns = kUsefulStepColumns},
});

const RegisteredTool kToolOf2021({
    .name = "overview_page^",
    .offered = Tool::Offered::kNowhere,
    .params = {kPeakFlopsParam, kPeakBandwidthParam},
    .run = Run<emit::Dialect::k2021>,
    .stored = kStored<emit::Dialect::k2021>,
    .readable = {.table = 1, .columns = kUsefulStepColumns},
});

}  // namespace
}  // namespace xplainer::tools::overview_page
