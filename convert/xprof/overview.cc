#include <algorithm>

#include "absl/strings/str_format.h"
#include "convert/job/job.h"
#include "convert/summary/op_table.h"
#include "convert/xprof/compiler_ops.h"
#include "convert/xprof/framework_ops.h"
#include "convert/xprof/input_analysis.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/rates.h"
#include "convert/xprof/request_latency.h"
#include "convert/xprof/results.h"
#include "xspace/base/parallel.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using tensorflow::profiler::OverviewPage;
using tensorflow::profiler::OverviewPageAnalysis;

constexpr size_t kTopOpCount = 10;
constexpr double kLittleNarrowComputePercent = 10;
constexpr double kMuchWideComputePercent = 25;

// Where XLA computes on the CPU, its instructions stand in for a device's ops.
OpTable CpuInstructions(const OpTable& host_ops) {
  OpTable table;
  for (const Op& op : host_ops.ops()) {
    if (op.is_instruction()) *table.add_ops() = op;
  }
  return table;
}

void AddTopOps(const Summary& summary, const OpTable& framework_ops,
               OverviewPageAnalysis& analysis) {
  const auto tensor_cores = TensorCoreUseByOp(summary);
  const int64_t op_time_ps = summary::OpTimePs(framework_ops);
  double cumulative = 0;
  for (const Op* op : LongestOps(framework_ops, kTopOpCount)) {
    tensorflow::profiler::OverviewTfOp& top = *analysis.add_top_device_ops();
    top.set_name(op->name());
    top.set_category(op->category());
    top.set_self_time_fraction(Share(op->self_time_ps(), op_time_ps));
    top.set_cumulative_time_fraction(cumulative += top.self_time_fraction());
    if (op->has_flops()) top.set_flop_rate(Share(op->flops(), PsToNs(op->time_ps())));
    if (const auto use = tensor_cores.find(op->name()); use != tensor_cores.end()) {
      top.set_is_op_tensorcore_eligible(use->second.eligible);
      top.set_is_op_using_tensorcore(use->second.tensor_core_ns > 0);
    }
  }
}

struct OpShares {
  double occurrences = 0;
  double eager_percent = 0;
  double idle_percent = 0;

  explicit OpShares(const OpTable& table) {
    double eager_ps = 0;
    for (const Op& op : table.ops()) {
      occurrences += static_cast<double>(op.occurrences());
      if (op.is_eager()) eager_ps += static_cast<double>(op.self_time_ps());
    }
    const auto op_time_ps = static_cast<double>(summary::OpTimePs(table));
    eager_percent = 100 * Share(eager_ps, op_time_ps);
    idle_percent = 100 * Share(table.idle_ps(), op_time_ps + static_cast<double>(table.idle_ps()));
  }
};

void AddOpShares(const Summary& summary, const OpTable& framework_ops,
                 OverviewPageAnalysis& analysis) {
  const OpShares host(summary.host_ops());
  const OpShares device(framework_ops);
  const double occurrences = host.occurrences + device.occurrences;
  analysis.set_host_tf_op_percent(100 * Share(host.occurrences, occurrences));
  analysis.set_device_tf_op_percent(100 * Share(device.occurrences, occurrences));
  analysis.set_host_op_time_eager_percent(host.eager_percent);
  analysis.set_device_op_time_eager_percent(device.eager_percent);
  if (!summary.has_device_ops()) return;
  analysis.set_device_idle_time_percent(device.idle_percent);
  // A host that ran no op did nothing but wait.
  analysis.set_host_idle_time_percent(host.occurrences > 0 ? host.idle_percent : 100);
}

// Over all the devices' time, idle included.
void AddUtilization(const CompilerOps& ops, OverviewPageAnalysis& analysis) {
  const Rates rates(ProgramWork(ops.ops, ops.idle_ps, ops.hardware), ops.hardware);
  if (const auto share = rates.compute_share()) {
    analysis.set_flop_rate_utilization_relative_to_roofline_percent(100 * *share);
  }
  if (const auto share = rates.share(kHbm)) {
    analysis.set_memory_bw_utilization_relative_to_hw_limit_percent(100 * *share);
  }
}

void AddDeviceUse(const Summary& summary, OverviewPageAnalysis& analysis) {
  int64_t narrow_ps = 0;
  int64_t wide_ps = 0;
  int64_t unknown_ps = 0;
  int64_t active_ps = 0;
  int64_t window_ps = 0;
  std::vector<double> matrix_percents;
  std::vector<double> hbm_percents;
  for (const Host& host : summary.hosts()) {
    const DeviceUse& use = host.device_use();
    AddSaturating(narrow_ps, use.compute_16bit_ps());
    AddSaturating(wide_ps, use.compute_32bit_ps());
    AddSaturating(unknown_ps, use.compute_unknown_ps());
    AddSaturating(active_ps, use.active_ps());
    AddSaturating(window_ps, use.window_ps());
    if (use.has_matrix_unit_percent()) matrix_percents.push_back(use.matrix_unit_percent());
    if (use.has_hbm_percent()) hbm_percents.push_back(use.hbm_percent());
  }
  const double compute_ps = static_cast<double>(narrow_ps) + static_cast<double>(wide_ps) +
                            static_cast<double>(unknown_ps);
  analysis.set_device_compute_16bit_percent(100 * Share(narrow_ps, compute_ps));
  analysis.set_device_compute_32bit_percent(100 * Share(wide_ps, compute_ps));
  if (window_ps > 0) analysis.set_device_duty_cycle_percent(100 * Share(active_ps, window_ps));
  analysis.set_device_inactive_ps(window_ps - active_ps);
  if (!matrix_percents.empty())
    analysis.set_mxu_utilization_percent(job::Describe(matrix_percents).average());
  if (!hbm_percents.empty())
    analysis.set_hbm_utilization_percent(job::Describe(hbm_percents).average());
}

OverviewPageAnalysis AnalyseOps(const Summary& summary, const Hardware& hardware) {
  const OpTable framework_ops = ByFrameworkOp(summary.device_ops());
  OverviewPageAnalysis analysis;
  analysis.set_omits_unknown_figures(true);
  if (summary.has_device_ops()) {
    AddTopOps(summary, framework_ops, analysis);
  } else {
    AddTopOps(summary, ByFrameworkOp(CpuInstructions(summary.host_ops())), analysis);
  }
  AddOpShares(summary, framework_ops, analysis);
  AddDeviceUse(summary, analysis);
  AddUtilization(CompilerOps(summary, hardware), analysis);
  return analysis;
}

void AddTips(bool on_tpu, tensorflow::profiler::OverviewPageRecommendation& advice) {
  advice.add_faq_tips()->set_link(
      "xplainer's manual says what each figure means and how to record a capture");
  advice.add_host_tips()->set_link("input_pipeline_analyzer (which stage of the input is slow)");
  advice.add_host_tips()->set_link(
      "trace_viewer (what each host thread does while the device waits)");
  advice.add_device_tips()->set_link(on_tpu ? "op_profile (which ops take the time)"
                                            : "framework_op_stats (which ops take the time)");
  advice.add_device_tips()->set_link("trace_viewer (gaps between ops on each device)");
  advice.add_documentation_tips()->set_link(
      R"(<a href="https://www.tensorflow.org/guide/data_performance_analysis" target="_blank">)"
      "TensorFlow's guide to reading tf.data in a trace</a>");
  advice.add_documentation_tips()->set_link(
      R"(<a href="https://www.tensorflow.org/guide/data_performance" target="_blank">)"
      "TensorFlow's guide to making tf.data faster</a>");
}

void AddRecommendation(OverviewPage& page) {
  tensorflow::profiler::BottleneckAnalysis verdict;
  page.input_analysis().recommendation().bottleneck_analysis().UnpackTo(&verdict);
  tensorflow::profiler::GenericRecommendation generic;
  generic.set_kernel_launch_bottleneck(verdict.kernel_launch_classification());
  generic.set_kernel_launch_statement(verdict.kernel_launch_statement());
  generic.set_all_other_bottleneck(verdict.all_other_classification());
  generic.set_all_other_statement(verdict.all_other_statement());
  generic.set_device_collectives_bottleneck(verdict.device_collectives_classification());
  generic.set_device_collectives_statement(verdict.device_collectives_statement());
  const double narrow_percent = page.analysis().device_compute_16bit_percent();
  if (page.analysis().device_compute_32bit_percent() >= kMuchWideComputePercent &&
      narrow_percent < kLittleNarrowComputePercent) {
    generic.set_precision_statement(absl::StrFormat(
        "Kernels that show a type of 16 bits or fewer take %.1f%% of the compute time. Mixed "
        "precision usually speeds up matrix products and convolutions.",
        narrow_percent));
  }
  auto& advice = *page.mutable_recommendation();
  advice.set_bottleneck(verdict.input_classification());
  advice.set_statement(verdict.input_statement());
  advice.set_output_statement(page.input_analysis().tpu_steps().output_statement());
  advice.mutable_recommendation()->PackFrom(generic);
  AddTips(page.input_analysis().tag(), advice);
}

void AddEnvironment(const Summary& summary, const Hardware& hardware,
                    tensorflow::profiler::OverviewPageRunEnvironment& environment) {
  for (int host = 0; host < summary.hosts_size(); ++host) {
    (*environment.mutable_hostnames())[MachineName(summary, host)] = true;
  }
  environment.set_host_count(environment.hostnames_size());
  environment.set_task_count(summary.hosts_size());
  environment.set_device_type(hardware.device_type());
  environment.set_device_core_count(hardware.core_count());
  environment.set_is_training(std::ranges::any_of(summary.hosts(), &Host::is_training));
}

}  // namespace

OverviewPage Overview(const job::Job& job, const Hardware& hardware) {
  const Summary& summary = job.summary();
  OverviewPage page;
  auto& input_analysis = *page.mutable_input_analysis();
  OverviewPageAnalysis& analysis = *page.mutable_analysis();
  ParallelInvoke([&] { input_analysis = InputAnalysis(job); },
                 [&] { analysis = AnalyseOps(summary, hardware); });
  AddRecommendation(page);
  AddRequestLatency(summary, page);
  AddEnvironment(summary, hardware, *page.mutable_run_environment());
  *page.mutable_diagnostics() = CaptureDiagnostics(summary);
  page.mutable_diagnostics()->MergeFrom(page.input_analysis().diagnostics());
  return page;
}

}  // namespace xplainer::xprof
