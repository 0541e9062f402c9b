#pragma once

#include <cstdint>

#include "xspace/model/capture.h"

namespace xplainer::exports {

// The recorder's clock at the capture's time 0, which lets hosts share one axis. 0 if unknown.
int64_t ClockOriginNs(const Capture& capture);

}  // namespace xplainer::exports
