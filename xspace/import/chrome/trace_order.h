#pragma once

#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

// Turns the events as stored into slices, instants, counters and flow points in time order, with
// times from the origin. Collects the processes and threads, and notes what it had to leave out.
void PutInOrder(Trace& trace);

}  // namespace xplainer::chrome
