#pragma once

#include "xspace/import/chrome/attribution.h"
#include "xspace/import/xspace/xspace_writer.h"

namespace xplainer::chrome {

// Writes the trace's events with the names and stats that an XSpace would give them. Adds texts and
// notes to the trace.
void WriteEvents(Trace& trace, const Attribution& attribution, xspace::XSpaceWriter& space);

}  // namespace xplainer::chrome
