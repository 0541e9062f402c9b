#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/xprof/input_analysis.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/step_columns.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using tensorflow::profiler::TpuStep;

void AddCores(const job::Job& job, const job::PairedStep& step, TpuStep& row) {
  row.set_slowest_core("unknown");
  std::vector<double> infeed_percents;
  std::vector<double> sparse_busy_ms;
  std::vector<double> sparse_idle_ms;
  int64_t longest_infeed_ps = 0;
  for (const auto& [host, member] : step.members) {
    for (const CoreParts& core : member->cores()) {
      const run::PartTimes times = run::PartTimes::Of(core);
      if (core.is_sparse_core()) {
        sparse_busy_ms.push_back(PsToMs(times.part_ps[PART_COMPUTE]));
        sparse_idle_ms.push_back(PsToMs(member->duration_ps() - times.part_ps[PART_COMPUTE]));
        continue;
      }
      const int64_t infeed_ps = times.part_ps[PART_INPUT] + UploadPs(times);
      infeed_percents.push_back(100 * Share(infeed_ps, member->duration_ps()));
      if (infeed_ps <= longest_infeed_ps || !core.has_device_ordinal()) continue;
      longest_infeed_ps = infeed_ps;
      row.set_slowest_core(
          absl::StrCat(MachineName(job.summary(), host), ":", core.device_ordinal()));
    }
  }
  *row.mutable_infeed_percent() = job::Describe(infeed_percents);
  row.set_sparse_core_compute_ms(job::Describe(sparse_busy_ms).minimum());
  row.set_sparse_core_active_ms(job::Describe(sparse_busy_ms).average());
  row.set_sparse_core_idle_ms(job::Describe(sparse_idle_ms).average());
  row.set_sparse_core_step_ms(row.sparse_core_active_ms() + row.sparse_core_idle_ms());
}

TpuStep RowOf(const job::Job& job, const job::PairedStep& step) {
  const run::PartTimes times = run::PartTimes::Of(*step.of_lead);
  const auto& [part_ps, detail_ps] = times;
  const int64_t busy_ps =
      part_ps[PART_COMPUTE] + part_ps[PART_COMMUNICATION] + part_ps[PART_WAITING_FOR_PEERS];
  const int64_t compute_ps = busy_ps - detail_ps[COMPUTE_ON_SPARSE_CORE_V0];
  TpuStep row;
  row.set_step_number(step.number);
  row.set_compute_ms(PsToMs(compute_ps));
  row.set_scv0_compute_ms(PsToMs(detail_ps[COMPUTE_ON_SPARSE_CORE_V0]));
  row.set_active_ms(PsToMs(compute_ps - detail_ps[COMPUTE_WAITING_FOR_UNIT]));
  row.set_infeed_ms(PsToMs(part_ps[PART_INPUT] + UploadPs(times)));
  row.set_outfeed_ms(PsToMs(detail_ps[COPY_FROM_DEVICE]));
  row.set_host_transfer_ms(PsToMs(detail_ps[COPY_BY_PROGRAM]));
  row.set_idle_ms(
      PsToMs(step.of_lead->duration_ps() - busy_ps - part_ps[PART_INPUT] - part_ps[PART_COPY]));
  AddCores(job, step, row);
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

StepShares AddTpuSteps(const job::Job& job, const std::vector<job::PairedStep>& steps,
                       tensorflow::profiler::InputPipelineAnalysisResult& result) {
  tensorflow::profiler::TpuSteps& table = *result.mutable_tpu_steps();
  std::vector<const TpuStep*> counted;
  std::vector<double> infeed_percents;
  for (const job::PairedStep& step : steps) {
    const TpuStep& row = *table.add_steps() = RowOf(job, step);
    if (!step.counts()) continue;
    counted.push_back(&row);
    infeed_percents.push_back(row.infeed_percent().maximum());
  }
  *result.mutable_input_percent_summary() = job::Describe(infeed_percents);
  const TpuStep& mean = *table.mutable_mean() = MeanOf(counted);
  table.set_has_sparse_cores(std::ranges::any_of(job.summary().hosts(), [](const Host& host) {
    return host.device_use().has_sparse_cores();
  }));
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
