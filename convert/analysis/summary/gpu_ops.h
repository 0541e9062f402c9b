#pragma once

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// The work of all GPUs by XLA instruction, else by framework op and kernel, else by event name.
// Idle is the time between a GPU's first and last event that no event covers. Marking eager ops
// takes the host's events.
OpTable SummarizeGpuOps(const Capture& capture, bool mark_eager);

// Adds the time that GPUs computed in types of up to 16 bits, and in wider ones. Where both
// overlap, the narrow one counts.
void AddGpuPrecision(const Capture& capture, DeviceUse& use);

}  // namespace xplainer
