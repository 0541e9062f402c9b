#pragma once

#include "xspace/import/chrome/attribution.h"

namespace xplainer::chrome {

// Fills `attribution.facts` with all that follows from nesting, flows and steps, in one pass over
// the trace. Device work does not yet know its op.
void SweepThreads(Trace& trace, Attribution& attribution);

}  // namespace xplainer::chrome
