#pragma once

// The times of a step as a summary stores it.

#include <algorithm>
#include <cstdint>

#include "protos/delays.pb.h"
#include "xspace/base/time_span.h"

namespace xplainer::job {

inline int64_t EndPs(const StepWindow& step) { return step.start_ps() + step.duration_ps(); }
inline TimeSpan SpanOf(const StepWindow& step) { return {step.start_ps(), EndPs(step)}; }

// A stored step may list fewer parts than there are.
inline int64_t PartPs(const StepWindow& step, StepPart part) {
  return part < step.part_ps_size() ? step.part_ps(part) : 0;
}
inline double PartMs(const StepWindow& step, StepPart part) { return PsToMs(PartPs(step, part)); }

// The counted step that holds what ends then, or null.
inline const StepWindow* CountedStepAt(const HostDelays& delays, int64_t end_ps) {
  const auto step = std::ranges::lower_bound(delays.steps(), end_ps, {}, EndPs);
  return step != delays.steps().end() && step->start_ps() < end_ps ? &*step : nullptr;
}

}  // namespace xplainer::job
