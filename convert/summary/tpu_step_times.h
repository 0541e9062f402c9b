#pragma once

#include <cstdint>

#include "protos/summary.pb.h"

namespace xplainer::summary {

// Where a step went on one or more TensorCores. All but `active_ps` add up to the duration.
struct TpuStepTimes {
  int64_t duration_ps = 0;
  int64_t compute_ps = 0;
  int64_t scv0_compute_ps = 0;
  int64_t infeed_ps = 0;
  int64_t outfeed_ps = 0;
  int64_t host_transfer_ps = 0;
  int64_t idle_ps = 0;
  int64_t active_ps = 0;  // Compute that is not waiting for another unit.

  static TpuStepTimes OfCore(const CoreStep& core);
  // Cores wait for each other, so a step computes as long as the one that computes least, and waits
  // for input as long as the one that waits most. Passes over SparseCores.
  static TpuStepTimes AcrossCores(const std::vector<const CoreStep*>& cores);
};

// The time that no op of the core covers.
int64_t CoreIdlePs(const CoreStep& core);

}  // namespace xplainer::summary
