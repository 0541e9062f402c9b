#pragma once

#include <span>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::run {

// Shares out the time between steps, which slows a loop as much as that inside them. `steps` are in
// order of end; the windows adjoin.
//
// N steps have one gap too few. The missing one is taken from before the first step and after the
// last, as far as the capture shows it there, and all gaps are divided the same way.
std::vector<TimeSpan> StepWindows(const Capture& capture, std::span<const TimeSpan> steps);

}  // namespace xplainer::run
