#pragma once

#include "convert/analysis/delays/ledger.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Adds how each allocator's use changes over the last steps.
void AddMemoryTrends(const Capture& capture, const Pieces& steps, HostDelays& delays);

}  // namespace xplainer
