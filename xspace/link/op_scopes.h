#pragma once

#include "xspace/link/causes.h"
#include "xspace/link/ops.h"

namespace xplainer::link {

// Links the events of `linked.host` by what encloses them, in one pass: each op gets its scope and
// source, and what other threads do is tied to the step that is under way.
void FindScopes(const Capture& capture, LinkedOps& linked, Causes& causes);

}  // namespace xplainer::link
