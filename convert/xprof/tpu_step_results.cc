#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/summary/tpu_step_times.h"
#include "convert/xprof/input_analysis.h"
#include "convert/xprof/messages.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using tensorflow::profiler::TpuStep;

void AddSparseCores(const std::vector<const CoreStep*>& cores, TpuStep& row) {
  std::vector<double> busy_ms;
  std::vector<double> idle_ms;
  for (const CoreStep* core : cores) {
    if (!core->is_sparse_core()) continue;
    idle_ms.push_back(PsToMs(summary::CoreIdlePs(*core)));
    busy_ms.push_back(PsToMs(core->duration_ps() - summary::CoreIdlePs(*core)));
  }
  row.set_sparse_core_compute_ms(job::Describe(busy_ms).minimum());
  row.set_sparse_core_active_ms(job::Describe(busy_ms).average());
  row.set_sparse_core_idle_ms(job::Describe(idle_ms).average());
  row.set_sparse_core_step_ms(row.sparse_core_active_ms() + row.sparse_core_idle_ms());
}

TpuStep RowOf(const Summary& summary, const job::PairedStep& step) {
  TpuStep row;
  row.set_step_number(step.number);
  row.set_slowest_core("unknown");
  std::vector<const CoreStep*> cores;
  std::vector<double> infeed_percents;
  int64_t longest_infeed_ps = 0;
  for (const auto& [host, member] : step.members) {
    for (const CoreStep& core : member->cores()) {
      cores.push_back(&core);
      if (core.is_sparse_core()) continue;
      const int64_t infeed_ps = summary::TpuStepTimes::OfCore(core).infeed_ps;
      infeed_percents.push_back(100 * Share(infeed_ps, core.duration_ps()));
      if (infeed_ps <= longest_infeed_ps || !core.has_device_ordinal()) continue;
      longest_infeed_ps = infeed_ps;
      row.set_slowest_core(absl::StrCat(MachineName(summary, host), ":", core.device_ordinal()));
    }
  }
  const summary::TpuStepTimes times = summary::TpuStepTimes::AcrossCores(cores);
  row.set_compute_ms(PsToMs(times.compute_ps));
  row.set_scv0_compute_ms(PsToMs(times.scv0_compute_ps));
  row.set_infeed_ms(PsToMs(times.infeed_ps));
  row.set_outfeed_ms(PsToMs(times.outfeed_ps));
  row.set_host_transfer_ms(PsToMs(times.host_transfer_ps));
  row.set_idle_ms(PsToMs(times.idle_ps));
  row.set_active_ms(PsToMs(times.active_ps));
  *row.mutable_infeed_percent() = job::Describe(infeed_percents);
  AddSparseCores(cores, row);
  return row;
}

TpuStep MeanOf(const std::vector<const TpuStep*>& rows) {
  const auto mean = [&](double (TpuStep::*time_ms)() const) {
    double total_ms = 0;
    for (const TpuStep* row : rows) total_ms += (row->*time_ms)();
    return Share(total_ms, rows.size());
  };
  TpuStep row;
  row.set_compute_ms(mean(&TpuStep::compute_ms));
  row.set_scv0_compute_ms(mean(&TpuStep::scv0_compute_ms));
  row.set_infeed_ms(mean(&TpuStep::infeed_ms));
  row.set_outfeed_ms(mean(&TpuStep::outfeed_ms));
  row.set_host_transfer_ms(mean(&TpuStep::host_transfer_ms));
  row.set_idle_ms(mean(&TpuStep::idle_ms));
  row.set_active_ms(mean(&TpuStep::active_ms));
  row.set_sparse_core_compute_ms(mean(&TpuStep::sparse_core_compute_ms));
  row.set_sparse_core_idle_ms(mean(&TpuStep::sparse_core_idle_ms));
  row.set_sparse_core_active_ms(mean(&TpuStep::sparse_core_active_ms));
  row.set_sparse_core_step_ms(mean(&TpuStep::sparse_core_step_ms));
  return row;
}

}  // namespace

StepShares AddTpuSteps(const Summary& summary, const std::vector<job::PairedStep>& steps,
                       tensorflow::profiler::InputPipelineAnalysisResult& result) {
  tensorflow::profiler::TpuSteps& table = *result.mutable_tpu_steps();
  const std::vector<bool> is_counted = job::CountedSteps(steps);
  std::vector<const TpuStep*> counted;
  std::vector<double> infeed_percents;
  for (size_t i = 0; i < steps.size(); ++i) {
    const TpuStep& row = *table.add_steps() = RowOf(summary, steps[i]);
    if (!is_counted[i]) continue;
    counted.push_back(&row);
    infeed_percents.push_back(row.infeed_percent().maximum());
  }
  *result.mutable_input_percent_summary() = job::Describe(infeed_percents);
  const TpuStep& mean = *table.mutable_mean() = MeanOf(counted);
  table.set_has_sparse_cores(std::ranges::any_of(
      summary.hosts(), [](const Host& host) { return host.device_use().has_sparse_cores(); }));
  table.set_has_sparse_core_steps(
      table.has_sparse_cores() && !counted.empty() &&
      std::ranges::all_of(counted, [](auto* row) { return row->sparse_core_step_ms() > 0; }));

  const double step_ms = result.step_time_summary().average();
  const StepShares shares = {
      .has_steps = step_ms > 0,
      .input = 100 * Share(mean.infeed_ms(), step_ms),
      .output = 100 * Share(mean.outfeed_ms(), step_ms),
      .compute = 100 * Share(mean.compute_ms() + mean.scv0_compute_ms(), step_ms)};
  table.set_output_statement(OutputStatement(shares.output));
  return shares;
}

}  // namespace xplainer::xprof
