#pragma once

#include "xspace/link/causes.h"
#include "xspace/link/ops.h"

namespace xplainer::link {

// Gives the work on each GPU its op, and what else follows from its launch. The host is linked.
void LinkWork(const Capture& capture, LinkedOps& linked, Causes& causes);

}  // namespace xplainer::link
