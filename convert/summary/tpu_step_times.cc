#include "convert/summary/tpu_step_times.h"

#include <algorithm>

#include "xspace/run/tpu_events.h"

namespace xplainer::summary {

int64_t CoreIdlePs(const CoreStep& core) {
  int64_t idle_ps = core.duration_ps();
  for (const auto& [category, time_ps] : core.category_ps()) idle_ps -= time_ps;
  return std::max<int64_t>(idle_ps, 0);
}

TpuStepTimes TpuStepTimes::OfCore(const CoreStep& core) {
  TpuStepTimes times = {.duration_ps = core.duration_ps(), .idle_ps = CoreIdlePs(core)};
  int64_t op_time_ps = 0;
  int64_t waiting_ps = 0;
  for (const auto& [category, time_ps] : core.category_ps()) {
    op_time_ps += time_ps;
    if (category == "infeed") times.infeed_ps += time_ps;
    if (category == "outfeed") times.outfeed_ps += time_ps;
    if (run::IsHostTransfer(category)) times.host_transfer_ps += time_ps;
    if (category == "sparsecorev0 infeed") times.scv0_compute_ps += time_ps;
    if (category == "sparsecorev0 outfeed") times.scv0_compute_ps -= time_ps;
    if (category == "async-done" || category == "megacore fusion") waiting_ps += time_ps;
  }
  times.scv0_compute_ps = std::max<int64_t>(times.scv0_compute_ps, 0);
  times.compute_ps = op_time_ps - times.infeed_ps - times.outfeed_ps - times.host_transfer_ps -
                     times.scv0_compute_ps;
  times.active_ps = times.compute_ps - waiting_ps;
  return times;
}

TpuStepTimes TpuStepTimes::AcrossCores(const std::vector<const CoreStep*>& cores) {
  TpuStepTimes step = {.compute_ps = INT64_MAX};
  int64_t count = 0;
  for (const CoreStep* core : cores) {
    if (core->is_sparse_core()) continue;
    const TpuStepTimes times = OfCore(*core);
    ++count;
    step.duration_ps = std::max(step.duration_ps, times.duration_ps);
    step.compute_ps = std::min(step.compute_ps, times.compute_ps);
    step.scv0_compute_ps = std::max(step.scv0_compute_ps, times.scv0_compute_ps);
    step.infeed_ps = std::max(step.infeed_ps, times.infeed_ps);
    step.host_transfer_ps = std::max(step.host_transfer_ps, times.host_transfer_ps);
    AddSaturating(step.outfeed_ps, times.outfeed_ps);
    AddSaturating(step.active_ps, times.active_ps);
  }
  if (count == 0) return {};
  step.outfeed_ps /= count;
  step.active_ps /= count;
  // The parts come from different cores and may together exceed the step; the later ones yield.
  step.idle_ps = step.duration_ps;
  for (int64_t* part_ps : {&step.compute_ps, &step.infeed_ps, &step.scv0_compute_ps,
                           &step.outfeed_ps, &step.host_transfer_ps}) {
    *part_ps = std::min(*part_ps, step.idle_ps);
    step.idle_ps -= *part_ps;
  }
  return step;
}

}  // namespace xplainer::summary
