#pragma once

#include "convert/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::summary {

// Fills `host.delays`, if `parts` ask for it: what each instant of the steps went to. The host has
// its steps already.
void AddDelays(const Capture& capture, SummaryParts parts, Host& host);

// Whether much of the time lies between the steps, or is put down only to the host or to nothing.
bool LeavesMuchUnexplained(const StepTable& table);

}  // namespace xplainer::summary
