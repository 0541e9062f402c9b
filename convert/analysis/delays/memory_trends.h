#pragma once

#include "convert/analysis/delays/ledger.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Adds how each allocator's use changes from step to step.
void AddMemoryTrends(const Capture& capture, const Pieces& steps, HostDelays& delays);

}  // namespace xplainer
