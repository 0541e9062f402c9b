#pragma once

#include <span>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer {

// Shares out the time between steps, which slows a loop as much as that inside them. `steps` are in
// order of end; the windows adjoin.
//
// N steps have one gap too few. The missing one is taken from before the first step or after the
// last, wherever the capture shows it, and all gaps go to the step on that side.
std::vector<TimeSpan> StepWindows(const Capture& capture, std::span<const TimeSpan> steps);

}  // namespace xplainer
