#pragma once

#include "convert/analysis/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Adds what the compiled programs say of the ops that are their instructions: costs and source,
// and the texts and fused instructions that `parts` asks for. A TPU's ops keep the costs and texts
// that they state. `device` is what ran the ops.
void DescribeInstructions(const Capture& capture, const Hardware& device, SummaryParts parts,
                          OpTable& table);

}  // namespace xplainer
