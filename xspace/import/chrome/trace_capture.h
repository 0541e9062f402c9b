#pragma once

#include "xspace/import/chrome/host_trace.h"
#include "xspace/model/capture.h"

namespace xplainer::chrome {

// Gives a capture without planes those of the host. Adds texts to the trace.
void FillCapture(const HostTrace& trace, Capture& capture);

}  // namespace xplainer::chrome
